"""A synthetic long bone, and the scan of a bowed specimen that lies otherwise and is chipped."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from skimage.measure import marching_cubes

import itk_transforms as gpw
from itk_transforms.files.meshes.read import read_mesh

BALLS = [((-14, 0, 46), 12), ((9, 0, 40), 9), ((-9, 0, -44), 11), ((10, 2, -44), 10)]  # In mm.
LANDMARKS, SEMILANDMARKS = 24, 300
TURN = Rotation.from_euler("y", 155, degrees=True).as_matrix()


def bone(spacing):
    """The vertices and faces of a shaft that blends into four balls."""
    origin = np.array([-32, -20, -62])
    points = np.moveaxis(np.indices((-2 * origin / spacing).astype(int)), 0, -1) * spacing + origin
    distances = [np.linalg.norm(points - centre, axis=-1) - radius for centre, radius in BALLS]
    shaft = points - points.clip([0, 0, -40], [0, 0, 38])
    distances.append(np.linalg.norm(shaft, axis=-1) - 7)
    index, faces, *_ = marching_cubes(np.exp(-np.array(distances) / 3).sum(axis=0), 1)
    return index * spacing + origin, faces


def specimen(points):
    """Longer, bowed, broader at the lower end, and turned."""
    x, y, z = points.T
    return np.c_[x * (1.15 - z / 400) + 6 * (z / 50) ** 2, 1.1 * y, 1.12 * z] @ TURN.T + [0, 80, 0]


def spread(points, count):
    """So many points, each the farthest from those before it."""
    chosen, distances = [], np.full(len(points), np.inf)
    for _ in range(count):
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen)


def write_obj(name, vertices, faces):
    with Path(name).open("w") as file:
        file.write("# SPACE=LPS\n")
        np.savetxt(file, vertices, "v %.3f %.3f %.3f")
        np.savetxt(file, faces + 1, "f %d %d %d")


def inputs():
    vertices, faces = bone(1.5)
    write_obj("template.obj", vertices, faces)
    points = spread(vertices, SEMILANDMARKS)
    gpw.write_landmarks("semilandmarks.mrk.json", points)
    labels = tuple(f"L{number}" for number in range(1, LANDMARKS + 1))
    gpw.write_landmarks("landmarks.mrk.json", gpw.Landmarks(points[:LANDMARKS], labels))

    vertices, faces = bone(1.3)
    is_left = vertices[:, 0] - vertices[:, 2] < 50  # One condyle is broken off.
    kept, corners = np.unique(faces[is_left[faces].all(axis=1)], return_inverse=True)
    write_obj("specimen.obj", specimen(vertices[kept]), corners.reshape(-1, 3))


def draw(axes):
    from matplotlib.collections import PolyCollection

    panels = {
        "The template and its landmarks": ("template.obj", "landmarks.mrk.json", 4),
        "Carried to a chipped specimen": (
            "specimen.obj",
            "carried/landmarks.mrk.json",
            4,
        ),
        "The template warped; its semilandmarks": (
            *("carried/template.obj", "carried/semilandmarks.mrk.json", 1.5),
        ),
    }
    for axis, (title, (mesh, landmarks, size)) in zip(axes, panels.items(), strict=True):
        vertices, faces, _ = read_mesh(mesh)
        corners = vertices[faces]
        corners = corners[np.argsort(corners[..., 1].mean(axis=1))]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        light = np.abs(normals[:, 1]) / np.linalg.norm(normals, axis=1).clip(1e-9)
        colours = np.outer(0.45 + 0.5 * light, [1, 0.95, 0.85])
        axis.add_collection(PolyCollection(corners[..., [2, 0]], color=colours, linewidth=0.3))
        axis.plot(*gpw.read_landmarks(landmarks).points[:, [2, 0]].T, "o", markersize=size)
        axis.set(title=title, xlim=(-74, 74), ylim=(-54, 54), aspect="equal")
