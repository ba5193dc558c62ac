"""What every DICOM object that gpwarp writes has in common."""

from pathlib import Path

from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import PYDICOM_IMPLEMENTATION_UID, UID, ExplicitVRLittleEndian


def save(dataset: Dataset, path: Path, syntax: UID = ExplicitVRLittleEndian) -> None:
    """Write a DICOM file. pydicom 2 and 3 share no option that fills in its meta information."""
    meta = dataset.file_meta = FileMetaDataset()
    meta.FileMetaInformationGroupLength = 0  # counted on writing
    meta.FileMetaInformationVersion = b"\0\1"
    meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    meta.TransferSyntaxUID = syntax
    meta.ImplementationClassUID = PYDICOM_IMPLEMENTATION_UID
    dataset.preamble = bytes(128)
    dataset.save_as(path)
