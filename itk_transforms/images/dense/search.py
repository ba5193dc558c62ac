"""The warp on one level, and the choice of its stiffness by detail that the level has not seen."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array, times
from itk_transforms.images.dense.folds import relaxed
from itk_transforms.images.dense.likelihood import Comparison, Level, Observations
from itk_transforms.images.dense.posterior import newton_step, strain

STIFFNESSES = (0.5, 0.17, 0.06, 0.02)  # From hardly leaving the start, to following every gyrus.
STEPS = 4  # Of Gauss-Newton, at each stiffness.
_SMOOTHNESS = 0.06  # So much of a stiffness smooths the whole warp. The rest holds it to the start.
_MOMENTUM = 0.5
BEYOND_CHANCE = 1.5  # Images that agree less than so many times chance have told nothing.
_PRICE = 5  # Bending unrelated images gains up to so many times chance, per unit of mean strain.
_TIE = 0.003  # Of agreement. A loss this small does not end the search.


@dataclass(frozen=True, eq=False)
class Estimate:
    """The change from the start on a level's lattice, and the stiffness that gave it, by its place
    in `STIFFNESSES`: None if the level could add nothing.
    """

    change: Array
    choice: int | None


def descend(
    level: Level, change: Array, stiffness: float, anchors: Anchors | None
) -> Generator[None, None, Array]:
    """Move towards the posterior's mode, by Gauss-Newton steps with Nesterov's momentum."""
    previous, smoothness = change, min(stiffness, _SMOOTHNESS)
    for _ in range(STEPS):
        ahead = level.start + change + np.float32(_MOMENTUM) * (change - previous)
        warp, inverse = relaxed(ahead, level.steps)
        seen = _through(inverse, level.observe(warp))
        if anchors:
            anchors.add_to(seen, level, warp)
        yield
        priors = [(smoothness, warp), (stiffness - smoothness, warp - level.start)]
        step = newton_step(seen, [prior for prior in priors if prior[0] > 0], level.steps)
        previous, change = change, warp + step - level.start
        yield
    return change


def validated(
    level: Level, finer: Level, coarser: Estimate, anchors: Anchors | None
) -> Generator[None, None, Estimate]:
    """Loosen the prior for as long as the next finer level agrees better.

    Any image can be bent to look more like any other at the scale where it is bent. Only a true
    correspondence also brings the finer detail into line.
    """

    def compared(change: Array) -> Comparison:
        return finer.compare(finer.start + finer.refined(level, change))

    def score(change: Array, comparison: Comparison) -> float:
        strains = [strain(field, level.steps) for field in (change, level.start + change)]
        return comparison.agreement() - _PRICE * chance * float(np.minimum(*strains).mean())

    best, change = Estimate(coarser.change, None), coarser.change
    chance = finer.chance(before := compared(change))
    highest, last = score(change, before), -np.inf
    for choice in range(max(0, (coarser.choice or 0) - 1), len(STIFFNESSES)):
        change = yield from descend(level, change, STIFFNESSES[choice], anchors)
        present = score(change, compared(change))
        if present > highest:
            best, highest = Estimate(change, choice), present
        elif present < max(highest - _TIE, last):
            break
        last = present
    return best if highest > BEYOND_CHANCE * chance else Estimate(coarser.change, None)


def _through(inverse: Array, seen: Observations) -> Observations:
    """Observations of a step e in the fixed space, as those of the change J e that it makes."""
    half = np.einsum("ij...,jk...->ik...", inverse, seen.precision)
    precision = np.einsum("ik...,jk...->ij...", half, inverse)
    return Observations(precision, times(inverse, seen.force))
