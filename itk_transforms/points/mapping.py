"""The result of a fit."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.atomic import atomic
from itk_transforms.points import storage
from itk_transforms.points.arrays import Bools, Floats, Ints, as_pairs, as_points, frozen, rank
from itk_transforms.points.findings import Finding
from itk_transforms.points.function.warp import Warp
from itk_transforms.points.process.calibration import Calibration
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.process.posterior import KernelName, Posterior, Prior, held_out
from itk_transforms.points.robust.outliers import Outliers
from itk_transforms.points.threads import serial_blas


@dataclass(frozen=True, eq=False, repr=False)
class Mapping:
    """A smooth map from fixed to moving physical space, with its uncertainty. Made by `fit`.

    Methods take points, (M, D), or one point, (D,). Arrays of pairs are in the order given.

    Attributes:
        fixed, moving, labels: The pairs.
        inliers: The pairs that the mapping uses. The others were rejected.
        trusted, automatic: The pairs that were pinned, and those that a program found.
        noise: The standard deviation of each coordinate of each pair, given or learned.
        leave_one_out: Each pair's distance from the fit without it.
        expected: The standard deviation, per axis, that the model expects of that distance.
        swaps: Rows (i, j) whose moving points seem to be exchanged.
        findings: What the user should know about this fit. `notes` are their sentences.
        kernel, outliers, noise_given: The settings of the fit.
    """

    fixed: Floats
    moving: Floats
    labels: tuple[str, ...]
    inliers: Bools
    trusted: Bools
    automatic: Bools
    noise: Floats
    leave_one_out: Floats
    expected: Floats
    swaps: tuple[tuple[int, int], ...]
    findings: tuple[Finding, ...]
    kernel: KernelName
    outliers: Outliers
    noise_given: bool
    prior: Prior
    rows: Ints  # The distinct inliers, in the order of the warp's centres.
    warp: Warp

    def __post_init__(self) -> None:
        gaussians = self.warp.gaussians
        for value in [*vars(self).values(), self.warp.matrix, *vars(gaussians).values()]:
            if isinstance(value, np.ndarray):
                frozen(value)

    @property
    def dimension(self) -> int:
        return int(self.fixed.shape[1])

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(finding.text for finding in self.findings)

    @serial_blas
    def __call__(self, points: ArrayLike) -> Floats:
        """Fixed points in the moving space."""
        return _like(points, self.warp(self._points(points)))

    @serial_blas
    def inverse(self, points: ArrayLike) -> Floats:
        """Moving points in the fixed space. One that cannot be found is NaN, with a warning."""
        found, converged = self.warp.inverse(self._points(points))
        if not converged.all():
            found[~converged] = np.nan
            warnings.warn(
                f"The inverse did not converge at {(~converged).sum()} of {len(found)} points, "
                "which are NaN: the warp folds or collapses there.",
                RuntimeWarning,
                stacklevel=2,
            )
        return _like(points, found)

    @serial_blas
    def jacobian(self, points: ArrayLike) -> Floats:
        """The derivative of each moving coordinate (row) by each fixed one (column), (M, D, D)."""
        return _like(points, self.warp.jacobian(self._points(points)))

    @serial_blas
    def std(self, points: ArrayLike) -> Floats:
        """The posterior's standard deviation along each axis, (M, D), click noise apart."""
        return _like(points, np.sqrt(self.posterior.predict(self._points(points))[1]))

    @serial_blas
    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        """The radius, (M,), about the mapped point that holds the matching landmark at `level`.

        It includes the noise of a click. It is a calibrated expectation, not a measured error.
        """
        clicks = self._clicks
        scores = (self.leave_one_out[clicks] / self.expected[clicks]) ** 2
        calibration = Calibration(
            scores[np.isfinite(scores) & can_learn(self.warp.gaussians.centres)],
            max(2, rank(self.moving)) if len(self.rows) > 3 else self.dimension,
        )
        variance = self.posterior.predict(self._points(points))[1].mean(axis=1)
        variance += np.median((self.noise[clicks] ** 2).mean(axis=1))
        return _like(points, calibration.factor(level) * np.sqrt(variance))

    @serial_blas
    def moved(self, fixed: ArrayLike, moving: ArrayLike) -> Mapping:
        """A quick refit after points have moved a little, with the kernel and the inliers held."""
        fixed, moving = as_pairs(fixed, moving)
        if fixed.shape != self.fixed.shape:
            raise ValueError(f"expected points of shape {self.fixed.shape}, not {fixed.shape}")
        rows, used = np.sort(self.rows), np.isin(np.arange(len(fixed)), self.rows)
        posterior = Posterior(self.prior, fixed[rows], moving[rows], self.noise[rows] ** 2)
        errors, spread = held_out(posterior, fixed, moving, self.noise**2, used)
        return replace(
            self,
            fixed=fixed,
            moving=moving,
            rows=rows,
            warp=posterior.warp(),
            leave_one_out=np.linalg.norm(errors, axis=1),
            expected=np.sqrt(spread.mean(axis=1)),
        )

    def to_json(self) -> str:
        return storage.dumps(self._fields())

    @classmethod
    def from_json(cls, text: str | bytes) -> Mapping:
        return cls(**storage.loads(text))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, which `load` turns into the same numbers."""
        with atomic(path) as scratch:
            scratch.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Mapping:
        try:
            return cls.from_json(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    @cached_property
    def posterior(self) -> Posterior:
        rows = self.rows
        return Posterior(self.prior, self.fixed[rows], self.moving[rows], self.noise[rows] ** 2)

    def __repr__(self) -> str:
        pairs = f"{self.inliers.sum()} of {len(self.inliers)} pairs"
        return f"<Mapping: {self.dimension}D, {self.kernel} kernel, {pairs}>"

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    @property
    def _clicks(self) -> Ints:
        """The inliers that stand for the next landmark: the user's own, if there are any."""
        own = self.rows[~self.automatic[self.rows]]
        return own if len(own) else self.rows

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _points(self, points: ArrayLike) -> Floats:
        return as_points(np.atleast_2d(points), dimension=self.dimension)


def _like(points: ArrayLike, values: Floats) -> Floats:
    """The values without their first axis, if they are those of a single point."""
    return values[0] if np.ndim(points) == 1 else values
