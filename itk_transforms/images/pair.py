"""The two images of a registration, prepared once for all of its stages."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.caching import cached_property
from itk_transforms.images.comparing import check_images
from itk_transforms.images.outline import Outline
from itk_transforms.images.pieces import Pieces
from itk_transforms.images.pyramid import Level, Pyramid
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import (
    Grid,
    covering,
    extended_dimension,
    in_grid_dimension,
)
from itk_transforms.voxels.padding import Padding

_PROBES = {2: 8, 3: 4}  # Along each axis.

PointMap: TypeAlias = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Side:
    """One image, and the part of it that is to be compared. Its padding is no part of that."""

    image: sitk.Image
    mask: sitk.Image | None = None

    @cached_property
    def padding(self) -> Padding | None:
        return Padding.of(self.image)

    @cached_property
    def pyramid(self) -> Pyramid:
        return self.pyramid_of(Grid.of(self.image))

    def pyramid_of(self, block: Grid) -> Pyramid:
        return Pyramid.of(self.image, self.mask, self.padding, block)

    def read(self, block: Grid | None = None, spacing: float | Floats | None = None) -> Level:
        """The image or a block of it, in its own voxels or in those of about this size."""
        return Level.of(self.image, self.mask, self.padding, block or Grid.of(self.image), spacing)

    @cached_property
    def outline(self) -> Outline:
        return Outline.around(self.image, self.padding)

    @cached_property
    def pieces(self) -> Pieces:
        return Pieces.of(self.pyramid)

    @cached_property
    def interior(self) -> Pyramid:
        """The pyramid without the outline of what the image shows.

        That may be the circle of a camera or the cone of a probe, which fits its like in any other
        image. So it is no evidence for a pose, unless it is all that there is, as in a mask.
        """
        depths = self.outline.depth_on(self.pyramid.physical(self.pyramid.finest.grid))
        if depths.max() < 2 * self.outline.rim:  # A thin slab's faces are no outline.
            grid = self.pyramid.finest.grid
            across = int(np.argmin((grid.size * grid.spacing)[::-1]))
            depths = np.broadcast_to(depths.max(axis=across, keepdims=True), depths.shape)
        inner = self.pyramid.within(depths > min(self.outline.rim, depths.max() / 2))
        return self.pyramid if inner.is_blank else inner


@dataclass(frozen=True, eq=False)
class Pair:
    fixed: Side
    moving: Side
    guides: tuple[Guide, ...] = ()

    @classmethod
    def of(
        cls,
        fixed: sitk.Image,
        moving: sitk.Image,
        mask: sitk.Image | None = None,
        dimension: int | None = None,
        guides: Sequence[Guide] = (),
    ) -> Pair:
        """For a mapping of this `dimension`, if one is given."""
        check_images(fixed, moving, mask, dimension)
        sides = Side(fixed, mask), Side(moving)
        list(in_parallel(lambda side: side.interior, sides))
        return cls(*sides, tuple(guide.flattened(dimension or 3) for guide in guides))

    @property
    def exchanged(self) -> Pair:
        return Pair(self.moving, self.fixed, tuple(guide.exchanged for guide in self.guides))

    @property
    def is_in_order(self) -> bool:
        """Whether the smaller image is the fixed one, or of two of a size, the darker one.

        A step that treats the images differently takes them in this order, so that exchanging
        them gives the inverse. A mask says which part to look for, so its image stays first.
        """
        first, second = (
            (side.pyramid.width, side.pyramid.finest.values.mean())
            for side in (self.fixed, self.moving)
        )
        return self.fixed.mask is not None or first <= second

    @property
    def has_inverse(self) -> bool:
        """Whether a map between the images can be undone. That of a slice into a volume cannot."""
        fixed, moving = (Grid.of(side.image) for side in (self.fixed, self.moving))
        return extended_dimension(fixed) == extended_dimension(moving)

    @property
    def whole(self) -> Pyramids:
        return Pyramids(self.fixed.pyramid, self.moving.pyramid)

    @property
    def interiors(self) -> Pyramids:
        return Pyramids(self.fixed.interior, self.moving.interior)


@dataclass(frozen=True, eq=False)
class Pyramids:
    """Two pyramids, and maps from the space of one to that of the other."""

    fixed: Pyramid
    moving: Pyramid

    @property
    def dimension(self) -> int:
        return self.fixed.dimension

    @property
    def probes(self) -> Floats:
        """A few points all over the fixed image."""
        grid = self.fixed.finest.grid
        return covering(grid, (_PROBES[self.dimension],) * self.dimension).points()

    def local(self, mapping: Transform) -> PointMap:
        """A transform between the physical spaces, as one between the pyramids'."""

        def mapped(points: Floats) -> Floats:
            there = mapping.map(
                self.fixed.to_physical(points)[:, : mapping.dimension], self.moving.voxel / 20
            )
            return self.moving.from_physical(in_grid_dimension(there, self.moving.place))

        return mapped

    def physical(self, local: Floats) -> Affine:
        """A map of the pyramids, between the physical spaces. What is beside a slice stays so."""
        fixed, moving = self.fixed, self.moving
        matrix = moving.frame @ local @ fixed.unframe
        if fixed.dimension < fixed.place.dimension:
            here, there = (np.cross(*each.frame[:-1, :-1].T) for each in (fixed, moving))
            across = np.outer(there, here) * stretch_of(local)
            across *= np.sign(np.linalg.det(local))  # A mirrored slice was turned over.
            matrix[:-1] += np.c_[across, -across @ fixed.place.origin]
        return Affine(matrix)

    def nearest_affine(self, mapped: PointMap) -> Floats:
        return least_squares(self.probes, mapped(self.probes), "affine")

    def width(self, stretch: float) -> float:
        """That of the smaller image, as a fixed length.

        `stretch` is the moving length of a unit of fixed length.
        """
        return min(self.fixed.width, self.moving.width / stretch)

    def spacing(self, across: float, stretch: float) -> float:
        """The fixed length of which so many span the smaller image; or the coarser one's voxel."""
        return max(self.width(stretch) / across, self.fixed.voxel, self.moving.voxel / stretch)

    def spacing_and_stretch(self, across: float, mapped: PointMap) -> tuple[float, float]:
        """The `spacing` under a map, and the stretch of that map."""
        stretch = stretch_of(self.nearest_affine(mapped))
        return self.spacing(across, stretch), stretch

    def aligned(self, mapped: PointMap, spacing: float, stretch: float) -> tuple[Level, Level]:
        """Both images on one grid of the fixed space, around what is known of both."""
        first = self.fixed.level(spacing).cropped().around(self.reach(mapped), 1)
        second = self.moving.level(spacing * stretch)
        return first, second.on(first.grid, mapped(first.grid.points()))

    def reach(self, mapped: PointMap) -> Floats:
        """Roughly where the moving pyramid's `corners` lie in the fixed pyramid's space."""
        back = np.linalg.pinv(self.nearest_affine(mapped))
        return apply_matrix(back, self.moving.corners)


def stretch_of(matrix: Floats) -> float:
    """The typical length that a homogeneous matrix gives a unit of length."""
    scales = np.linalg.svd(matrix[:-1, :-1], compute_uv=False)
    return float(scales.prod() ** (1 / len(scales))) or 1.0
