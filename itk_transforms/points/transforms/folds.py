"""Finding where a sum of Gaussians folds, without a grid.

A Gaussian compresses space most one width ahead of where it pushes. The search begins at those
places, and descends from the ones where the Jacobian is far from the linear part's.
"""

import numpy as np

from itk_transforms.points.arrays import Floats, distinct
from itk_transforms.points.transforms.warp import Warp

_GENTLE = 0.1  # The slope below which one Gaussian is not worth a probe.
_STRAINED = 0.4  # A fold needs a strain of 1, so a probe with less than this is not near one.
_SCATTERED = 12  # Further probes for each length scale, since wide Gaussians act together.
_DESCENTS = 48  # So many probes descend, plus a tenth of all.
_RADII = (0.7, 0.5, 0.3, 0.15, 0.07)  # The size of each random step of a descent, in widths.
_TRIES = 8  # Random steps from which a probe takes the best.


def find_folds(warp: Warp, linear: Floats, margin: float) -> Floats:
    """Places where the warp keeps less than this share of the volume that `linear` gives."""
    undo, rng = np.linalg.pinv(linear), np.random.default_rng(0)
    points, widths = _probes(warp, undo, rng)
    derivative = warp.derivative_for(4 * len(points))
    jacobians = undo @ derivative(points)
    volumes = np.linalg.det(jacobians)
    strains = np.linalg.norm(jacobians - np.eye(len(undo)), axis=(1, 2))
    rows = np.flatnonzero((strains > _STRAINED) & (volumes >= margin))
    rows = rows[np.argsort(volumes[rows])[: _DESCENTS + len(points) // 10]]
    for share in _RADII:
        if not len(rows):
            break
        jumps = rng.normal(0, share, (len(rows), _TRIES, len(undo))) * widths[rows, None]
        tries = points[rows, None] + jumps
        found = np.linalg.det(undo @ derivative(np.concatenate(tries))).reshape(-1, _TRIES)
        lower = found.min(axis=1) < volumes[rows]
        points[rows[lower]] = tries[lower, found[lower].argmin(axis=1)]
        volumes[rows[lower]] = found[lower].min(axis=1)
    return points[np.flatnonzero(volumes < margin)]


def _probes(warp: Warp, undo: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Points to look at, and the length scale that each was chosen for."""
    centres, widths = warp.gaussians.centres, warp.gaussians.widths
    pushes = warp.gaussians.weights @ undo.T / widths[:, None]
    slopes = np.linalg.norm(pushes, axis=-1)
    scales, rows = np.nonzero(slopes > _GENTLE)
    order = np.argsort(-slopes[scales, rows], kind="stable")
    scales, rows = scales[order], rows[order]
    ahead = centres[rows] / widths[scales] + pushes[scales, rows] / slopes[scales, rows, None]
    if len(ahead):  # Of those that share a cell, the steepest stands for all.
        kept = distinct(scales[:, None].astype(float), ahead // 1)[0]
        scales, ahead = scales[kept], ahead[kept]
    wide = np.repeat(np.flatnonzero(slopes.sum(axis=1) > _GENTLE), _SCATTERED)
    beside = rng.choice(centres, len(wide)) / widths[wide] + rng.normal(size=widths[wide].shape)
    chosen = widths[np.r_[scales, wide]]
    far = centres[:1] + 100 * widths.max(axis=0)  # There only the affine part is left.
    return np.r_[np.r_[ahead, beside] * chosen, far], np.r_[chosen, widths[-1:]]
