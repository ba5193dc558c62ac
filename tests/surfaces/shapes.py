"""A lumpy shape with no symmetry, and a specimen of it under a known map."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

TURN = Rotation.from_rotvec([1.9, -1.1, 0.8]).as_matrix()
LUMPS = {(1, 0, 0): 14, (0, 1, 0): 9, (0, 0, 1): 6, (-0.6, 0.64, -0.48): 7, (0, -0.8, -0.6): 4}


def directions(count, seed):
    vectors = np.random.default_rng(seed).normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def lumpy(count, seed):
    """So many points on the shape, which is about 35 mm across."""
    rays = directions(count, seed)
    heights = np.exp(8 * (rays @ np.transpose(list(LUMPS)) - 1)) @ list(LUMPS.values())
    return rays * (10 + heights[:, None]) + [60, -80, 20]


def faces(count, seed):
    """The triangles between those points, wound outwards."""
    rays = directions(count, seed)
    triangles = ConvexHull(rays).simplices
    return np.where(np.linalg.det(rays[triangles])[:, None] > 0, triangles, triangles[:, ::-1])


def specimen(points):
    """Bent by up to 2 mm, stretched, turned and moved."""
    x, y, z = (points - [60, -80, 20]).T
    return np.c_[1.1 * x, y + 2 * (x / 24) ** 2, 0.95 * z + np.sin(y / 12)] @ TURN.T + [-90, 70, 5]


def write_obj(path, vertices, triangles):
    with path.open("w") as file:
        np.savetxt(file, vertices, "v %.7g %.7g %.7g")
        np.savetxt(file, triangles + 1, "f %d %d %d")
