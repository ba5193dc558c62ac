"""What `gpwarp apply` calls its results. A name's ending also says how to make the result."""

from pathlib import Path

from itk_transforms.cli.scan import DICOM, output_suffix
from itk_transforms.files.images import image_suffix
from itk_transforms.files.large.formats import is_large
from itk_transforms.workflows.carry.dispatch import ENDINGS, Kind, carrier_for

ZARR = (".ome.zarr", ".zarr")


def destinations(
    inputs: list[tuple[Path, Kind | None]], output: Path, wanted: str | None, large_reference: bool
) -> tuple[Path, list[str]]:
    """The folder of the results, and each one's name. An input without a kind is an image."""
    if ending := _ending(output, tuple(e for _, kind in inputs if kind for e in kind.endings)):
        (path, kind), *others = inputs
        if others:
            raise ValueError(f"there are several inputs, so the output must be a folder: {output}")
        if kind:
            carrier_for(path, kind, output)
        elif ending in ENDINGS:
            raise ValueError(f"{path} cannot become {output}: points and images do not mix")
        if wanted and output_suffix(output, wanted) != ending:
            raise ValueError(f"--format {wanted} contradicts the name {output}")
        return output.parent, [output.name]
    if output.suffix[1:].isalpha() and not output.is_dir():
        raise ValueError(
            f"{output}: expected a folder, or a name such as x.nii.gz or x.mrk.json. If it is to "
            "be a folder, make it first"
        )
    names = [_name(path, kind, wanted, large_reference) for path, kind in inputs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two results would both be called {repeated[0]}; apply them one by one")
    return output, names


def asks_for_image(output: Path, wanted: str | None) -> bool:
    """Whether the output's name, or a format other than DICOM, is that of an image."""
    if ending := _ending(output):
        return ending not in ENDINGS
    return wanted is not None and output_suffix(output, wanted) != DICOM


def _name(path: Path, kind: Kind | None, wanted: str | None, large_reference: bool) -> str:
    """A result's name: its input's, in a format that can be written."""
    name, ending = path.absolute().name, _ending(path)
    if kind:
        return name if name.lower().endswith(kind.endings) else _stem(path) + kind.endings[0]
    stem = name[: -len(ending)] if ending else name if path.is_dir() else path.stem
    if wanted is None and (large_reference or is_large(path)):
        return stem + ZARR[0]
    return stem + output_suffix(path, wanted)


def _stem(path: Path) -> str:
    """The last number of a name like RS.1.2.840.7 is no suffix."""
    return path.name if path.suffix[1:].isdigit() else path.stem


def _ending(path: Path, more: tuple[str, ...] = ()) -> str | None:
    known = (end for end in (*ENDINGS, *more, *ZARR, DICOM) if path.name.lower().endswith(end))
    return next(known, image_suffix(path))
