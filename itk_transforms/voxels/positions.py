"""Whether an image states a position, and its DICOM frame of reference. Both are metadata keys."""

import SimpleITK as sitk

FRAME_OF_REFERENCE = "0020|0052"  # ITK's key for the UID of a DICOM frame of reference.
_UNPLACED = "gpwarp_unplaced"


def mark_unplaced(image: sitk.Image) -> sitk.Image:
    """Record that the image states no position, as pictures and arrays do not, and return it."""
    image.SetMetaData(_UNPLACED, _geometry(image))
    return image


def is_unplaced(image: sitk.Image) -> bool:
    """Whether it was marked so, and nobody has since given it an origin or a spacing."""
    is_marked: bool = image.HasMetaDataKey(_UNPLACED)
    return is_marked and image.GetMetaData(_UNPLACED) == _geometry(image)


def frame_uid(image: sitk.Image) -> str:
    """The UID of its DICOM frame of reference, or "" if it has none."""
    if not image.HasMetaDataKey(FRAME_OF_REFERENCE):
        return ""
    return str(image.GetMetaData(FRAME_OF_REFERENCE)).strip("\0 ")


def _geometry(image: sitk.Image) -> str:
    return repr((image.GetOrigin()[:2], image.GetSpacing()[:2]))
