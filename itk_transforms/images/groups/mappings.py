"""A group's maps as ordinary mappings, which can be applied, checked and corrected."""

from dataclasses import replace

import numpy as np

from itk_transforms.images.constants import LEAST_SCALE
from itk_transforms.images.dense.folds import unfolded
from itk_transforms.images.dense.separable import prefilter
from itk_transforms.images.refine.clicks import on_dense, standing_for
from itk_transforms.images.steps import run_to_end, with_progress
from itk_transforms.points.arrays import Floats
from itk_transforms.points.fit import fit
from itk_transforms.points.grid import Grid
from itk_transforms.points.linear import Model, apply_matrix, least_squares
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import extended_axes

_PAIRS = 32  # About so many places of a map stand for it as its matches.


def linear_mapping(matrix: Floats, model: Model, grid: Grid, variance: float) -> Mapping:
    """A matrix as a mapping on the fixed `grid`, whose error has this variance along each axis."""
    points, affine = grid.at_most(_PAIRS).points(), Affine(matrix)
    found = np.ones(len(points), bool)
    fitted = fit(points, affine(points), model=model, automatic=found, outliers="none")
    floor = (LEAST_SCALE * grid.spacing[extended_axes(grid)].max()) ** 2
    return replace(fitted, steps=(affine,), shared_variance=variance + floor, findings=())


def dense_mapping(spline: Spline, grid: Grid, variance: Floats) -> Mapping:
    """A spline as a mapping. `variance` is its error's squared scale on the fixed `grid`."""
    dense = DenseEstimate(spline, grid, np.asarray(variance, np.float32), MATCH_TAIL)
    mapping = on_dense(standing_for(dense, grid.at_most(_PAIRS).points()), dense, Options())
    return replace(mapping, findings=())


def spline_through(lattice: Grid, targets: Floats) -> Spline:
    """A warp that takes the nodes of a lattice near to these points, (node, D)."""
    nodes = lattice.points()
    stride = (len(nodes) // 2**12) | 1  # An odd stride does not keep to the same few columns.
    rows = slice(None, None, stride)
    matrix = least_squares(nodes[rows], targets[rows], "affine")
    vectors = (apply_matrix(np.linalg.inv(matrix), targets) - nodes).T.astype(np.float32)
    coefficients = prefilter(lattice.size[::-1])(vectors.reshape(-1, *lattice.size[::-1]))
    return Spline(matrix, lattice, np.ascontiguousarray(np.moveaxis(coefficients, 0, -1)))


def without_folds(spline: Spline) -> Spline:
    frame, steps = spline.grid.direction[:, ::-1], spline.grid.spacing[::-1].astype(np.float32)
    warp = np.tensordot(np.linalg.inv(frame), spline.coefficients, (1, -1)).astype(np.float32)
    warp = run_to_end(with_progress(unfolded(warp, steps), 0, 1, 1))
    return replace(spline, coefficients=np.tensordot(warp, frame.astype(np.float32), (0, 1)))
