"""From each cell's own likelihoods to a warp, in which the cells that are sure carry the others.

A picture has few enough cells for a Gaussian process, which learns how smooth the warp is and
rejects the cells that went wrong. A volume has too many, and takes mean-field steps, as in
Heinrich, Papież, Schnabel and Handels (2014).
"""

from __future__ import annotations

import numpy as np

from itk_transforms.images.constants import FAINT, FALSE_MATCHES, MEMORY, PRECISION, SMOOTHING
from itk_transforms.images.dense.arrays import Array, interpolate
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.matching.volume import CostVolume
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.robust.matches import FEWEST_MATCHES

_MATCHES = 250  # The most that are fitted, since a Gaussian process takes cubic time.
_STEPS = 6  # Of the mean field.


def some_of(cells: Bools) -> Ints:
    """As many of these cells as a quick fit takes, from all over the image."""
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(cells))[:_MATCHES])


def by_regression(volume: CostVolume, before: Array) -> Array | None:
    """Each sure cell is a match with a variance. They are found again near their first fit.

    It returns None if hardly more cells are sure than by chance.
    """
    warp, rows = before, some_of(volume.beyond_chance)
    if len(rows) < FEWEST_MATCHES or volume.matched_share < 3 * FALSE_MATCHES:
        return None
    centres: Floats = volume.cells.grid.points() / volume.voxel
    reach = float(abs(volume.shifts).max())
    for leeway in (2 / 3 * reach, reach / 4):
        means, variances = volume.posterior(warp - before, leeway)
        found = (
            centres + _composed(means.reshape(warp.shape), before, volume).reshape(len(warp), -1).T
        )
        noise = np.sqrt(variances[rows] + PRECISION**2)
        matches = Pairs.of(centres[rows], found[rows], noise=noise)
        fitted = fit_pairs(matches, Options(noise_given=True), draft=True)
        warp = (fitted(centres) - centres).T.reshape(warp.shape).astype(np.float32)
    return warp


def by_mean_field(volume: CostVolume, before: Array) -> Array:
    """Each cell is pulled towards its neighbours, ever harder, and the more the less it is sure."""
    spreads = volume.likelihoods.std(axis=0).reshape(before.shape[1:])
    weights, smooth = spreads / (1 + spreads), blur(before.shape[1:], SMOOTHING)
    total, kept = smooth(weights) + np.float32(FAINT**2), np.float32(MEMORY) * before
    expected = np.zeros_like(before)
    for leeway in np.geomspace(abs(volume.shifts).max(), 2 * PRECISION, _STEPS):
        means = volume.posterior(expected, leeway)[0].reshape(before.shape)
        expected = (smooth((kept + means) * weights) + np.float32(FAINT**2) * kept) / total - kept
    return _composed(expected, before, volume)


def _composed(step: Array, before: Array, volume: CostVolume) -> Array:
    """The displacement that takes this step, and then the earlier one."""
    cells = (step.T * volume.voxel / volume.cells.grid.spacing).T[::-1]
    index = np.indices(step.shape[1:]) + cells
    return step + interpolate(before, index.astype(np.float32))[0]
