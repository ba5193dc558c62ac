"""Solving function(point) = target for many targets at once."""

from collections.abc import Callable

import numpy as np

from itk_transforms.points.arrays import Bools, Floats

_MOST_STEPS = 60
_JUMPS = (0.05, 0.1, 0.2, 0.4)  # How far each restart jumps, as a share of the transform's size.
_NEAR_ENOUGH = 10  # A point has reached its target within this many times the goal.


def invert(
    function: Callable[[Floats], Floats],
    targets: Floats,
    start: Floats,
    slope: Floats,
    goal: float,
    size: float,
) -> tuple[Floats, Bools]:
    """The point that maps nearest to each target, and whether it reaches the target.

    A fold or a sharp bend stalls the search, so it starts again beside it, ever farther away.
    """
    points, missed = _broyden(function, targets, start, slope, goal)
    rng = np.random.default_rng(0)
    for share in _JUMPS:
        if not len(rows := np.flatnonzero(missed > goal)):
            break
        jump = rng.normal(0, share * size, targets.shape[1])
        again, left = _broyden(function, targets[rows], points[rows] + jump, slope, goal)
        better = left < missed[rows]
        points[rows[better]], missed[rows[better]] = again[better], left[better]
    return points, missed <= _NEAR_ENOUGH * goal


def differences(function: Callable[[Floats], Floats], points: Floats, step: float) -> Floats:
    """The Jacobians, (M, D, D), by forward differences."""
    here = function(points)
    beside = [function(points + offset) for offset in step * np.eye(points.shape[1])]
    return (np.stack(beside, axis=-1) - here[..., None]) / step


def _broyden(
    function: Callable[[Floats], Floats], targets: Floats, start: Floats, slope: Floats, goal: float
) -> tuple[Floats, Floats]:
    """The best point found for each target, and the distance by which it misses.

    This is the method of Broyden (1965), from the Jacobian `slope`. Where a step fails, the
    Jacobian is measured afresh and the step is shortened, which makes it a damped Newton's method.
    """
    dimension = targets.shape[1]
    best, errors = start.copy(), function(start) - targets
    missed = np.linalg.norm(errors, axis=1)
    rows = np.flatnonzero(missed > goal)
    points, errors, damping = best[rows], errors[rows], np.ones(len(rows))
    inverse = np.tile(np.linalg.pinv(slope), (len(rows), 1, 1))
    for _ in range(_MOST_STEPS):
        if not len(rows):
            break
        step = -damping[:, None] * np.einsum("nij,nj->ni", inverse, errors)
        reached = function(points + step) - targets[rows]
        distance = np.sqrt(np.einsum("ni,ni->n", reached, reached))
        good = distance < missed[rows]

        # The rank-one update of the inverse Jacobian, by the Sherman-Morrison formula.
        expected = np.einsum("nij,nj->ni", inverse, reached - errors)
        overlap = np.einsum("ni,ni->n", step, expected)
        correction = (step - expected) / np.where(good & (overlap > 0), overlap, np.inf)[:, None]
        inverse += correction[:, :, None] * np.einsum("ni,nij->nj", step, inverse)[:, None]

        points = np.where(good[:, None], points + step, points)
        errors = np.where(good[:, None], reached, errors)
        best[rows], missed[rows] = points, np.minimum(distance, missed[rows])
        damping = np.where(good, np.minimum(1, 2 * damping), damping / 3)
        if not good.all():
            h = 1e-4 * np.linalg.norm(step[~good], axis=1)[:, None, None] + 1e-300
            beside = points[~good, None] + h * np.eye(dimension)
            values = function(beside.reshape(-1, dimension)).reshape(beside.shape)
            jacobian = (values - (errors + targets[rows])[~good, None]) / h
            inverse[~good] = np.linalg.pinv(jacobian.mT)
        left = (missed[rows] > goal) & (damping > 1e-3)
        rows, points, errors = rows[left], points[left], errors[left]
        damping, inverse = damping[left], inverse[left]
    return best, missed
