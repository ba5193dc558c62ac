"""The structures of an RT Structure Set (PS3.3 A.19), as contours, solids and masks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset

from itk_transforms.files.dicom.damage import are_coordinates, damaged, decoding
from itk_transforms.files.dicom.frames import read_header
from itk_transforms.files.dicom.solids import Solid, planes_of
from itk_transforms.points.arrays import Floats
from itk_transforms.voxels.grid import Grid, block_slices

_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_OPEN = ("POINT", "OPEN_PLANAR", "OPEN_NONPLANAR")
_LONGEST = 5000  # No patient or couch is as long, in mm.
_BLOCK = 2**20  # So many points are tested at a time.
_THICKEST = 10  # If a structure has only two planes, a wider gap (mm) is not a slice spacing.


@dataclass(frozen=True)
class Structure:
    name: str
    number: int
    closed: list[Floats]  # contours, each (M, 3) in LPS
    others: list[tuple[str, Floats]]  # points and open curves, with their geometric type
    slivers: int  # how many closed contours have too few points to enclose anything


class StructureSet:
    """The structures in a file. `pixel` and `thickness` are the image's voxel sizes, in mm."""

    def __init__(self, path: Path, pixel: float, thickness: float) -> None:
        self.path, self.header, self.pixel = path, read_header(path), pixel
        with decoding(path):
            try:
                self.structures = list(_structures(self.header))
            except (OSError, ValueError) as error:
                raise damaged(path, error) from None
        spacings = []  # The file does not say how far apart its slices are.
        for structure in (structure for structure in self.structures if structure.closed):
            try:
                heights = planes_of(structure.closed, pixel)[1]
            except ValueError as error:
                raise ValueError(f"{structure.name!r} in {path}: {error}") from None
            spacings += [gap for gap in np.diff(heights) if len(heights) > 2 or gap <= _THICKEST]
        self.gap = float(np.quantile(spacings, 0.5, method="lower")) if spacings else thickness

    def solid(self, structure: Structure) -> Solid:
        return Solid(structure.closed, self.pixel, self.gap)

    def mask(self, structure: Structure, grid: Grid) -> np.ndarray:
        """Whether the centre of each voxel, [z, y, x], lies in the structure."""
        inside = np.zeros(grid.size[::-1], bool)
        if structure.closed:
            solid, points = self.solid(structure), np.concatenate(structure.closed)
            around = grid.to_index(np.r_[points - solid.thickness, points + solid.thickness])
            start = np.floor(around.min(axis=0)).clip(0, grid.size).astype(int)
            stop = np.ceil(around.max(axis=0) + 1).clip(0, grid.size).astype(int)
            for corner, block in slabs(grid.block(start, stop - start)):
                depth = solid.depth(block.points()).reshape(block.size[::-1])
                inside[block_slices(start + corner, block.size)[::-1]] = depth > 0
        return inside


def _structures(header: Dataset) -> Iterator[Structure]:
    if "RTROIObservationsSequence" not in header and not header.get("ROIContourSequence"):
        raise ValueError("it ends before its contours")
    drawn: dict[int, list[Dataset]] = defaultdict(list)
    for roi in header.ROIContourSequence:
        drawn[int(roi.ReferencedROINumber)] += roi.get("ContourSequence") or ()
    numbers = [int(roi.ROINumber) for roi in header.StructureSetROISequence]
    if len(set(numbers)) < len(numbers):
        raise ValueError("two of its structures have the same number")
    if unlisted := [number for number in drawn if drawn[number] and number not in numbers]:
        raise ValueError(f"it has contours of structure {unlisted[0]}, which it does not list")
    for number, roi in zip(numbers, header.StructureSetROISequence, strict=True):
        name = str(roi.get("ROIName") or number)
        closed, others, slivers = {}, [], 0
        for contour in drawn[number]:
            points, kind = _points(contour), contour.ContourGeometricType
            if len(points) < int(contour.get("NumberOfContourPoints") or 0):
                raise ValueError(f"a contour of {name!r} lacks some of its points")
            if not are_coordinates(points):
                raise ValueError(f"a contour of {name!r} has a point that is nowhere")
            if not len(points):
                continue
            if kind in _OPEN:
                others.append((kind, points))
            elif kind not in _CLOSED:
                raise ValueError(f"a contour of {name!r} is of the unknown type {kind!r}")
            elif len(points) > 2:
                closed[points.tobytes()] = points  # By the even-odd rule, duplicates would cancel.
            else:
                slivers += 1
        if closed and np.ptp(np.concatenate([*closed.values()]), axis=0).max() > _LONGEST:
            raise ValueError(f"the contours of {name!r} span more than {_LONGEST} mm")
        yield Structure(name, number, list(closed.values()), others, slivers)


def _points(contour: Dataset) -> Floats:
    """A contour's points, parsed from the raw text, which is twice as fast as pydicom's parser."""
    text = getattr(contour.get_item("ContourData"), "value", None) or b""
    numbers = text.strip(b" \0").split(b"\\") if text.strip() else []
    return np.array(numbers, float).reshape(-1, 3)


def slabs(box: Grid) -> list[tuple[np.ndarray, Grid]]:
    """Runs of whole planes, small enough to hold all their points."""
    if not min(box.size):
        return []
    return box.tiles((*box.size[:2], max(1, _BLOCK // (box.size[0] * box.size[1]))))
