"""A warped dose as an RT Dose (PS3.3 A.18)."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.tag import Tag

from itk_transforms.atomic import atomic
from itk_transforms.files.dicom.frames import Frame
from itk_transforms.files.dicom.objects import as_volume, carried, decimals, image_layout, save
from itk_transforms.files.dicom.patients import Transfer
from itk_transforms.voxels.grid import Grid

# What stays true of a warped dose. Histograms, dose points and the normalization point do not.
_KEPT = (
    *("DoseUnits", "DoseType", "DoseComment", "DoseSummationType", "ReferencedRTPlanSequence"),
    *("ReferencedTreatmentRecordSequence", "TissueHeterogeneityCorrection"),
)


def write_dose(
    image: sitk.Image, path: Path, source: list[Frame], reference: list[Frame] | None = None
) -> None:
    """Write a dose, in the units of its `source`, in the study and frame of the reference.

    If that is not DICOM, the dose stays in its own study and gets a new frame of reference.
    """
    transfer = Transfer(source[0].header, reference[0].header if reference else None, "dose")
    with atomic(path) as scratch:
        save(dose_object(image, transfer, source[:1]), scratch)


def dose_object(image: sitk.Image, transfer: Transfer, sources: list[Frame]) -> Dataset:
    """The RT Dose, with the greatest bit depth and the finest usable scaling of its sources."""
    image = as_volume(image)
    if np.linalg.det(Grid.of(image).direction) < 0:  # Planes rise along row x column.
        image = image[:, :, ::-1]
    grid, values, header = Grid.of(image), sitk.GetArrayViewFromImage(image), transfer.source
    kind = "i" if any(each.header.PixelRepresentation for each in sources) else "u"
    dtype = np.dtype(f"<{kind}{max(each.header.BitsAllocated for each in sources) // 8}")
    least, top = np.iinfo(dtype).min, np.iinfo(dtype).max
    finest = min(each.slope for each in sources)
    scaling = float(f"{max(finest, abs(values).max() / top) or 1:.10g}")

    file = carried(transfer)
    file.update(transfer.copy(header, _KEPT))
    file.update(image_layout(grid, dtype))
    file.ImagePositionPatient = decimals(grid.origin)
    file.ImageType = ["DERIVED", "SECONDARY", "DOSE"]
    file.SpatialTransformOfDose, file.ReferencedSpatialRegistrationSequence = "NON_RIGID", []
    file.DoseGridScaling = f"{scaling:.10g}"
    if len(values) > 1:
        file.NumberOfFrames, file.FrameIncrementPointer = len(values), Tag("GridFrameOffsetVector")
        file.GridFrameOffsetVector = decimals(np.arange(len(values)) * grid.spacing[2])
    # The values are clipped because a spline interpolator may overshoot below zero.
    stored = (np.rint(plane.astype(float) / scaling).clip(least, top) for plane in values)
    file.add_new("PixelData", "OW", b"".join(plane.astype(dtype).tobytes() for plane in stored))
    return file
