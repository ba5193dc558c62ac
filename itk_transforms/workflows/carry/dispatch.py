"""Tell what kind of geometry a file holds, and hand it to that kind's carrier."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from itk_transforms.atomic import atomic
from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.errors import naming
from itk_transforms.files.images import ImageLike, image_suffix
from itk_transforms.files.landmarks import compressed, elastix, mni, tps
from itk_transforms.files.landmarks.read import load
from itk_transforms.files.landmarks.write import SUFFIXES
from itk_transforms.files.large.formats import is_large
from itk_transforms.files.sources import refuse_to_replace
from itk_transforms.files.unread import refuse_unread
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same
from itk_transforms.inputs.registered import Registered, Transforms
from itk_transforms.inputs.sides import placed_and_checked
from itk_transforms.points.grid import Grid
from itk_transforms.points.pairs import OTHER
from itk_transforms.workflows.carry import (
    dicom,
    geojson,
    markups,
    meshes,
    neuro,
    ply,
    sections,
    streamlines,
    surfaces,
    tables,
)
from itk_transforms.workflows.carry.context import Carrier, CarryContext
from itk_transforms.workflows.job import check_side


@dataclass(frozen=True)
class FileKind:
    name: str
    carrier: Carrier
    endings: tuple[str, ...]  # Those that a result may have. The first is the default.
    has_landmarks: bool = False  # whether its points alone can be written in another format
    is_image: bool = False  # whether it can also be warped into an image's format


_TABLE = FileKind(
    "a table", tables.carry, (".csv", ".tsv", ".txt", *compressed.ENDINGS), has_landmarks=True
)
_MARKUPS = FileKind("Slicer's markups", markups.carry, (".mrk.json", ".json"), has_landmarks=True)
_GEOJSON = FileKind("GeoJSON", geojson.carry, (".geojson", ".json"))
_LANDMARKS = FileKind("a list of landmarks", tables.convert, (".csv",), has_landmarks=True)
_BY_MODALITY = {
    "RTSTRUCT": FileKind("an RT Structure Set", dicom.carry, (".dcm",)),
    "RTDOSE": FileKind("an RT Dose", dicom.carry, (".dcm",), is_image=True),
    "SEG": FileKind("a DICOM Segmentation", dicom.carry, (".dcm",), is_image=True),
}
_BY_SUFFIX = {
    kind.endings[0]: kind
    for kind in (
        FileKind("a workbook", tables.carry, (".xlsx", *_TABLE.endings), has_landmarks=True),
        FileKind("Slicer's point list", tables.carry, (".fcsv",), has_landmarks=True),
        *(FileKind("a mesh", meshes.carry, (ending,)) for ending in (".vtk", ".vtp", ".vtu")),
        FileKind("a mesh", ply.carry, (".ply",)),
        FileKind("a mesh", surfaces.carry_stl, (".stl",)),
        FileKind("a mesh", surfaces.carry_obj, (".obj",)),
        FileKind("a surface", neuro.carry_gifti, (".gii",)),
        FileKind("streamlines", streamlines.carry_tck, (".tck",)),
        FileKind("streamlines", streamlines.carry_trk, (".trk",)),
    )
}
ENDINGS = (*_MARKUPS.endings, ".geojson", *_TABLE.endings, *_BY_SUFFIX)
_TAKEN = (
    "Expected an image, a table (.csv, .tsv, .txt, .xlsx), landmarks, Slicer's markups, GeoJSON, "
    "a mesh (.vtk, .vtp, .vtu, .ply, .stl, .obj, .gii), streamlines (.tck, .trk), an RT Structure "
    "Set, an RT Dose or a DICOM Segmentation"
)
_HEAD = 2**16  # bytes that tell a file's kind


def carry(
    path: str | os.PathLike[str],
    transform: Transforms,
    output: str | os.PathLike[str],
    *,
    to: Literal["fixed", "moving"] = "fixed",
    source: ImageLike | Grid | None = None,
    reference: ImageLike | Grid | None = None,
    space: str | None = None,
    columns: Sequence[str] = (),
    same: Same | None = None,
    check: bool = True,
) -> None:
    """Write a table, markups, outlines, a mesh, streamlines or an RT object, with new geometry.

    Args:
        transform: From fixed to moving space, as `resample` takes it.
        to: The side that the file is carried to. By default it goes as the moving image does.
        source: The image that the file belongs to. By default, the registered one.
        reference: The image that the result belongs to. Pixels come back as its pixels.
        space: What the coordinates are, as for `read_landmarks`. They come back in the same.
        columns: A table's columns of x, y and perhaps z, if their names are not known.
        same: As for `resample`.
        check: Refuse points that lie outside their image, and images of the wrong side.

    >>> import tempfile, SimpleITK as sitk
    >>> folder = Path(tempfile.mkdtemp())
    >>> _ = (folder / "a.csv").write_text("id,r,a,s\\n007,1,2,3\\n")
    >>> shift = sitk.TranslationTransform(3, [10, 0, 0])
    >>> carry(folder / "a.csv", shift, folder / "b.csv", to="moving")
    >>> (folder / "b.csv").read_text().split()
    ['id,r,a,s', '007,-9.000000,2.000000,3.000000']
    """
    check_side(to)
    path, output, registered = Path(path), Path(output), Registered.of(transform)
    if (kind := kind_of(path)) is None:
        raise ValueError(f"{path} is an image, which apply, resample or warp_large carries")
    files = [Path(p) for p in (path, source, reference) if isinstance(p, str | os.PathLike)]
    refuse_to_replace([output], [(file, None) for file in files])
    given = {OTHER[to]: source, to: reference}
    images = {side: Image.open(image) for side, image in given.items() if image is not None}
    placed = placed_and_checked(registered, images, to, same, check, "to")
    carry_file(path, kind, output, CarryContext(registered, to, placed, space, columns, check))


def carry_file(path: Path, kind: FileKind, output: Path, context: CarryContext) -> None:
    """Write the result whole, or nothing."""
    carrier, transform = carrier_for(path, kind, output), context.transform
    if transform.dimension != transform.moving_dimension:
        if context.side != "fixed" or not (kind.has_landmarks or kind is _GEOJSON):
            raise ValueError(
                f"{path}: only a section's own points and outlines can be carried, `to` moving"
            )
        if kind.has_landmarks:
            carrier = sections.carry
    with atomic(output) as scratch, naming(path, kind.name):
        carrier(path, scratch, context)


def carrier_for(path: Path, kind: FileKind, output: Path) -> Carrier:
    name = output.name.lower()
    if name.endswith(kind.endings):
        return kind.carrier
    if kind.has_landmarks and name.endswith(SUFFIXES):
        return tables.convert
    endings = dict.fromkeys((*kind.endings, *SUFFIXES) if kind.has_landmarks else kind.endings)
    raise ValueError(f"{path} is {kind.name}, so {output.name} must end in {' or '.join(endings)}")


def kind_of(path: Path) -> FileKind | None:
    """None for an image. Anything else that cannot be carried is refused by name."""
    if path.is_dir() or image_suffix(path) or is_large(path):
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise ValueError(f"{path} is empty")
    if compressed.is_compressed(path):
        return _TABLE
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix not in ENDINGS and is_dicom(path):
        return _dicom_kind(path)
    text = re.sub(rb"[\0\x80-\xff]", b"", head).decode()  # enough to find words, in any encoding
    if suffix == ".geojson" or re.match(r'\s*[{[]\s*["{]', text):
        if suffix != ".geojson" and '"markups"' in text:
            return _MARKUPS
        if suffix == ".geojson" or re.search(r'"(features|geometry|coordinates)"\s*:', text):
            return _GEOJSON
        raise ValueError(f"{path} is JSON, but neither markups nor GeoJSON. {_TAKEN}")
    if any(f.HEADER.match(text) for f in (elastix, mni, tps)) or elastix.OUTPUT.search(text):
        return _LANDMARKS
    if suffix in _TABLE.endings or _holds_points(path):
        return _TABLE
    refuse_unread(path)
    what = f"a {suffix} file" if suffix else "of an unknown kind"
    raise ValueError(f"{path} is {what}, which cannot be carried. {_TAKEN}")


def _holds_points(path: Path) -> bool:
    try:
        return bool(load(path))
    except ValueError:
        return False


def _dicom_kind(path: Path) -> FileKind | None:
    from itk_transforms.files.dicom.frames import read_header  # pydicom is slow to import.

    header = read_header(path)
    if "FiducialSetSequence" in header:
        return _LANDMARKS
    return _BY_MODALITY.get(header.get("Modality"))
