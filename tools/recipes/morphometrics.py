"""A synthetic long bone, and the landmarks of a bowed specimen, two of which are exchanged."""

from pathlib import Path

import numpy as np
from skimage.measure import marching_cubes

import itk_transforms as gpw

BALLS = [((-14, 0, 46), 12), ((9, 0, 40), 9), ((-9, 0, -44), 11), ((10, 2, -44), 10)]  # In mm.
LANDMARKS, SEMILANDMARKS = 24, 300


def bone():
    """The vertices and faces of a shaft that blends into four balls."""
    origin, spacing = np.array([-32, -20, -62]), 1.5
    points = np.moveaxis(np.indices((44, 28, 84)), 0, -1) * spacing + origin
    distances = [np.linalg.norm(points - centre, axis=-1) - radius for centre, radius in BALLS]
    shaft = points - points.clip([0, 0, -40], [0, 0, 38])
    distances.append(np.linalg.norm(shaft, axis=-1) - 7)
    index, faces, *_ = marching_cubes(np.exp(-np.array(distances) / 3).sum(axis=0), 1)
    return index * spacing + origin, faces


def specimen(points):
    """Longer, bowed, and broader at the lower end."""
    x, y, z = points.T
    return np.c_[x * (1.15 - z / 200) + 12 * (z / 50) ** 2, 1.1 * y, 1.12 * z]


def spread(points, count):
    """So many points, each the farthest from those before it."""
    chosen, distances = [], np.full(len(points), np.inf)
    for _ in range(count):
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, np.linalg.norm(points - chosen[-1], axis=1))
    return np.array(chosen)


def inputs():
    vertices, faces = bone()
    with Path("template.obj").open("w") as file:
        np.savetxt(file, vertices, "v %.3f %.3f %.3f")
        np.savetxt(file, faces + 1, "f %d %d %d")
    points = spread(vertices, SEMILANDMARKS)
    gpw.write_landmarks("semilandmarks.mrk.json", points)
    labels = tuple(f"L{number}" for number in range(1, LANDMARKS + 1))
    clicks = specimen(points[:LANDMARKS]) + np.random.default_rng(0).normal(0, 0.2, (LANDMARKS, 3))
    clicks[[4, 7]] = clicks[[7, 4]]
    gpw.write_landmarks("template.mrk.json", gpw.Landmarks(points[:LANDMARKS], labels))
    gpw.write_landmarks("specimen.mrk.json", gpw.Landmarks(clicks, labels))


def draw(axes):
    from matplotlib.collections import PolyCollection

    mapping, faces = gpw.Mapping.load("result/mapping.json"), bone()[1]
    panels = {
        "The template and its landmarks": ("template.obj", mapping.fixed),
        "Warped to the specimen's; two rejected": ("specimen/template.obj", mapping.moving),
        "The semilandmarks, carried": ("specimen/template.obj", None),
    }
    for axis, (title, (path, landmarks)) in zip(axes, panels.items(), strict=True):
        lines = [line[2:] for line in Path(path).read_text().splitlines() if line.startswith("v ")]
        corners = np.loadtxt(lines)[faces]
        corners = corners[np.argsort(corners[..., 1].mean(axis=1))]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        light = np.abs(normals[:, 1]) / np.linalg.norm(normals, axis=1).clip(1e-9)
        colours = np.outer(0.45 + 0.5 * light, [1, 0.95, 0.85])
        axis.add_collection(PolyCollection(corners[..., [2, 0]], color=colours, linewidth=0.3))
        axis.set(title=title, xlim=(-72, 72), ylim=(-34, 48), aspect="equal")
        if landmarks is not None:
            axis.plot(*landmarks[:, [2, 0]].T, "o", markersize=4)
    axes[1].plot(*mapping.moving[~mapping.inliers][:, [2, 0]].T, "rx", markersize=10, mew=2)
    carried = gpw.read_landmarks("specimen/semilandmarks.mrk.json").points
    axes[2].plot(*carried[:, [2, 0]].T, ".", markersize=3)
