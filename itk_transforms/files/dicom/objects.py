"""What every DICOM object that gpwarp writes has in common."""

from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

_STUDY = (  # what every object states, if only as blank
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("AccessionNumber", "ReferringPhysicianName", "StudyID"),
)
_IF_PRESENT = ("IssuerOfPatientID", "StudyDescription", "BodyPartExamined", "Laterality")


def item(**values: object) -> Dataset:
    """A data set with these attributes."""
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def decimals(values: ArrayLike) -> list[str]:
    """Numbers as decimal strings, which hold 16 characters at most."""
    return [format_number_as_ds(round(float(value), 10) + 0.0) for value in np.ravel(values)]


def new_series(source: Dataset, frame_of_reference: Dataset | None) -> Dataset:
    """A new series in the study of `source`, in the frame of another header or in a new one."""
    now, frame = datetime.now(), frame_of_reference or Dataset()
    return item(
        **({} if source.get("BodyPartExamined") or "Laterality" in source else {"Laterality": ""}),
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: _decoded(source, keyword) for keyword in _STUDY},
        **{keyword: _decoded(source, keyword) for keyword in _IF_PRESENT if keyword in source},
        StudyInstanceUID=source.get("StudyInstanceUID") or generate_uid(),
        SeriesInstanceUID=generate_uid(),
        SeriesNumber=(int(source.get("SeriesNumber") or 0) + 1000) % 2**31,
        FrameOfReferenceUID=frame.get("FrameOfReferenceUID") or generate_uid(),
        PositionReferenceIndicator=frame.get("PositionReferenceIndicator", ""),
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
    )


def _decoded(source: Dataset, keyword: str) -> str:
    return str(source.get(keyword) or "")


def save(dataset: Dataset, path: Path, syntax: UID = ExplicitVRLittleEndian) -> None:
    """Write a DICOM file."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
