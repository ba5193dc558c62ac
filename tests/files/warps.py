"""A bent mapping, and points at which to check it, for tests."""

import numpy as np

from itk_transforms.points.fit import fit


def inside(grid, count=40, seed=0, margin=0.0):
    share = np.random.default_rng(seed).uniform(margin, 1 - margin, (count, grid.dimension))
    return grid.to_physical(share * (np.array(grid.size) - 1))


def bent(grid):
    """A turn, a shift and a wave of some 3% of the grid's width."""
    fixed, width = inside(grid), np.ptp(grid.corners, axis=0).max()
    centred, turn = fixed - fixed.mean(axis=0), np.eye(grid.dimension)
    turn[:2, :2] = [[0.99, -0.12], [0.12, 0.99]]
    wave = 0.03 * width * np.sin(5 * np.roll(centred, 1, axis=1) / width)
    return fit(fixed, fixed.mean(axis=0) + centred @ turn + wave + 0.04 * width, outliers="none")
