"""DICOM Spatial Fiducials (PS3.3 C.21.2)."""

import io
import warnings
import zlib
from pathlib import Path

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.errors import BytesLengthException

from itk_transforms.files.dicom.damage import check_inflation
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.wording import abridged_list


def read(path: Path) -> list[Listing]:
    """Each fiducial set's points; its lines, planes and other shapes are not landmarks."""
    check_inflation(path)
    file = io.BytesIO(path.read_bytes())  # A false length would make an open file allocate it.
    try:
        with pydicom.config.disable_value_validation():  # which warns of a UID that was cut
            dataset = pydicom.dcmread(file, stop_before_pixels=True, force=True)
        if "FiducialSetSequence" not in dataset:
            raise ValueError("it is a DICOM file, but not a Spatial Fiducials object")
        sets = dataset.get_item("FiducialSetSequence")
        if isinstance(sets, RawDataElement) and len(sets.value or b"") < sets.length:
            raise EOFError("it ends before its points do")
        return [_listing(fiducial_set) for fiducial_set in dataset.FiducialSetSequence]
    except (BytesLengthException, EOFError, NotImplementedError, zlib.error) as error:
        raise ValueError(f"it is truncated or damaged: {error}") from None


def _listing(fiducial_set: pydicom.Dataset) -> Listing:
    points = [item for item in fiducial_set.FiducialSequence if item.ShapeType == "POINT"]
    if shapes := [i.ShapeType for i in fiducial_set.FiducialSequence if i.ShapeType != "POINT"]:
        warnings.warn(
            f"Left out fiducials that are no points: {abridged_list(shapes)}.", stacklevel=2
        )
    labels = [
        item.get("FiducialIdentifier") or item.FiducialIdentifierCodeSequence[0].CodeMeaning
        for item in points
    ]
    owner = str(fiducial_set.get("FrameOfReferenceUID", ""))
    if all("ContourData" in item for item in points):
        values = [[float(x) for x in item.ContourData] for item in points]
        return Listing(values, labels, ("lps",), owner=owner)
    graphics = [item.GraphicCoordinatesDataSequence[0] for item in points]
    if len({str(graphic.ReferencedImageSequence[0]) for graphic in graphics}) > 1:
        raise ValueError("its points are pixels of several images, with no patient coordinates")
    # Graphic coordinates count from the first pixel's corner, not its centre.
    values = [[x - 0.5 for x in graphic.GraphicData] for graphic in graphics]
    return Listing(values, labels, ("index",), owner=owner)
