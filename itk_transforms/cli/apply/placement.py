"""Where an image lies in a mapping's coordinates. Its pixels and its points both go by this."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from itk_transforms.cli.scan import Scan, unit_of
from itk_transforms.files.large.formats import is_large, open_level
from itk_transforms.files.large.level import is_proportional
from itk_transforms.inputs.proportions import voxel_to_voxel
from itk_transforms.points.grid import Canvas
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, covering, has_same_extent
from itk_transforms.voxels.probe import flip
from itk_transforms.voxels.spacing import at_true_size, back_on


@dataclass(frozen=True)
class Given:
    """An image that the command was given. A large one stays on disk, and has no `scan`."""

    path: Path
    own: Canvas  # as its file places it
    scan: Scan | None
    grid: Grid  # in the mapping's coordinates

    @classmethod
    def open(cls, path: Path, series: str | None, dimension: int) -> Given:
        if is_large(path):
            level = open_level(path, series)
            is_film = dimension == 3 and level.count("t") > 1  # In memory, it has one slice.
            scan, own = None, Canvas(level.grid.raised(1) if is_film else level.grid, unit_of(path))
        else:
            scan = Scan.read(path, series).raised_to(dimension)
            own = scan.canvas
            has_time_points = scan.image.GetDimension() > 3
            if dimension == 2 and has_time_points and own.grid.size[2] == 1:
                own = replace(own, grid=own.grid.flattened())
        if own.grid.size[dimension:] not in ((), (1,)):
            raise ValueError(f"{path} is a volume, but the mapping is 2D")
        if own.grid.dimension < dimension:
            raise ValueError(f"{path} is 2D, but the mapping is 3D")
        return cls(path, own, scan, own.grid)

    def laid_over(self, registered: Canvas | None, same: str | None) -> Given | None:
        """This image in the registered one's place, or None if it could lie in several.

        Only pictures move, as their files hold no position, and their copies at true size. `same`
        says what one of another size shares with the registered picture: its "area", or its
        "pixels" from the top left corner.
        """
        grid, size = self.own.grid, self.own.grid.size
        if registered is None or registered.grid.dimension != grid.dimension:
            return self
        has_position = self.scan and self.own.unit != "px"
        if has_position and (moved := back_on(grid, registered.grid)) is not grid:
            return replace(self, grid=moved)
        if size == registered.grid.size and (
            self.own.unit == "px" or self._was_ras(registered.grid)
        ):
            return replace(self, grid=registered.grid)
        is_scan = registered.unit != "px" and registered.grid.calibration is None
        if is_scan or has_position or _share_space(self.own, registered):
            return self
        if size == registered.grid.size or same == "pixels":
            return self._on(replace(registered.grid, size=size), registered)
        measured = at_true_size(grid), at_true_size(registered.grid)
        if same == "area" or has_same_extent(grid, registered.grid) or has_same_extent(*measured):
            return self.covering(registered)
        return None

    def _was_ras(self, registered: Grid) -> bool:
        """Whether it is MINC on a grid that a version 1 mapping holds in RAS, as it was read."""
        is_minc = self.path.suffix.lower() == ".mnc"
        return is_minc and np.allclose(flip(self.own.grid.corners), registered.corners, atol=1e-3)

    def covering(self, registered: Canvas) -> Given:
        """This image as a whole copy of the registered one, at its own resolution."""
        size, other = self.own.grid.size, registered.grid.size
        if len(size) != len(other) or (len(size) == 2 and not is_proportional(size, other)):
            raise ValueError(
                f"{self.path} is {_spelled(size)}, so it is not a whole copy of the registered "
                f"image of {_spelled(other)}"
            )
        return self._on(covering(registered.grid, size), registered)

    def _on(self, grid: Grid, registered: Canvas) -> Given:
        """A slide is measured as its registered picture was: in pixels."""
        own = self.own if self.scan else replace(self.own, unit=registered.unit)
        return replace(self, own=own, grid=grid)

    def question(self, registered: Grid) -> ValueError:
        return ValueError(
            f"{self.path} has {_spelled(self.own.grid.size)} pixels, but the registered picture "
            f"had {_spelled(registered.size)}. Add --same area if one is a whole, smaller copy of "
            "the other, or --same pixels if one was cut from the other's top left corner"
        )

    def leaving(self, transform: Transform) -> Transform:
        """A transform that starts in the mapping's coordinates, made to start in the file's."""
        if self.grid is self.own.grid:
            return transform
        return _raised(transform, self.grid) @ voxel_to_voxel(self.own.grid, self.grid)

    def arriving(self, transform: Transform) -> Transform:
        """A transform that ends in the mapping's coordinates, made to end in the file's."""
        if self.grid is self.own.grid:
            return transform
        return voxel_to_voxel(self.grid, self.own.grid) @ _raised(transform, self.grid)


def _share_space(first: Canvas, second: Canvas) -> bool:
    """OME-Zarr has a position only beside another of its kind that counts in the same unit."""
    a, b = first.grid.calibration, second.grid.calibration
    if not (a and b) or "px" in (first.unit, second.unit):
        return False
    return np.allclose(a.scale_in("µm"), b.scale_in("µm"), equal_nan=True)


def _raised(transform: Transform, grid: Grid) -> Transform:
    return transform.in_3d if transform.moving_dimension < grid.dimension else transform


def _spelled(size: tuple[int, ...]) -> str:
    return " x ".join(map(str, size))
