"""The result of a fit: a transform, and what explains it."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, Ints, as_pairs, frozen, rank
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas
from itk_transforms.points.options import KernelName, Options, Outliers
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.calibration import POOLING, HeldOutErrors, squared_radius
from itk_transforms.points.process.holding import given_held_points, with_held_points
from itk_transforms.points.process.linear_model import LinearPosterior, LinearPrior
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.process.posterior import Posterior, Prior, held_out_errors
from itk_transforms.points.threads import serial_blas
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import (
    Transform,
    TransformLike,
    checked_points,
    shaped_like,
)
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.estimate import Estimate

_SECTION = Affine(np.eye(4)[:, [0, 1, 3]])  # It lays a picture in the plane z = 0.


@dataclass(frozen=True, eq=False)
class Verdicts:
    """What a fit found out about each pair.

    Attributes:
        inliers: The pairs that the mapping uses. The others were rejected.
        leave_one_out: Each pair's distance from the fit without it.
        expected: The standard deviation, per axis, that the model expects of that distance.
        swaps: Rows (i, j) whose moving points seem to be exchanged.
    """

    inliers: Bools
    leave_one_out: Floats
    expected: Floats
    swaps: tuple[tuple[int, int], ...] = ()

    def __post_init__(self) -> None:
        for array in self.inliers, self.leave_one_out, self.expected:
            frozen(array)


@dataclass(frozen=True, eq=False, repr=False)
class Mapping(Estimate):
    """A transform from fixed to moving physical space, with its uncertainty. Made by `fit`.

    The fields of `pairs` and `verdicts` can be read from the mapping too, as `mapping.inliers`.
    They are in the order in which the pairs were given.

    Attributes:
        initial: The transform that the pairs correct, if there is one.
        steps: What follows it: the posterior mean or, where that folds, smaller steps.
        pairs, verdicts: The pairs, with the noise that each was given, and what became of them.
        prior, rows: The process, and the pairs that it is conditioned on. Without a prior, the
            pairs are only the matches that led to `initial`.
        findings: What the user should know about this fit. `notes` are their sentences.
        images: The grids of the "fixed" and the "moving" image, where they are known.
        spaces: By side, what the coordinates are if they are not physical, because landmarks in
            pixels or micrometres were fitted without their image: "index", "microns" and so on.
        pooling: How many pairs' worth of weight the overall size of the errors has against the
            nearest pairs' own, in `uncertainty`. None leaves the nearest ones no say.
        shared_variance: The squared scale, per axis, of the error that neighbouring automatic pairs
            share. Their leave-one-out cannot see it, so `uncertainty` adds it. The user's pairs
            do see it, and take over as they grow in number.
        held: The places, after `initial`, that it was sure of and that a correction holds still.
        guides: The structures that guided it or `initial`. Their overlap measures no accuracy.
    """

    initial: Transform | None
    steps: tuple[Transform, ...]
    pairs: Pairs
    verdicts: Verdicts
    prior: Prior | LinearPrior | None
    rows: Ints
    options: Options
    findings: tuple[Finding, ...] = ()
    images: dict[str, Canvas] = field(default_factory=dict)
    spaces: dict[str, str] = field(default_factory=dict)
    pooling: float | None = POOLING
    shared_variance: float = 0.0
    held: Floats = field(default_factory=lambda: np.zeros(0))
    guides: tuple[str, ...] = ()

    @cached_property
    def parts(self) -> tuple[Transform, ...]:
        start = _start(self.pairs, self.initial)
        return (chain(start, *self.steps) if start else chain(*self.steps)).parts

    @serial_blas
    def std(self, points: ArrayLike) -> Floats:
        """The posterior's standard deviation along each axis, (M, D), click noise apart."""
        if self.prior is None:
            return self._estimate.std(points)
        variances, remaining = self._variances(checked_points(points, self.dimension))
        if remaining is not None:
            initial_variances = np.atleast_2d(self._estimate.std(points)) ** 2
            variances += remaining[:, None] * (initial_variances - variances)
        return shaped_like(points, np.sqrt(variances))

    @serial_blas
    def uncertainty(self, points: ArrayLike, level: float = 0.95) -> Floats:
        """The radius, (M,), about the mapped point that holds the matching landmark at `level`.

        It includes the noise of a click. It is a calibrated expectation, not a measured error.
        """
        if self.prior is None:
            return self._estimate.uncertainty(points, level)
        places = checked_points(points, self.dimension)
        # The errors of the clicks, or else of the matches, predict that of the next landmark.
        examples = self.clicks if len(self.clicks) else self.rows
        scores = (self.leave_one_out[examples] / self.verdicts.expected[examples]) ** 2
        usable = np.isfinite(scores) & can_learn(self.posterior.fixed)
        # Landmarks that all lie in one plane of a volume err within that plane.
        axes = max(2, rank(self.moving)) if len(self.rows) > 3 else self.moving_dimension
        errors = HeldOutErrors(self.fixed[examples[usable]], scores[usable], axes)
        variances, remaining = self._variances(places)
        variance = variances.mean(axis=1) * errors.local_scale(places, self.pooling)
        variance += np.median((self.noise[examples] ** 2).mean(axis=1))
        squares = errors.factor(level) ** 2 * variance
        squares += squared_radius(self.shared_variance / (1 + len(self.clicks)), axes, level)
        if remaining is not None:
            squares += remaining * (self._estimate.uncertainty(places, level) ** 2 - squares)
        return shaped_like(points, np.sqrt(squares))

    @serial_blas
    def moved(self, fixed: ArrayLike, moving: ArrayLike) -> Mapping:
        """A draft after points have moved a little: the mean, with the kernel and inliers held."""
        fixed, moving = as_pairs(fixed, moving, section=True)
        if fixed.shape != self.fixed.shape:
            raise ValueError(f"expected the fit's points, {self.fixed.shape}, not {fixed.shape}")
        pairs = replace(self.pairs, fixed=fixed, moving=moving)
        draft = replace(self, pairs=pairs, rows=np.sort(self.rows))
        used = np.isin(np.arange(len(fixed)), self.rows)
        there = after_initial(pairs, self.initial).fixed
        errors, spread = held_out_errors(draft.posterior, there, moving, self.noise**2, used)
        distances, expected = np.linalg.norm(errors, axis=1), np.sqrt(spread.mean(axis=1))
        verdicts = replace(self.verdicts, leave_one_out=distances, expected=expected)
        return replace(draft, steps=(draft._posterior_with_held.mean(),), verdicts=verdicts)

    @cached_property
    def posterior(self) -> Posterior | LinearPosterior:
        """The prior, given the pairs that are used. Its points are those after `initial`."""
        if self.prior is None:
            raise ValueError("this mapping comes from the images alone, not from pairs")
        used = after_initial(self.pairs[self.rows], self.initial)
        return self.prior.given(used.fixed, used.moving, self.noise[self.rows] ** 2)

    def before_steps(self, points: Floats) -> Floats:
        """Fixed points after `initial`, as `posterior` takes them."""
        start = _start(self.pairs, self.initial)
        return start.map(points) if start else points

    @property
    def fixed(self) -> Floats:
        """The fixed points, (N, D)."""
        return self.pairs.fixed

    @property
    def moving(self) -> Floats:
        """The moving points, (N, D)."""
        return self.pairs.moving

    @property
    def labels(self) -> tuple[str, ...]:
        """Each pair's name."""
        return self.pairs.labels

    @property
    def trusted(self) -> Bools:
        """Whether each pair is exempt from rejection."""
        return self.pairs.trusted

    @property
    def automatic(self) -> Bools:
        """Whether a program found each pair."""
        return self.pairs.automatic

    @property
    def noise(self) -> Floats:
        """The standard deviation of each moving coordinate, (N, D), given or learned."""
        assert self.pairs.noise is not None
        return self.pairs.noise

    @property
    def inliers(self) -> Bools:
        """Whether each pair is used. The others were rejected."""
        return self.verdicts.inliers

    @property
    def clicks(self) -> Ints:
        """The rows of the user's own pairs among those that are used."""
        return self.rows[~self.automatic[self.rows]]

    @property
    def given_clicks(self) -> Pairs:
        """The user's own pairs as they were given: rejected ones too, and with no learned noise."""
        own = self.pairs[~self.automatic]
        return own if self.options.noise_given else replace(own, noise=None)

    @property
    def leave_one_out(self) -> Floats:
        """Each pair's distance, in the moving space, from the fit without it."""
        return self.verdicts.leave_one_out

    @property
    def swaps(self) -> tuple[tuple[int, int], ...]:
        """Rows (i, j) whose moving points seem to be exchanged."""
        return self.verdicts.swaps

    @property
    def kernel(self) -> KernelName:
        """The kernel that was used: "multiscale" or "ard"."""
        return self.options.kernel

    @property
    def outliers(self) -> Outliers:
        """The `outliers` option of the fit."""
        return self.options.outliers

    @property
    def notes(self) -> tuple[str, ...]:
        """The sentences of `findings`."""
        return tuple(finding.text for finding in self.findings)

    @property
    def matrix(self) -> Floats:
        """The homogeneous matrix of a rigid, similarity or affine mapping."""
        if not isinstance(whole := chain(self), Affine):
            raise AttributeError("a deformable mapping has no matrix")
        return whole.matrix

    def __matmul__(self, first: TransformLike) -> Transform:
        if isinstance(first, Mapping):
            leaves, enters = first._space("moving"), self._space("fixed")
            if leaves and enters and leaves != enters:
                raise ValueError(
                    f"the mappings have different units: one ends in {leaves}, and the next starts "
                    f"in {enters}. Give them as a list, which converts by the image between them"
                )
        return super().__matmul__(first)

    def _space(self, side: str) -> str | None:
        """What a side's coordinates are, if that is known."""
        return self.spaces.get(side, "lps" if side in self.images else None)

    def __repr__(self) -> str:
        pairs = f"{self.inliers.sum()} of {len(self.inliers)} pairs"
        return f"<Mapping: {self.dimension}D, {self.options.model}, {pairs}>"

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # `replace` runs `__post_init__`, which makes the unpickled arrays read-only again.
        vars(self).update(state, pairs=replace(state["pairs"]), verdicts=replace(state["verdicts"]))

    @property
    def _estimate(self) -> Estimate:
        assert isinstance(self.initial, Estimate)
        return self.initial

    @cached_property
    def _posterior_with_held(self) -> Posterior | LinearPosterior:
        posterior = self.posterior
        return (
            with_held_points(posterior, self.held)
            if isinstance(posterior, Posterior)
            else posterior
        )

    def _variances(self, points: Floats) -> tuple[Floats, Floats | None]:
        """The posterior's variances, and the share of `initial`'s variance that remains.

        The share is None unless this is a local correction of an `Estimate`. It falls from 1, far
        from the clicks, to nearly 0 at a click.
        """
        there, prior = self.before_steps(points), self.prior
        variances = self._posterior_with_held.predict(there)[1]
        if isinstance(self.initial, Estimate) and isinstance(prior, Prior) and prior.is_local:
            without_clicks = prior.kernels[0].diagonal(there)
            if len(self.held):
                without_clicks = given_held_points(prior, self.held).predict(there)[1].mean(axis=1)
            return variances, variances.mean(axis=1) / without_clicks
        return variances, None


def require_fit(given: object) -> None:
    if not isinstance(given, Mapping):
        raise ValueError(f"expected a Mapping, from fit or register, not {type(given).__name__}")


def after_initial(pairs: Pairs, initial: Transform | None) -> Pairs:
    """The pairs with their fixed points where the initial transform puts them."""
    start = _start(pairs, initial)
    if start is None:
        return pairs
    spaces = pairs.fixed.shape[1], pairs.moving.shape[1]
    if (start.dimension, start.moving_dimension) != spaces:
        raise ValueError(
            f"the initial transform maps {start.dimension}D to {start.moving_dimension}D, but the "
            f"pairs map {spaces[0]}D to {spaces[1]}D"
        )
    if not np.isfinite(there := start(pairs.fixed)).all():
        raise ValueError("the initial transform is not defined at every fixed point")
    return replace(pairs, fixed=there)


def _start(pairs: Pairs, initial: Transform | None) -> Transform | None:
    """What comes before the steps: `initial`, or else the placing of a section in its volume."""
    if initial:
        return initial
    return _SECTION if pairs.fixed.shape != pairs.moving.shape else None
