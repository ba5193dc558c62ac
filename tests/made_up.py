"""Seeded inputs that several test files share."""

import numpy as np
from scipy.spatial.transform import Rotation

from itk_transforms.voxels.grid import Grid


def turn(dimension, angle=0.4):
    axis = [0.3, -0.5, 0.8] if dimension == 3 else [0, 0, 1]
    return Rotation.from_rotvec(angle * np.array(axis)).as_matrix()[:dimension, :dimension]


def bend(points):
    """A turn, a stretch, a shift and waves 3 high, about a cube of side 100."""
    turned = (points - 50) @ turn(points.shape[1], 0.2).T
    return 1.05 * turned + 54 + 3 * np.sin(points[:, ::-1] / 17)


def pairs(count=40, dimension=3, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    fixed = rng.uniform(0, 100, (count, dimension))
    return fixed, bend(fixed) + rng.normal(0, noise, fixed.shape)


def probes(dimension, count=200):
    return np.random.default_rng(99).uniform(0, 100, (count, dimension))


def grid(dimension, kind="plain"):
    """An anisotropic grid about the cube's centre: "plain", "oblique" or "left-handed"."""
    direction = np.eye(dimension) if kind == "plain" else turn(dimension)
    if kind == "left-handed":
        direction[:, 1] *= -1
    size, spacing = ((56, 44, 30), [1.5, 2, 3]) if dimension == 3 else ((300, 280), [0.3, 0.35])
    origin = 50 - direction @ (np.array(size) * spacing) / 2
    return Grid(size, origin, np.array(spacing, float), direction)
