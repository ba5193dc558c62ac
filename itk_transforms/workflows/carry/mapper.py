"""Points and normals, from the numbers of a file to those of its result."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.workflows.carry.many_points import map_many, normal_matrices

_PROBES = 2**6  # points at which a mirror is looked for


@dataclass(frozen=True)
class PointMapper:
    """A transform that takes and gives a file's own coordinates, such as pixels or RAS."""

    transform: Transform
    voxel: float  # a voxel's shortest edge, in the result's numbers
    space: str  # of the file

    @property
    def tolerance(self) -> float:
        return self.voxel / 100

    def __call__(self, points: ArrayLike) -> Floats:
        """Where the points, (M, D), go. Geometry can have no gaps, so all must arrive."""
        points = np.asarray(points, float)
        moved = self.map_or_nan(points)
        without_place = points[np.flatnonzero(np.isnan(moved[:, 0]))]
        if lost := np.isfinite(without_place).all(axis=1).sum():
            raise ValueError(f"{lost} of its points have no place, as the warp folds there")
        return moved

    def map_or_nan(self, points: Floats) -> Floats:
        """The same, but with NaN for a point that is missing or that the inverse cannot find."""
        if len(points) and np.isfinite(points).all():
            return map_many(self.transform, points, self.tolerance)
        moved = np.full((len(points), self.transform.moving_dimension), np.nan)
        if (given := np.isfinite(points).all(axis=1)).any():
            moved[given] = map_many(self.transform, points[given], self.tolerance)
        return moved

    def normals(self, normals: ArrayLike, at: ArrayLike) -> Floats:
        """Normals at these points, turned as their surface is, and as long as they were."""
        normals, at = np.asarray(normals, float), np.asarray(at, float)
        matrices = normal_matrices(self.transform, at, self.tolerance)
        return scaled_like(np.einsum("nij,nj->ni", matrices, normals), normals)

    def mirrors(self, points: Floats) -> bool:
        """Whether a mesh on these points would arrive inside out, unless its faces are reversed."""
        some = points[:: len(points) // _PROBES + 1]
        some = some[np.isfinite(some).all(axis=1)]
        return bool(len(some) and np.median(np.linalg.det(self.transform.jacobian(some))) < 0)


def scaled_like(vectors: Floats, others: Floats) -> Floats:
    """The vectors with the others' lengths; zero where they have no direction."""
    with np.errstate(over="ignore", invalid="ignore"):  # A normal that was no number stays so.
        own, wanted = (np.sqrt(np.einsum("ni,ni->n", v, v))[:, None] for v in (vectors, others))
        scaled: Floats = vectors * np.divide(wanted, own, out=np.zeros_like(own), where=own > 0)
    return scaled
