"""Which of a file's scalings says what its stored values mean.

| object                        | scaling                                                        |
| RT Dose                       | Dose Grid Scaling (PS3.3 C.8.8.3)                              |
| CT, PET                       | Rescale Slope and Intercept, which give their stated units     |
| other grey images             | the Modality LUT, as a table or a rescale (C.11.1); where that |
|                               | is the identity, the Real World Value Mapping (C.7.6.16.2.11)  |
| segmentations, colour images  | none                                                           |

Each acts on the stored values, so no two are ever applied one after the other.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import ParametricMapStorage

RESCALE = "PixelValueTransformationSequence"
_REAL_WORLD = "RealWorldValueMappingSequence"
_IDENTITY = (1.0, 0.0)

Attributes = Callable[..., Any]  # a frame's attribute, by its functional group and keyword


def is_grey(header: Dataset) -> bool:
    return str(header.get("PhotometricInterpretation", "MONOCHROME2")).startswith("MONOCHROME")


def has_modality_table(header: Dataset) -> bool:
    """Whether the stored values go through a Modality LUT Sequence, in place of a rescale."""
    return (
        bool(header.get("ModalityLUTSequence"))
        and is_grey(header)
        and header.get("Modality") not in ("RTDOSE", "SEG")
    )


def scaling(header: Dataset, attribute: Attributes) -> tuple[float, float]:
    """A frame's slope and intercept."""
    modality = header.get("Modality")
    if modality == "SEG" or not is_grey(header) or has_modality_table(header):
        return _IDENTITY
    if modality == "RTDOSE" and header.get("DoseGridScaling") is not None:
        rescale = float(header.DoseGridScaling), 0.0
    elif modality == "RTDOSE" and attribute(RESCALE, "RescaleSlope") is None:
        raise ValueError("it is a dose without the Dose Grid Scaling that gives its units")
    elif mapping := real_world_mapping(header, attribute):
        rescale = float(mapping.RealWorldValueSlope), float(mapping.RealWorldValueIntercept)
    else:
        rescale = _rescale(attribute)
    if not np.isfinite(rescale).all():
        raise ValueError("the scaling of its values is not a number")
    return rescale


def real_world_mapping(header: Dataset, attribute: Attributes) -> Dataset | None:
    """The Real World Value Mapping, if it is the scaling that holds for a frame."""
    mappings: list[Dataset] = attribute(_REAL_WORLD, None) or []
    if not mappings or header.get("Modality") in ("CT", "PT", "RTDOSE", "SEG"):
        return None
    if _rescale(attribute) != _IDENTITY or has_modality_table(header) or not is_grey(header):
        return None
    rescales = {(m.get("RealWorldValueSlope"), m.get("RealWorldValueIntercept")) for m in mappings}
    if len(rescales) == 1 and None not in rescales.pop():
        return mappings[0]
    if header.get("SOPClassUID") == ParametricMapStorage:  # Its stored values mean nothing.
        raise ValueError("its Real World Value Mapping is not one slope and intercept")
    return None


def _rescale(attribute: Attributes) -> tuple[float, float]:
    slope = attribute(RESCALE, "RescaleSlope", 1)
    return float(slope), float(attribute(RESCALE, "RescaleIntercept", 0))
