"""Holding still what an earlier result was sure of, while a click corrects another place.

The earlier result rests on its own pairs. A click overrules those around it. If the correction
would drag the others beyond their 95% radii, they are held: they join the regression as
observations of no displacement.
"""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, rms_radius
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.posterior import Posterior, Prior

# Between a click and a held point the correction must fall steeply, which a smooth kernel does
# only by overshooting on the other side. So narrow scales get more weight, as in Matern 3/4.
_WIDTHS = np.array([1 / 8, 1 / 4, 1 / 2, 1])
_WEIGHTS = _WIDTHS**1.5
_HELD_NOISE = 1e-5  # The variance of a held point, relative to the correction's.
# Points are held if the squares of their drags, in 95% radii, sum to more than this: for example,
# if one is dragged by three radii.
_MOST_DRAG = 9.0
_STILL = 0.25  # Once points are held, more join them until none moves by so many radii.
_ROUNDS = 12
_HELD_PER_ROUND = 32
_EXTENT = 2.0  # A set of clicks speaks for the region within so many RMS radii of its centre.


@dataclass(frozen=True, eq=False)
class EarlierPairs:
    """An earlier result's accepted pairs.

    Attributes:
        points, radii: Where it maps them, and its 95% radius there.
        radii_at_clicks: Its radius at each of the clicks that correct it.
    """

    points: Floats
    radii: Floats
    radii_at_clicks: Floats

    def lies_among(self, clicks: Floats) -> bool:
        """Whether the clicks are spread over most of these points, and so can overrule them all."""
        distances = np.linalg.norm(self.points - clicks.mean(axis=0), axis=1)
        return bool(np.median(distances) < _EXTENT * rms_radius(clicks))


def in_the_way(points: Floats, start: Floats, end: Floats) -> Bools:
    """Which points must give way if space is not to fold when `start` moves to `end`.

    They are nearer to the path than the path is long.
    """
    path = end - start
    length = float(np.linalg.norm(path))
    along = np.clip((points - start) @ path / (length**2 or 1), 0, 1)
    near: Bools = np.linalg.norm(points - start - np.outer(along, path), axis=1) < length
    return near


def points_to_hold(free: Posterior, earlier: EarlierPairs) -> tuple[Prior, Floats]:
    """The points that a local correction must not drag along, and a prior that can spare them."""
    standing = ~_overruled(free, earlier)
    points = earlier.points[standing]
    radii = np.maximum(earlier.radii[standing], np.sqrt(_held_variance(free.prior)))

    def drags(posterior: Posterior) -> Floats:
        """How far each point is moved, in its own radii."""
        return np.asarray(np.linalg.norm(posterior.mean().map(points) - points, axis=1) / radii)

    held = np.zeros(len(points), bool)
    drag = drags(free) if len(points) else np.zeros(0)
    if (drag[drag > 1] ** 2).sum() <= _MOST_DRAG:
        return free.prior, points[held]
    clicks = _rougher(free.prior).given(free.fixed, free.moving, free.variances)
    for _ in range(_ROUNDS):
        if not len(dragged := np.flatnonzero((drag > _STILL) & ~held)):
            break
        worst_first = dragged[np.argsort(-drag[dragged], kind="stable")]
        held[worst_first[:: len(dragged) // _HELD_PER_ROUND + 1]] = True
        drag = drags(with_held_points(clicks, points[held]))
    return clicks.prior, points[held]


def with_held_points(posterior: Posterior, held: Floats) -> Posterior:
    """The same posterior, given also that these points stay where they are."""
    if not len(held):
        return posterior
    still = given_held_points(posterior.prior, held)
    return posterior.prior.given(
        np.r_[posterior.fixed, held],
        np.r_[posterior.moving, held],
        np.r_[posterior.variances, still.variances],
    )


def given_held_points(prior: Prior, held: Floats) -> Posterior:
    """The prior, given only that these points stay where they are."""
    return prior.given(held, held, np.full(held.shape, _held_variance(prior)))


def _held_variance(prior: Prior) -> float:
    return _HELD_NOISE * float(prior.kernels[0].variances.sum())


def _overruled(free: Posterior, earlier: EarlierPairs) -> Bools:
    """Which of the earlier pairs the clicks overrule.

    The largest click overrules pairs within the kernel's width, if they are as uncertain as the
    clicked place was. That distance shrinks in proportion to a click's length, and to a pair's
    variance over that at the click.
    """
    lengths = np.linalg.norm(free.moving - free.fixed, axis=1)
    reaches = free.prior.kernels[0].widths.max() * lengths / (lengths.max() or 1)
    overruled = np.zeros(len(earlier.points), bool)
    for start, end, reach, own_radius in zip(
        free.fixed, free.moving, reaches, earlier.radii_at_clicks, strict=True
    ):
        distances = np.linalg.norm(earlier.points - start, axis=1)
        doubted = distances * own_radius**2 <= reach * earlier.radii**2
        overruled |= doubted | in_the_way(earlier.points, start, end)
    return overruled


def _rougher(prior: Prior) -> Prior:
    kernel = prior.kernels[0]
    variances = kernel.variances.sum() * _WEIGHTS / _WEIGHTS.sum()
    rough = Kernel.local(np.outer(_WIDTHS, kernel.widths[-1]), variances, kernel.noise_variance)
    return replace(prior, kernels=(rough,))
