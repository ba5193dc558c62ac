"""RT Structure Sets, RT Doses and DICOM Segmentations, each carried as what it is."""

from pathlib import Path

from itk_transforms.images.resample import resample
from itk_transforms.points.grid import frame_digest, is_foreign
from itk_transforms.workflows.carry.passage import FOREIGN, Passage


def carry(path: Path, output: Path, passage: Passage) -> None:
    from itk_transforms.files.dicom.damage import decoding  # pydicom is slow to import.

    with decoding(path):
        _carry(path, output, passage)


def _carry(path: Path, output: Path, passage: Passage) -> None:
    from itk_transforms.files.dicom import dose, series, volume  # slow to import
    from itk_transforms.files.dicom.frames import frame_of_reference, read_header
    from itk_transforms.workflows.carry import structure_set

    header, transform = read_header(path), passage.transform.inverted()
    to, registered = passage.to, passage.registered
    if (transform.dimension, transform.moving_dimension) != (3, 3):
        raise ValueError("it is 3D, but the transform is 2D")
    if not passage.frames and (header.Modality != "RTDOSE" or registered.get(to)):
        raise ValueError(f"give the {to} image, in DICOM, as `reference`: the result refers to it")
    if passage.reference is None:
        raise ValueError(f"give the {to} image as `reference`: the transform names no grid")
    if passage.check and passage.frames and len(set(registered.values())) > 1:
        own = frame_of_reference(header)
        if own and own == frame_of_reference(passage.frames[0].header):
            raise ValueError(
                f"it is in the {to} image's frame of reference already: is `to` right?"
            )
    expected = registered.get(passage.side) if passage.check else None
    if expected and is_foreign(frame_digest(frame_of_reference(header)), expected):
        raise ValueError(f"it {FOREIGN}")

    if header.Modality == "RTSTRUCT":
        structure_set.carry_structure_set(path, transform, passage.frames, output)
    elif header.Modality == "SEG":
        from itk_transforms.workflows.carry.segmentation import (
            carry_segmentation,  # So is highdicom.
        )

        source = series.find_series(path)
        carry_segmentation(source, transform, passage.frames, output, passage.interpolator)
    else:
        source = series.find_series(path)
        method = "linear" if passage.interpolator == "auto" else passage.interpolator
        image = volume.read_volume(source)
        warped = resample(
            image,
            transform,
            passage.reference,
            interpolator=method,
            fill=0,
            keep_spacing=passage.keep_spacing,
        )
        dose.write_dose(warped, output, source, passage.frames)
