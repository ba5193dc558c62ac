"""What `gpwarp apply` calls its results. A name's ending also says how to make the result."""

from pathlib import Path

from itk_transforms.cli.scan import DICOM, output_suffix
from itk_transforms.files.images import image_suffix
from itk_transforms.files.landmarks.write import SUFFIXES
from itk_transforms.files.large.formats import is_large

ZARR = (".ome.zarr", ".zarr")


def destinations(
    inputs: tuple[Path, ...], output: Path, wanted: str | None, large_reference: bool
) -> tuple[Path, list[str]]:
    """The folder of the results, and each one's name."""
    if ending := _ending(output):
        if len(inputs) > 1:
            raise ValueError(f"there are several inputs, so the output must be a folder: {output}")
        if wanted and output_suffix(output, wanted) != ending:
            raise ValueError(f"--format {wanted} contradicts the name {output}")
        if _holds_points(inputs[0]) != (ending in SUFFIXES):
            raise ValueError(f"{inputs[0]} cannot become {output}: points and images do not mix")
        return output.parent, [output.name]
    if output.suffix[1:].isalpha() and not output.is_dir():
        raise ValueError(f"{output}: expected a folder, or a name such as x.nii.gz or x.mrk.json")
    names = [_name(path, wanted, large_reference) for path in inputs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two results would both be called {repeated[0]}; apply them one by one")
    return output, names


def _name(path: Path, wanted: str | None, large_reference: bool) -> str:
    """A result's name: its input's, in a format that can be written."""
    name, ending = path.absolute().name, _ending(path)
    stem = name[: -len(ending)] if ending else name if path.is_dir() else path.stem
    if _holds_points(path):
        return stem + (ending or ".csv")
    if wanted is None and (large_reference or is_large(path)):
        return stem + ZARR[0]
    return stem + output_suffix(path, wanted)


def _ending(path: Path) -> str | None:
    known = (ending for ending in (*SUFFIXES, *ZARR, DICOM) if path.name.lower().endswith(ending))
    return next(known, image_suffix(path))


def _holds_points(path: Path) -> bool:
    if path.is_dir() or image_suffix(path) or is_large(path):
        return False
    if path.name.lower().endswith(SUFFIXES):
        return True

    from itk_transforms.files.dicom.frames import (
        is_dicom,
        read_header,
    )  # pydicom is slow to import.

    return not is_dicom(path) or "FiducialSetSequence" in read_header(path)
