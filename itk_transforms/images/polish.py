"""A rigid, similarity or affine map that maximises mutual information, from one that is near it."""

import itertools

import numpy as np
from scipy.linalg import expm, expm_frechet
from scipy.optimize import minimize

from itk_transforms.images.constants import CLASSES, COARSE, FINE
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.metrics.mutual_information import Classes, information
from itk_transforms.images.pair import Pyramids, stretch_of
from itk_transforms.images.pyramid import Level
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import Model, apply_matrix

_SAMPLES = 2**13  # Of the voxels, in a quick polish. An exact one has eight times as many.
_EVALUATIONS = 20  # On each level.
_REACH = 0.5  # Of the voxels' spread: the most that a level changes, so that no map collapses.


def polish(images: Pyramids, matrix: Floats, model: Model, exact: bool = False) -> Floats:
    """The best map near `matrix`, between the pyramids. An `exact` one goes down to the voxel."""
    stretch, fine = stretch_of(matrix), FINE[images.dimension]
    for across in (fine, np.inf) if exact else (COARSE[images.dimension], fine):
        spacing = images.spacing(across, stretch)
        levels = images.fixed.level(spacing), images.moving.level(spacing * stretch)
        matrix = _polished(*levels, matrix, model, spacing, _SAMPLES * (8 if exact else 1))
    return matrix


def _polished(
    first: Level, second: Level, matrix: Floats, model: Model, spacing: float, samples: int
) -> Floats:
    points, values = _overlap(first, second, matrix, samples)
    if len(points) < 2 * CLASSES[1]:
        return matrix
    own, classes = Classes.of(first, CLASSES[1]).shares(values), Classes.of(second, CLASSES[1])
    generators = generators_of(model, points) * spacing
    homogeneous = np.c_[points, np.ones(len(points))]

    def loss(parameters: Floats) -> tuple[float, Floats]:
        change = np.tensordot(parameters, generators, 1)
        found, gradients = _with_gradients(second, apply_matrix(matrix @ expm(change), points))
        shares = classes.shares(found)
        value, pointwise = information(own, shares)
        pulls = np.einsum("cn,cdn->dn", classes.slopes(found, shares, pointwise.T @ own), gradients)
        by_entry = matrix[:-1].T @ (pulls @ homogeneous) / len(points)
        slope = np.tensordot(generators, expm_frechet(change.T, by_entry, compute_expm=False), 2)
        return -value, -slope

    start = np.zeros(len(generators))
    reach = _REACH * points.std(axis=0).mean() / spacing
    bounds, options = [(-reach, reach)] * len(start), {"maxfun": _EVALUATIONS, "ftol": 1e-5}
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return np.asarray(matrix @ expm(np.tensordot(best.x, generators, 1)))


def _overlap(first: Level, second: Level, matrix: Floats, samples: int) -> tuple[Floats, Array]:
    """Fixed points that both images show, and the fixed values there.

    They lie anywhere within their voxels, or interpolation would favour whole shifts.
    """
    points = first.sample(samples)[0]
    points += np.random.default_rng(0).uniform(-0.5, 0.5, points.shape) * first.grid.spacing
    values, known = first.at(points)
    rows = np.minimum(known, second.at(apply_matrix(matrix, points))[1]) > 0.9
    return points[rows], values[:, rows]


def generators_of(model: Model, points: Floats) -> Floats:
    """The model's Lie algebra about the points' centre. Each moves them by about one unit."""
    axes = np.eye(points.shape[1])
    entries = [np.outer(a, b) for a, b in itertools.product(axes, repeat=2)]
    turns = [np.outer(a, b) - np.outer(b, a) for a, b in itertools.combinations(axes, 2)]
    linear = {"rigid": turns, "similarity": [*turns, axes], "affine": entries}[model]
    centre = points.mean(axis=0)
    generators = np.zeros((len(linear) + len(axes), len(axes) + 1, len(axes) + 1))
    for generator, part in zip(generators, linear, strict=False):
        size = np.sqrt((((points - centre) @ part.T) ** 2).sum(axis=1).mean())
        generator[:-1] = np.c_[part, -part @ centre] / size
    generators[len(linear) :, :-1, -1] = axes
    return generators


def _with_gradients(level: Level, points: Floats) -> tuple[Array, Array]:
    """Linearly interpolated values, (channel, N), and their exact gradients, (channel, D, N)."""
    grid = level.grid
    last = np.array(grid.size)[:, None] - 1
    index = grid.to_index(points).T
    inside = index.clip(0, last - 1e-3)
    whole = inside.astype(np.intp)
    fractions = (inside - whole).astype(np.float32)
    strides = np.cumprod([1, *grid.size[:-1]])
    corners = np.indices([2] * grid.dimension).reshape(grid.dimension, -1).T @ strides
    flat = level.values.reshape(len(level.values), -1)
    terms = flat[:, corners[:, None] + strides @ whole].reshape(
        len(flat), 1, *[2] * grid.dimension, -1
    )
    for fraction in fractions:  # Each axis in turn is blended, and adds its own difference.
        change = terms[:, :, 1] - terms[:, :, 0]
        terms = np.concatenate([terms[:, :, 0] + fraction * change, change[:, :1]], axis=1)
    return terms[:, 0], terms[:, 1:] * ((index == inside) / grid.spacing[:, None]).astype(
        np.float32
    )
