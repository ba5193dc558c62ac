"""Non-rigid ICP (Amberg, Romdhani and Vetter, 2007), with a Gaussian process as its prior.

The work is done where the pose puts the moving surface on the fixed one, in RMS radii.
"""

from __future__ import annotations

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import spline_filter1d

from itk_transforms.points.arrays import Floats
from itk_transforms.points.cofactors import cofactors
from itk_transforms.points.grid import Grid
from itk_transforms.points.pairs import Pairs
from itk_transforms.surfaces.basis import FINEST, FUNCTIONS, Basis
from itk_transforms.surfaces.equations import (
    LEAST_NOISE,
    STRAIN,
    click_precisions,
    point_to_plane,
    point_to_point,
)
from itk_transforms.surfaces.matching import Matches
from itk_transforms.surfaces.surface import Samples, dot, unit

_MATCHED = 24  # Points of each surface that are matched, for each basis function in use.
# The number of basis functions in each iteration.
_STAGES = FUNCTIONS // np.repeat([16, 8, 4, 2, 1], [10, 10, 8, 4, 3])
_LEAST_VOLUME = 0.1  # The share of its volume that every place keeps, so that nothing folds.
_STIFFENING = 0.8  # The factor by which the prior's strain falls while the warp would fold.
_FEW = 2048  # So many samples are about as dense as the lattice.
_MARGIN = 0.5  # RMS radii of lattice around both surfaces.


@dataclass(frozen=True, eq=False)
class Deformation:
    """Displacements, [z, y, x, axis], and their variance along an axis, at the nodes of a grid.

    `held_out` is each click's moving point minus where the fit without that click puts it.
    """

    grid: Grid
    displacements: Floats
    variance: Floats
    held_out: Floats


def deformation_steps(
    fixed: Samples, moving: Samples, clicks: Pairs | None, start: float
) -> Generator[float, None, Deformation]:
    """The deformation, found from coarse to fine. Yields the fraction done, from `start` on."""
    grid = Grid.around(np.r_[fixed.box(_MARGIN), moving.box(_MARGIN)], FINEST)
    basis, nodes = Basis(fixed.points), grid.points()
    at_samples, at_nodes = basis(fixed.points), basis(nodes)
    index = grid.to_index(fixed.points).round().astype(int).T[::-1]
    nearest = np.ravel_multi_index(tuple(index), grid.size[::-1], mode="clip")
    weights = np.zeros((at_nodes.shape[1], 3), np.float32)
    # The cofactors of the Jacobian at each node, which carry the normals.
    normal_maps: Floats = np.tile(np.eye(3)[..., None], len(nodes))
    winding, strain = 1 / 2, STRAIN
    for stage, done in zip(_STAGES, _STAGES.cumsum() - _STAGES, strict=True):
        yield float(start + (1 - start) * done / _STAGES.sum())
        count = min(stage, len(weights))
        normals = unit(np.einsum("ijn,nj->ni", normal_maps[..., nearest], fixed.normals))
        points = fixed.points + at_samples[:, :count] @ weights[:count]
        warped = Samples(points, normals, fixed.is_oriented)
        matches = Matches.between(warped, moving, _MATCHED * count, winding)
        equations, noise = point_to_plane(matches, fixed, warped, at_samples[:, :count])
        if clicks:
            at_clicks = basis(clicks.fixed)
            misses = clicks.moving - clicks.fixed - at_clicks @ weights
            precisions = click_precisions(clicks, misses, noise)
            equations += point_to_point(at_clicks[:, :count], clicks, precisions)
        winding, strain = matches.winding, min(STRAIN, strain / _STIFFENING)
        while True:
            weights[:count] = equations.mean(strain)
            displacements = (at_nodes[:, :count] @ weights[:count]).reshape(*grid.size[::-1], 3)
            normal_maps, volumes = cofactors(_jacobians(displacements))
            if volumes.min() > _LEAST_VOLUME:
                break
            strain *= _STIFFENING

    covariance, held_out = equations.covariance(strain), np.zeros((0, 3))
    if clicks:
        # Leave-one-out in closed form: each miss grows by (I - H)^-1, for the click's leverage H.
        own = np.einsum("nk,akbl,nl->nab", at_clicks, covariance, at_clicks, optimize=True)
        misses = (clicks.moving - clicks.fixed - at_clicks @ weights)[..., None]
        held_out = np.linalg.solve(np.eye(3) - precisions[:, None, None] * own, misses)[..., 0]
    strains = _estimated_strains(weights, np.einsum("akak->k", covariance) / strain**2)
    per_axis = np.einsum("akal->kl", equations.covariance(strains)) / 3
    variance = dot(at_nodes @ per_axis, at_nodes)
    variance += strains[-1] ** 2 * basis.remainder(nodes, at_nodes)
    # The warp was fitted under the usual strain, so its distance from this fit is an error too.
    variance += ((at_nodes @ (weights - equations.mean(strains))) ** 2).mean(axis=1)
    variance += noise + _unmet_distances(warped, moving)[fixed[:_FEW].tree.query(nodes)[1]] ** 2 / 3
    return Deformation(grid, displacements, variance.reshape(grid.size[::-1]), held_out)


def _estimated_strains(weights: Floats, left_open: Floats) -> Floats:
    """Each function's prior deviation, re-estimated among those of like width (MacKay, 1992).

    Its square is the sum of the squared weights over the number of well-determined ones.
    `left_open` is how many of each function's three weights the surfaces do not determine.
    """
    bands = (np.log2(np.arange(len(weights)).clip(2)) // 2).astype(int)  # They end at 4, 16, 64...
    squares = np.bincount(bands, dot(weights, weights))
    determined = np.bincount(bands, 3 - left_open)
    return np.asarray(np.sqrt(squares / determined.clip(1)).clip(LEAST_NOISE)[bands])


def _unmet_distances(warped: Samples, moving: Samples) -> Floats:
    """How far each of the first few warped points lies from the moving surface.

    It is capped by the distances the other way. If all of the moving surface is met, a point that
    is far from it belongs to a part that was broken off, and is no error.
    """
    others = np.quantile(warped.distances(moving.points[:_FEW]), 0.99)
    return np.asarray(np.minimum(moving.distances(warped.points[:_FEW]), others))


def _jacobians(displacements: Floats) -> Floats:
    """The Jacobians of the cubic spline through the displacements, at its nodes, (3, 3, nodes)."""
    columns = [
        np.gradient(spline_filter1d(displacements, 3, axis, mode="nearest"), FINEST, axis=axis)
        for axis in (2, 1, 0)
    ]
    return np.eye(3)[..., None] + np.reshape(columns, (3, -1, 3)).transpose(2, 0, 1)
