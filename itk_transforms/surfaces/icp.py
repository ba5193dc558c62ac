"""Point-to-plane ICP of a linear model (Chen and Medioni, 1992), on the surfaces' own samples."""

from dataclasses import replace

import numpy as np
from scipy.linalg import expm

from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import Model, apply_matrix
from itk_transforms.points.pairs import Pairs
from itk_transforms.surfaces.equations import (
    STRAIN,
    click_precisions,
    point_to_plane,
    point_to_point,
)
from itk_transforms.surfaces.matching import Matches
from itk_transforms.surfaces.surface import Samples

_ITERATIONS, _MATCHED = 12, 1024

# The small motions, (K, 3, 4), that each model allows: the basis of its Lie algebra.
_AFFINE = np.eye(12).reshape(12, 3, 4)
_RIGID = np.r_[_AFFINE[[3, 7, 11]], _AFFINE[[1, 2, 6]] - _AFFINE[[4, 8, 9]]]
_MOTIONS = {"rigid": _RIGID, "similarity": np.r_[_RIGID, np.eye(3, 4)[None]], "affine": _AFFINE}


def linear_icp(
    matrix: Floats, fixed: Samples, moving: Samples, clicks: Pairs | None, model: Model
) -> Floats:
    """The matrix, followed by the map of this model that best lays one surface on the other."""
    frame = np.r_[np.c_[moving.radius * np.eye(3), moving.points.mean(axis=0)], [[0, 0, 0, 1]]]
    inward, motions = np.linalg.inv(frame), _MOTIONS[model].reshape(-1, 12)
    matrix, moving, winding = inward @ matrix, moving.moved(inward), 1 / 2
    for _ in range(_ITERATIONS):
        posed = fixed.moved(matrix)
        matches = Matches.between(posed, moving, _MATCHED, winding)
        equations, noise = point_to_plane(matches, posed, posed, _homogeneous(posed.points))
        if clicks:
            here = transformed_clicks(clicks, matrix, inward)
            precisions = click_precisions(here, here.moving - here.fixed, noise)
            equations += point_to_point(_homogeneous(here.fixed), here, precisions)
        precision = motions @ equations.precision @ motions.T + np.eye(len(motions)) / STRAIN**2
        step = np.linalg.solve(precision, motions @ equations.right_side) @ motions
        matrix = expm(np.r_[step.reshape(3, 4), np.zeros((1, 4))]) @ matrix
        winding = matches.winding
    return np.asarray(frame @ matrix)


def transformed_clicks(clicks: Pairs, ours: Floats, theirs: Floats) -> Pairs:
    """The clicks after a matrix for each side. That of the moving side is a similarity."""
    noise = None if clicks.noise is None else clicks.noise * np.linalg.norm(theirs[0, :3])
    fixed, moving = apply_matrix(ours, clicks.fixed), apply_matrix(theirs, clicks.moving)
    return replace(clicks, fixed=fixed, moving=moving, noise=noise)


def _homogeneous(points: Floats) -> Floats:
    return np.column_stack([points, np.ones(len(points))])
