"""What every DICOM object that gpwarp writes has in common."""

from datetime import datetime
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import UID, ExplicitVRLittleEndian, generate_uid
from pydicom.valuerep import format_number_as_ds

from itk_transforms import __version__
from itk_transforms.files.dicom.patients import Transfer
from itk_transforms.voxels.grid import Grid

STUDY = (  # Every object states these, if only as blanks (they are of Type 2).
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
    needs_blank_laterality = not source.get("BodyPartExamined") and "Laterality" not in source
    return item(
        **({"Laterality": ""} if needs_blank_laterality else {}),
        SpecificCharacterSet="ISO_IR 192",
        **{keyword: _decoded(source, keyword) for keyword in STUDY},
        **{keyword: _decoded(source, keyword) for keyword in _IF_PRESENT if keyword in source},
        StudyInstanceUID=source.get("StudyInstanceUID") or generate_uid(),
        SeriesInstanceUID=generate_uid(),
        SeriesNumber=(int(source.get("SeriesNumber") or 0) + 1000) % 2**31,
        FrameOfReferenceUID=frame.get("FrameOfReferenceUID") or generate_uid(),
        PositionReferenceIndicator=frame.get("PositionReferenceIndicator", ""),
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
    )


def carried(transfer: Transfer) -> Dataset:
    """A new object of the source's kind, in the patient, study and frame of the reference."""
    source, reference = transfer.source, transfer.reference
    file = new_series(reference or source, reference)
    file.pop("Laterality", None)  # Only a series of images states it.
    file.update(
        item(
            SOPClassUID=source.get("SOPClassUID") or source.file_meta.MediaStorageSOPClassUID,
            SOPInstanceUID=generate_uid(),
            InstanceNumber=1,
            Modality=source.Modality,
            SeriesDescription=warped_description(transfer.text("SeriesDescription")),
            OperatorsName="",
            Manufacturer="gpwarp",
            ManufacturerModelName="gpwarp",
            SoftwareVersions=__version__,
        )
    )
    return file


def warped_description(description: str | None) -> str:
    return f"Warped {description or ''}"[:64].strip()


def reference_to(header: Dataset) -> Dataset:
    return item(
        ReferencedSOPClassUID=header.get("SOPClassUID"),
        ReferencedSOPInstanceUID=header.get("SOPInstanceUID"),
    )


def as_volume(image: sitk.Image) -> sitk.Image:
    """The image in 3D, if DICOM can hold its values."""
    values = sitk.GetArrayViewFromImage(image)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise ValueError("DICOM cannot hold NaN or infinite values: write NIfTI or NRRD instead")
    return sitk.JoinSeries(image) if image.GetDimension() == 2 else image


def image_layout(grid: Grid, dtype: np.dtype) -> Dataset:
    """The attributes that describe grey planes of this grid and type."""
    return item(
        Columns=grid.size[0],
        Rows=grid.size[1],
        PixelSpacing=decimals(grid.spacing[1::-1]),
        SliceThickness=decimals(grid.spacing[2]),
        ImageOrientationPatient=decimals(grid.direction.T[:2]),
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=8 * dtype.itemsize,
        BitsStored=8 * dtype.itemsize,
        HighBit=8 * dtype.itemsize - 1,
        PixelRepresentation=int(dtype.kind == "i"),
    )


def _decoded(source: Dataset, keyword: str) -> str:
    return str(source.get(keyword) or "")


def save(dataset: Dataset, path: Path, syntax: UID = ExplicitVRLittleEndian) -> None:
    """Write a DICOM file."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)
