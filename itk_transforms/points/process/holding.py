"""Holding still what an earlier result was sure of, while a click corrects another place.

The earlier result's own pairs are its evidence. Those around a click are shown to be wrong, and
give way. Where the correction would drag the others beyond their 95% radii, they become
observations of no displacement.
"""

from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, radius
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.posterior import Posterior, Prior

# Between a click and a held point the correction must fall steeply, which a smooth kernel does
# only by overshooting on the other side. So narrow scales get more weight, as in Matern 3/4.
_WIDTHS = np.array([1 / 8, 1 / 4, 1 / 2, 1])
_WEIGHTS = _WIDTHS**1.5
_HELD_NOISE = 1e-5  # The variance of a held point, relative to the correction's.
# The sum of squared drags, in radii, that is too much: one pair by three radii, or nine by one.
_OBJECTION = 9.0
_STILL = 0.25  # Radii: once points are held, more join them until none moves by more.
_ROUNDS = 12
_HELD_PER_ROUND = 32
_EXTENT = 2.0  # RMS radii from their centre: the region that a set of clicks speaks for.


@dataclass(frozen=True, eq=False)
class Evidence:
    """An earlier result's accepted pairs.

    Attributes:
        points, radii: Where it maps them, and its 95% radius there.
        radii_at_clicks: Its radius at each of the clicks that correct it.
    """

    points: Floats
    radii: Floats
    radii_at_clicks: Floats

    def lies_among(self, clicks: Floats) -> bool:
        """Whether the clicks are spread over most of the evidence, and so can overrule it all."""
        distances = np.linalg.norm(self.points - clicks.mean(axis=0), axis=1)
        return bool(np.median(distances) < _EXTENT * radius(clicks))


def in_the_way(points: Floats, start: Floats, end: Floats) -> Bools:
    """Which points must give way if space is not to fold when `start` moves to `end`.

    They are nearer to the path than the path is long.
    """
    path = end - start
    length = float(np.linalg.norm(path))
    along = np.clip((points - start) @ path / (length**2 or 1), 0, 1)
    near: Bools = np.linalg.norm(points - start - np.outer(along, path), axis=1) < length
    return near


def points_to_hold(free: Posterior, evidence: Evidence) -> tuple[Prior, Floats]:
    """The points that a local correction must not drag along, and a prior that can spare them."""
    standing = ~_gives_way(free, evidence)
    points = evidence.points[standing]
    radii = np.maximum(evidence.radii[standing], np.sqrt(_held_variance(free.prior)))

    def drags(posterior: Posterior) -> Floats:
        """How far each point is moved, in its own radii."""
        return np.asarray(np.linalg.norm(posterior.mean().map(points) - points, axis=1) / radii)

    held = np.zeros(len(points), bool)
    drag = drags(free) if len(points) else np.zeros(0)
    if (drag[drag > 1] ** 2).sum() <= _OBJECTION:
        return free.prior, points[held]
    clicks = _rougher(free.prior).given(free.fixed, free.moving, free.variances)
    for _ in range(_ROUNDS):
        if not len(dragged := np.flatnonzero((drag > _STILL) & ~held)):
            break
        worst_first = dragged[np.argsort(-drag[dragged], kind="stable")]
        held[worst_first[:: len(dragged) // _HELD_PER_ROUND + 1]] = True
        drag = drags(holding(clicks, points[held]))
    return clicks.prior, points[held]


def holding(posterior: Posterior, held: Floats) -> Posterior:
    """The same posterior, given also that these points stay where they are."""
    if not len(held):
        return posterior
    still = held_alone(posterior.prior, held)
    return posterior.prior.given(
        np.r_[posterior.fixed, held],
        np.r_[posterior.moving, held],
        np.r_[posterior.variances, still.variances],
    )


def held_alone(prior: Prior, held: Floats) -> Posterior:
    """The prior, given only that these points stay where they are."""
    return prior.given(held, held, np.full(held.shape, _held_variance(prior)))


def _held_variance(prior: Prior) -> float:
    return _HELD_NOISE * float(prior.kernels[0].variances.sum())


def _gives_way(free: Posterior, evidence: Evidence) -> Bools:
    """The evidence that the clicks overrule.

    The largest correction casts doubt as far as the kernel is wide, on evidence that is as unsure
    as the clicked place was. That distance shrinks with the correction and with the variance.
    """
    lengths = np.linalg.norm(free.moving - free.fixed, axis=1)
    reaches = free.prior.kernels[0].widths.max() * lengths / (lengths.max() or 1)
    overruled = np.zeros(len(evidence.points), bool)
    for start, end, reach, own_radius in zip(
        free.fixed, free.moving, reaches, evidence.radii_at_clicks, strict=True
    ):
        distances = np.linalg.norm(evidence.points - start, axis=1)
        doubted = distances * own_radius**2 <= reach * evidence.radii**2
        overruled |= doubted | in_the_way(evidence.points, start, end)
    return overruled


def _rougher(prior: Prior) -> Prior:
    kernel = prior.kernels[0]
    variances = kernel.variances.sum() * _WEIGHTS / _WEIGHTS.sum()
    rough = Kernel.local(np.outer(_WIDTHS, kernel.widths[-1]), variances, kernel.noise_variance)
    return replace(prior, kernels=(rough,))
