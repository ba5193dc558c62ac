"""The small numerical pieces that the package shares, held to numpy and scipy."""

import numpy as np
import pytest
from scipy import ndimage

from itk_transforms.points.cofactors import cofactors, determinants
from itk_transforms.points.grid import Grid
from itk_transforms.points.interpolation import BATCH, interpolate
from itk_transforms.points.transforms.bands import Band, along_axes


@pytest.mark.parametrize("size", [(5, 7), (1, 4), (4, 6, 3), (4, 2, 1)])
def test_interpolation_equals_scipys_within_the_grid_and_beyond(size):
    rng, dimension = np.random.default_rng(0), len(size)
    direction = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    grid = Grid(size, rng.normal(0, 9, dimension), rng.uniform(0.5, 2, dimension), direction)
    values = rng.normal(size=(*size[::-1], 2))
    index = rng.uniform(-2, np.add(size, 1), (BATCH + 9, dimension))
    expected = ndimage.map_coordinates(values[..., 1], index.T[::-1], order=1, mode="nearest")
    points = grid.to_physical(index)
    assert np.allclose(interpolate(grid, values, points)[:, 1], expected)
    assert np.allclose(interpolate(grid, values[..., 1], points), expected)


@pytest.mark.parametrize("dimension", [2, 3])
def test_cofactors_give_numpys_inverse_and_determinant(dimension):
    matrices = np.random.default_rng(0).normal(size=(20, dimension, dimension))
    entries = np.moveaxis(matrices, 0, -1)
    each, volumes = cofactors(entries)
    assert np.allclose([volumes, determinants(entries)], np.linalg.det(matrices))
    assert np.allclose((each / volumes).T, np.linalg.inv(matrices))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_band_multiplies_as_its_dense_matrix_and_keeps_the_precision(dtype):
    rng = np.random.default_rng(0)
    bands, matrices = [], []
    for first in np.arange(150) // 3, np.arange(90) * 2:  # One is tall, and the other wide.
        weights = rng.normal(size=(len(first), 5)).astype(dtype)
        matrix = np.zeros((len(first), first[-1] + 5))
        np.put_along_axis(matrix, first[:, None] + np.arange(5), weights, axis=1)
        bands.append(Band(first, weights))
        matrices.append(matrix)
    tall, wide = matrices
    values = rng.normal(size=(2, tall.shape[1], wide.shape[1])).astype(dtype)
    product = along_axes([None, *bands], values)
    assert product.dtype == dtype
    assert np.allclose(product, tall @ values @ wide.T, atol=1e-4)
