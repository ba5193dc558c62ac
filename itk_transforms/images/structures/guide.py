"""One structure as it was drawn on both images, and how far a map leaves the two apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.images.structures.boundary import Boundary
from itk_transforms.inputs.structures import Structure
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.base import Transform

_SAMPLES, _TARGETS = 2**7, 2**11  # Points of one boundary, and of the other that they are to meet.


@dataclass(frozen=True, eq=False)
class Guide:
    name: str
    fixed: Boundary
    moving: Boundary

    @property
    def exchanged(self) -> Guide:
        return Guide(self.name, self.moving, self.fixed)

    def flattened(self, dimension: int) -> Guide:
        """For a mapping of this dimension, which is 2 between axial slices."""
        return Guide(self.name, self.fixed.flattened(dimension), self.moving.flattened(dimension))

    def gap(self, transform: Transform) -> float:
        """The mean distance from one boundary to the other, whichever is less, as a moving length.

        So a structure that was drawn only in part can lie on the whole one.
        """
        first, second = transform(self.fixed.points[:_TARGETS]), self.moving.points[:_TARGETS]
        ways = (first, second, self.moving), (second, first, self.fixed)
        return min(_distance(a[:_SAMPLES], b, target.clearances) for a, b, target in ways)

    def furthest_point(self, transform: Transform) -> Floats:
        """The fixed point of the boundary that is left furthest from the moving one."""
        points = self.fixed.points[:_TARGETS]
        distances, _ = KDTree(self.moving.points[:_TARGETS]).query(transform(points))
        return np.asarray(points[distances.argmax()])

    def is_met(self, transform: Transform) -> bool:
        """Whether the gap is less than a voxel, or less than the spacing of the points it uses."""
        axes = np.linalg.matrix_rank(self.moving.normals[:_TARGETS])
        between = (self.moving.area / _TARGETS) ** (1 / max(axes - 1, 1))
        return bool(self.gap(transform) < max(self.fixed.voxel, self.moving.voxel, between))


def _distance(points: Floats, targets: Floats, clearances: Floats) -> float:
    """The mean distance to the targets. Points beyond an open end do not count, unless all are."""
    distances, nearest = KDTree(targets).query(points)
    beside = distances < clearances[nearest]
    return float(distances[beside].mean() if beside.any() else distances.mean())


def guides_between(structures: Iterable[Structure], images: Sequence[sitk.Image]) -> list[Guide]:
    """Those of the structures that have a boundary within both the fixed and the moving image."""

    def guide(structure: Structure) -> Guide:
        name, *masks = structure
        return Guide(name, *map(Boundary.of, masks, images))

    guides = in_parallel(guide, list(structures))
    if not (found := [each for each in guides if each.fixed.area and each.moving.area]):
        raise ValueError(
            "no structure has a boundary inside both images: were they drawn on these?"
        )
    return found


def some_points(guides: Sequence[Guide]) -> Floats:
    """A few hundred fixed points on the boundaries, as many on each."""
    return np.concatenate([each.fixed.points[: _SAMPLES // len(guides) + 1] for each in guides])
