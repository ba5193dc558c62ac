"""The inverse of any transform."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.transforms.base import Transform


@dataclass(frozen=True, eq=False)
class Inverse(Transform):
    """The inverse of a transform that has no closed form, solved point by point."""

    forward: Transform

    @property
    def dimension(self) -> int:
        return self.forward.moving_dimension

    @property
    def moving_dimension(self) -> int:
        return self.forward.dimension

    def inverted(self) -> Transform:
        return self.forward

    def map(
        self, points: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> Floats:
        found, converged = self.forward.solve(points, self._forward_tolerance(tolerance), start)
        if converged.all():
            return found
        message = "The inverse is only approximate in places, where the warp folds or collapses."
        if tolerance is None:
            found[~converged] = np.nan
            message = (
                f"The inverse did not converge at {(~converged).sum()} of {len(found)} points, "
                "which are NaN: the warp folds or collapses there."
            )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return found

    def derivative(self, points: Floats) -> Floats:
        slopes = self.forward.derivative(self.forward.solve(points)[0])
        is_regular = self.dimension == self.moving_dimension and np.linalg.det(slopes).all()
        return np.linalg.inv(slopes) if is_regular else np.linalg.pinv(slopes)

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        found = self.forward.map(targets, self._forward_tolerance(tolerance))
        return found, np.ones(len(found), bool)

    def _forward_tolerance(self, tolerance: float | None) -> float | None:
        """A tolerance of the inverse, as a length in the space that `forward` maps to."""
        return None if tolerance is None else tolerance / self.stretch

    def step(self, tolerance: float) -> float:
        return self.forward.step(tolerance / self.stretch) / self.stretch

    @property
    def resolution(self) -> float:
        return self.forward.resolution / self.stretch

    @property
    def stretch(self) -> float:
        return 1 / self.forward.stretch

    @property
    def in_3d(self) -> Transform:
        return Inverse(self.forward.in_3d)
