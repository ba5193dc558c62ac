"""The warp on one octave: a choice among those at hand, place by place, and a descent from it."""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter

from itk_transforms.images.constants import (
    BEYOND_CHANCE,
    CLOSE_CALL,
    ELASTIC,
    FAINT,
    FIRST_STRAIN,
    MOMENTUM,
    NEIGHBOURHOOD,
    REGULARISATION,
    SLIDING,
    STEPS,
)
from itk_transforms.images.dense.anchors import Anchors
from itk_transforms.images.dense.arrays import Array, matrix_times_vector
from itk_transforms.images.dense.contours import Contours
from itk_transforms.images.dense.folds import relaxed
from itk_transforms.images.dense.likelihood import Observations, Octave, Warp
from itk_transforms.images.dense.posterior import newton_step, strain
from itk_transforms.images.dense.separable import Separable, blur, spline_on
from itk_transforms.voxels.grid import extended_dimension

_LARGE = 2**21  # Voxels of an octave.


@dataclass(frozen=True, eq=False)
class OctaveResult:
    """What an octave hands to the next finer one. Both warps are less the first start.

    Attributes:
        chosen: The warp that it began with.
        change: The warp that it ended with.
        leads: By how much the chosen one has so far aligned better than each start, as logarithms.
        spread: The variance among the warps that it chose from, by their shares.
        held_out: What it observed before it had any say.
    """

    chosen: Warp
    change: Warp
    leads: Array
    spread: Array
    held_out: Observations

    @property
    def has_moved(self) -> bool:
        return not np.array_equal(self.chosen.values, self.change.values)


def search_octave(
    octave: Octave, coarser: OctaveResult | None, anchors: Anchors | None, contours: Contours | None
) -> Generator[None, None, OctaveResult]:
    """Choose among the warps at hand, and descend from there.

    The prior learns from what holds up. Where the finer edges have taken all bending back, as
    between two scans of one head, it is stiff. Where they bear it out, as between two people, it
    is loose.
    """
    chosen, leads, spread = yield from _fused(octave, coarser, contours)
    expected, steps = np.full_like(spread, FIRST_STRAIN), steps_on(octave, is_coarsest=not coarser)
    if coarser:
        expected = _pooling(octave)(strain(chosen, octave.steps)) + ELASTIC
    descent = _descended(octave, chosen, REGULARISATION / expected, steps, anchors, contours)
    warp, held_out = yield from descent
    before, after = (Warp(octave, each - octave.start) for each in (chosen, warp))
    return OctaveResult(before, after, leads, spread, held_out)


def steps_on(octave: Octave, is_coarsest: bool) -> int:
    """The Gauss-Newton steps of an octave. The coarsest inherits nothing: it needs more."""
    usual, few = STEPS
    if is_coarsest:
        return 2 * usual
    return usual if octave.size <= _LARGE else few


def _fused(
    octave: Octave, coarser: OctaveResult | None, contours: Contours | None
) -> Generator[None, None, tuple[Array, Array, Array]]:
    """At each place, whichever warp aligns the edges best, its leads, and the spread.

    The warps are the starts, and the coarser octave's before and after its descent. Any image can
    be bent to look more like any other, at the scale and by the measure where it is bent. Only a
    true correspondence also makes finer edges parallel. So this takes back a step that has followed
    a lesion, a shadow or an aperture, and keeps the rest.
    """
    warps = octave.starts()
    rows = slice(len(warps))
    if coarser:
        warps += [octave.inherited, octave.start + octave.refined(coarser.chosen)]
    smooth = _pooling(octave)
    scores = np.empty((len(warps), *octave.start.shape[1:]), np.float32)
    for row, warp in enumerate(warps):
        alignment = octave.alignment(warp)
        scores[row] = np.log(smooth(alignment) + FAINT * alignment.mean() + np.float32(1e-9))
        yield
    if coarser:
        # A start that has lost on the coarser octaves must first make that up, unless it has held
        # its own nearby: their windows straddle the border between organs that slide.
        leads = minimum_filter(coarser.leads, SLIDING, axes=range(1, coarser.leads.ndim))
        scores[rows] -= spline_on(coarser.change.octave.lattice, octave.lattice)(leads)
        if contours:  # Near a structure, the warp that has heeded it stands.
            scores[rows.stop] += smooth(contours.precision)
    behind = scores.max(axis=0) - scores
    shares = np.exp(-(behind / np.float32(CLOSE_CALL)).clip(max=20))
    shares = smooth(shares / shares.sum(axis=0))
    mean = np.asarray(sum(share * warp for share, warp in zip(shares, warps, strict=True)))
    squares = [((warp - mean) ** 2).sum(axis=0) for warp in warps]
    return mean, behind[rows], (shares * squares).sum(axis=0)


def _descended(
    octave: Octave,
    first: Array,
    regularisation: Array,
    steps: int,
    anchors: Anchors | None,
    contours: Contours | None,
) -> Generator[None, None, tuple[Array, Observations]]:
    """Move towards the posterior's mode, by Gauss-Newton steps with Nesterov's momentum.

    The prior prices the strain of the whole warp, and again that of what this octave adds.
    """
    warp = previous = first
    for step in range(steps):
        ahead, inverse = relaxed(warp + np.float32(MOMENTUM) * (warp - previous), octave.steps)
        comparison = octave.compared(ahead)
        seen = octave.observe(comparison)
        yield
        if not step:
            held_out = seen
            is_guided = anchors is not None or contours is not None
            lncc = seen.mean_squared_lncc
            if not is_guided and lncc <= BEYOND_CHANCE * octave.chance(comparison):
                return first, held_out
        seen = _through(inverse, seen)
        if anchors:
            anchors.add_to(seen, octave, ahead)
        if contours:
            contours.add_to(seen, ahead)
        change = newton_step(seen, regularisation, [ahead, ahead - first], octave.steps)
        previous, warp = warp, ahead + change
        yield
    return warp, held_out


def _pooling(octave: Octave) -> Separable:
    return blur(octave.start.shape[1:], NEIGHBOURHOOD[extended_dimension(octave.lattice)])


def _through(inverse: Array, seen: Observations) -> Observations:
    """Observations of a step e in the fixed space, as those of the change J e that it makes."""
    half = np.einsum("ij...,jk...->ik...", inverse, seen.precision)
    precision = np.einsum("ik...,jk...->ij...", half, inverse)
    return replace(seen, precision=precision, force=matrix_times_vector(inverse, seen.force))
