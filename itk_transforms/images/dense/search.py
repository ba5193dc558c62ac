"""The warp on one level, and the choice of its stiffness by detail that the level has not seen."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array, times
from itk_transforms.images.dense.folds import relaxed
from itk_transforms.images.dense.likelihood import Agreement, Level, Observations
from itk_transforms.images.dense.posterior import newton_step, strain
from itk_transforms.images.dense.separable import blur
from itk_transforms.voxels.grid import wide

STIFFNESSES = (0.5, 0.16, 0.045)  # From hardly leaving the start, to following every gyrus.
STEPS = 4  # Of Gauss-Newton, at each stiffness.
_SMOOTHNESS = STIFFNESSES[-1]
# The agreement that each stiffness must reach. Images that share less, such as serial sections with
# their own nuclei, would be bent to match what they do not share; most easily in 2D.
_LEAST_AGREEMENT = {2: (0, 0.3, 0.5), 3: (0, 0.2, 0.3)}
_UNEXPLAINED = 0.2  # The least share of the images' variance that the stiffnesses allow for.
_SETTLED = 3.0  # Nodes: the blur that leaves of a change what the coarser levels have settled.
_MOMENTUM = 0.5
_BEYOND_CHANCE = 1.5  # Images that agree less than so many times chance have told nothing.
_PRICE = 1.9  # Times chance and the root of the strain: more than bending unrelated images gains.
_PARSIMONY = 0.06  # The share of the score that the loosest prior must gain besides.
_LEAST_CHANCE = 1e-4  # Blank images agree by less, in their rounding errors.
_TIE = 0.003  # Of the score. A loss this small does not end the search.


@dataclass(frozen=True, eq=False)
class Proposal:
    """A warp as one level hands it to the next finer one.

    Attributes:
        change: From the start, on the finer level's lattice.
        choice: The place in `STIFFNESSES` of the coarser level's choice; None if it added nothing.
        held_out: How well the finer level agrees, before it has had any say.
        chance: The mean agreement that unrelated images would have there.
    """

    change: Array
    choice: int | None
    held_out: Agreement
    chance: float

    @classmethod
    def of(cls, level: Level, change: Array) -> Proposal:
        held_out, chance = level.agreement_and_chance(level.start + change)
        return cls(change, None, held_out, max(float(chance.local.mean()), _LEAST_CHANCE))

    @property
    def beats_chance(self) -> bool:
        return float(self.held_out.local.mean()) > _BEYOND_CHANCE * self.chance


def descend(
    level: Level, change: Array, priors: Sequence[tuple[float, Array]], anchors: Anchors | None
) -> Generator[None, None, Array]:
    """Move towards the posterior's mode, by Gauss-Newton steps with Nesterov's momentum.

    Each prior is a stiffness and its mean, a warp.
    """
    previous = change
    for _ in range(STEPS):
        ahead = level.start + change + np.float32(_MOMENTUM) * (change - previous)
        warp, inverse = relaxed(ahead, level.steps)
        seen = _through(inverse, level.observe(warp))
        if anchors:
            anchors.add_to(seen, level, warp)
        yield
        step = newton_step(seen, [(weight, warp - mean) for weight, mean in priors], level.steps)
        previous, change = change, warp + step - level.start
        yield
    return change


def validated(
    level: Level, finer: Level, coarser: Proposal, anchors: Anchors | None
) -> Generator[None, None, Proposal]:
    """Loosen the prior for as long as the next finer level agrees better.

    Any image can be bent to look more like any other at the scale where it is bent. Only a true
    correspondence also brings the finer detail into line.
    """

    def score(change: Array, proposal: Proposal) -> float:
        """Squaring again makes one close match count for more than several loose ones."""
        held_out, loosest = proposal.held_out, proposal.choice == len(STIFFNESSES) - 1
        strains = [strain(field, level.steps) for field in (change, level.start + change)]
        bending = np.sqrt(np.minimum(*strains).mean())
        chance_gain = proposal.chance * (1 - held_out.overall) ** 2 * bending
        gain = np.mean(held_out.local**2) * (1 - _PARSIMONY * loosest)
        return float(gain - _PRICE * chance_gain)

    change, least = coarser.change, _LEAST_AGREEMENT[int(wide(level.lattice).sum())]
    best = Proposal.of(finer, finer.refined(level, change))
    highest, last = score(change, best), -np.inf
    yield
    for choice in range(max(0, (coarser.choice or 0) - 1), len(STIFFNESSES)):
        change = yield from descend(level, change, _priors(choice, level.start), anchors)
        refined = finer.refined(level, change)
        proposal = Proposal(refined, choice, finer.agreement(finer.start + refined), best.chance)
        present = score(change, proposal)
        if not proposal.beats_chance or present < min(highest, max(highest - _TIE, last)):
            break
        if present > highest and proposal.held_out.overall >= least[choice]:
            best, highest = proposal, present
        last = present
    return best


def polished(
    finest: Level, proposal: Proposal, anchors: Anchors | None
) -> Generator[None, None, Array]:
    """The change on the finest level. No finer one can judge it, so it keeps the last choice.

    Images that are nearly the same have less noise, and their start is only rough. So the prior
    weighs less, and its mean moves from the start to what the coarser levels found.
    """
    change, noise = proposal.change, min(1, (1 - proposal.held_out.overall) / _UNEXPLAINED)
    mean = finest.start + np.float32(1 - noise) * blur(change.shape[1:], _SETTLED)(change)
    return descend(finest, change, _priors(proposal.choice or 0, mean, noise), anchors)


def _priors(choice: int, mean: Array, scale: float = 1) -> list[tuple[float, Array]]:
    """One prior smooths the whole warp. The rest of the stiffness holds it to `mean`."""
    rest = STIFFNESSES[choice] - _SMOOTHNESS
    flat = np.zeros((), np.float32)
    return [(scale * _SMOOTHNESS, flat), (scale * rest, mean)][: 1 + (rest > 0)]


def _through(inverse: Array, seen: Observations) -> Observations:
    """Observations of a step e in the fixed space, as those of the change J e that it makes."""
    half = np.einsum("ij...,jk...->ik...", inverse, seen.precision)
    precision = np.einsum("ik...,jk...->ij...", half, inverse)
    return Observations(precision, times(inverse, seen.force))
