"""What `apply` calls its results. A name's ending also says how to make the result."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from itk_transforms.files.images import ImageLike, image_suffix
from itk_transforms.files.large.formats import is_large
from itk_transforms.files.registrations.read import Name
from itk_transforms.workflows.carry.dispatch import ENDINGS, FileKind, carrier_for, kind_of
from itk_transforms.workflows.images import DICOM, output_suffix
from itk_transforms.workflows.record import RECORD

ZARR = (".ome.zarr", ".zarr")


@dataclass(frozen=True)
class Plan:
    """Where the results go. Each input has a name there, and a kind unless it is an image."""

    folder: Path
    names: list[str]
    kinds: list[FileKind | None]
    is_folder: bool  # Whether the output is the folder itself, and not one file in it.


def destinations(
    inputs: Sequence[ImageLike], output: Path, wanted: str | None, reference: Name | None
) -> Plan:
    """The plan for files and images in memory, with a `wanted` format and a reference's file."""
    paths = [Path(each) if isinstance(each, str | os.PathLike) else None for each in inputs]
    as_image = _asks_for_image(output, wanted)
    kinds = [kind_for(path, as_image) if path else None for path in paths]
    geometry_endings = tuple(ending for kind in kinds if kind for ending in kind.endings)
    if ending := _ending(output, geometry_endings):
        if len(inputs) > 1:
            raise ValueError(f"there are several inputs, so the output must be a folder: {output}")
        if paths[0] and kinds[0]:
            carrier_for(paths[0], kinds[0], output)  # It refuses an ending that does not suit.
        elif ending in ENDINGS:
            name = paths[0] or "an image"
            raise ValueError(f"{name} cannot become {output}: points and images do not mix")
        if wanted and output_suffix(output, wanted) != ending:
            raise ValueError(f'`format="{wanted}"` contradicts the name {output}')
        return Plan(output.parent, [output.name], kinds, is_folder=False)
    if output.suffix[1:].isalpha() and not output.is_dir():
        raise ValueError(
            f"{output}: expected a folder, or a name such as x.nii.gz or x.mrk.json. If it is to "
            "be a folder, make it first"
        )
    if None in paths:
        raise ValueError("an image in memory has no name to keep: give a file's name as `output`")
    is_large_reference = reference is not None and is_large(reference)
    names = [
        _name(path, kind, wanted, is_large_reference)
        for path, kind in zip(filter(None, paths), kinds, strict=True)
    ]
    if repeated := [name for name in names if [*names, RECORD].count(name) > 1]:
        raise ValueError(f"two results would both be called {repeated[0]}; apply them one by one")
    return Plan(output, names, kinds, is_folder=True)


def kind_for(path: Path, as_image: bool) -> FileKind | None:
    """None for an image, and for a dose or a segmentation that is wanted `as_image`."""
    if path.suffix.lower() in (".h5", ".tfm", ".mat"):
        raise ValueError(f"{path} is a transform, not an input: add it to the chain (--then)")
    kind = kind_of(path)
    return None if kind and kind.is_image and as_image else kind


def _asks_for_image(output: Path, wanted: str | None) -> bool:
    """Whether the output's name, or a format other than DICOM, is that of an image."""
    if ending := _ending(output):
        return ending not in ENDINGS
    return wanted is not None and output_suffix(output, wanted) != DICOM


def _name(path: Path, kind: FileKind | None, wanted: str | None, large_reference: bool) -> str:
    """A result's name: its input's, in a format that can be written."""
    name, ending = path.absolute().name, _ending(path)
    if kind:
        return name if name.lower().endswith(kind.endings) else _stem(path) + kind.endings[0]
    stem = name if path.is_dir() else path.stem
    if ending:
        stem = name[: -len(ending)]
    if wanted is None and (large_reference or is_large(path)):
        return stem + ZARR[0]
    return stem + output_suffix(path, wanted)


def _stem(path: Path) -> str:
    """The last number of a name like RS.1.2.840.7 is no suffix."""
    return path.name if path.suffix[1:].isdigit() else path.stem


def _ending(path: Path, more: tuple[str, ...] = ()) -> str | None:
    matching = (end for end in (*ENDINGS, *more, *ZARR, DICOM) if path.name.lower().endswith(end))
    return next(matching, image_suffix(path))
