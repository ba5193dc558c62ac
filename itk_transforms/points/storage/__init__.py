"""The saved form of a transform: JSON, described in docs/format.md."""

import json
from typing import Any

import numpy as np

from itk_transforms.points.storage import version1
from itk_transforms.points.storage.reading import transform_from
from itk_transforms.points.storage.writing import keys_of
from itk_transforms.points.transforms.base import Transform

FORMAT = "gpwarp mapping"
VERSION = 3
_CONVENTIONS = {"space": "LPS", "direction": "fixed to moving"}


def dumps(transform: Transform) -> str:
    """The transform as text, one key to a line."""
    document = {"format": FORMAT, "version": VERSION, **_CONVENTIONS, **keys_of(transform)}
    encode = json.JSONEncoder(default=np.ndarray.tolist, allow_nan=False).encode
    return "{\n" + ",\n".join(f' "{k}": {encode(v)}' for k, v in document.items()) + "\n}\n"


def loads(text: str | bytes) -> Transform:
    """The transform from the text of any version."""
    try:
        document: Any = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not a saved mapping, or one cut short: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError("not a saved mapping: expected the mapping.json that gpwarp writes")
    if document.get("version") not in (1, 2, VERSION):
        raise ValueError(
            f"the mapping has format version {document.get('version')!r}, but this gpwarp reads "
            f"up to {VERSION}: upgrade gpwarp"
        )
    for key, only in _CONVENTIONS.items():
        if document.get(key) != only:
            raise ValueError(f"a mapping's {key} is always {only!r}, not {document.get(key)!r}")
    try:
        with np.errstate(all="raise", under="ignore"):
            return transform_from(
                version1.upgraded(document) if document["version"] == 1 else document
            )
    except KeyError as error:
        raise ValueError(f"the saved mapping is damaged: {error} is missing") from None
    except (
        ArithmeticError,
        AttributeError,
        IndexError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"the saved mapping is damaged: {error}") from None
