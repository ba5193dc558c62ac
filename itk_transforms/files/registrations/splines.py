"""B-splines and fields from a file's numbers, as ITK and as Slicer evaluate them."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.storage.reading import read_grid
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline


def checked_grid(size: Floats, origin: Floats, spacing: Floats, direction: ArrayLike) -> Grid:
    return read_grid({"size": size, "origin": origin, "spacing": spacing, "direction": direction})


def bspline(grid: Grid, parameters: Floats) -> Spline:
    """ITK's cubic B-spline. The parameters are all the x components, then all y, then all z.

    This is the free-form deformation of Rueckert et al. (1999), "Nonrigid registration using
    free-form deformations: application to breast MR images", IEEE Trans. Med. Imaging 18(8).
    """
    _require_a_vector_per_node(grid, parameters)
    if min(grid.size) < 4:
        raise ValueError(f"a cubic B-spline has 4 nodes or more along each axis, not {grid.size}")
    coefficients = np.moveaxis(parameters.reshape(grid.dimension, *grid.size[::-1]), 0, -1)
    return Spline(np.eye(grid.dimension + 1), grid, coefficients.copy(), bounded=True)


def field(grid: Grid, parameters: Floats) -> Spline:
    """ITK's displacement field, which is linear. The parameters are one vector after another."""
    _require_a_vector_per_node(grid, parameters)
    vectors = parameters.reshape(*grid.size[::-1], grid.dimension)
    return Spline(np.eye(grid.dimension + 1), grid, vectors, 1, bounded=True)


def as_in_slicer(spline: Spline) -> Spline:
    """The field or B-spline as Slicer evaluates it.

    Slicer interpolates a field cubically, and holds its edge value beyond the grid. It gives a
    B-spline coefficients of 0 beyond the grid, so that the warp fades out.
    """
    if spline.degree == 1:
        return Spline.clamped_through(spline.grid, spline.coefficients)
    grid, dimension = spline.grid, spline.dimension
    coefficients = np.pad(spline.coefficients, [(1, 1)] * dimension + [(0, 0)])
    return Spline(spline.matrix, grid.block([-1] * dimension, np.add(grid.size, 2)), coefficients)


def added(affine: Affine, other: Transform) -> Transform:
    """The transform whose displacement at each point is the sum of these two's."""
    if affine.dimension != other.dimension:
        raise ValueError(f"a {other.dimension}D transform is added to a {affine.dimension}D one")
    identity = np.eye(affine.dimension + 1)
    if isinstance(other, Affine):
        return Affine(affine.matrix + other.matrix - identity)
    if not isinstance(other, Spline) or not np.array_equal(other.matrix, identity):
        raise ValueError("it adds transforms that cannot be added. Convert it to a field")
    coefficients = other.coefficients @ np.linalg.inv(affine.matrix[:-1, :-1]).T
    return replace(other, matrix=affine.matrix, coefficients=coefficients)


def _require_a_vector_per_node(grid: Grid, parameters: Floats) -> None:
    if parameters.size != (needed := grid.dimension * math.prod(grid.size)):
        raise ValueError(
            f"its grid of {' x '.join(map(str, grid.size))} nodes takes {needed} numbers, but it "
            f"has {parameters.size}"
        )
