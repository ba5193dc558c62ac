"""RT Structure Sets, RT Doses and DICOM Segmentations, each carried as what it is."""

from pathlib import Path

from itk_transforms.images.warp import warp
from itk_transforms.inputs.sides import check_frame
from itk_transforms.points.grid import frame_digest
from itk_transforms.workflows.carry.context import CarryContext


def carry(path: Path, output: Path, context: CarryContext) -> None:
    from itk_transforms.files.dicom.damage import decoding  # pydicom is slow to import.

    with decoding(path):
        _carry(path, output, context)


def _carry(path: Path, output: Path, context: CarryContext) -> None:
    from itk_transforms.files.dicom import dose, series, volume  # slow to import
    from itk_transforms.files.dicom.frames import frame_of_reference, read_header
    from itk_transforms.workflows.carry import structure_set

    header, transform = read_header(path), context.transform.inverted()
    to = context.to
    if (transform.dimension, transform.moving_dimension) != (3, 3):
        raise ValueError("it is 3D, but the transform is 2D")
    # Only a dose can do without DICOM, and only if the registered image was not DICOM either.
    needs_dicom = header.Modality != "RTDOSE" or to in context.registered.frames
    if needs_dicom and not context.frames:
        raise ValueError(f"give the {to} image, in DICOM, as `reference`: the result refers to it")
    if context.reference is None:
        raise ValueError(f"give the {to} image as `reference`: the transform names no grid")
    if context.check:
        check_frame(context.registered, context.side, frame_digest(frame_of_reference(header)))

    if header.Modality == "RTSTRUCT":
        structure_set.carry_structure_set(path, transform, context.frames, output)
    elif header.Modality == "SEG":
        # highdicom is slow to import.
        from itk_transforms.workflows.carry.segmentation import carry_segmentation

        source = series.find_series(path)
        carry_segmentation(source, transform, context.frames, output, context.interpolator)
    else:
        source = series.find_series(path)
        method = "linear" if context.interpolator == "auto" else context.interpolator
        image = volume.read_volume(source)
        warped = warp(
            image,
            transform,
            context.reference,
            interpolator=method,
            fill=0,
            keep_spacing=context.keep_spacing,
        )
        dose.write_dose(warped, output, source, context.frames)
