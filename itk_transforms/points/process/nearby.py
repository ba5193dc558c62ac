"""Regression on very many points, at a cost close to linear.

Near neighbours screen off the rest, so variances and leave-one-out come from them alone. The
coefficients are those of the whole system, by conjugate gradients (Hestenes and Stiefel, 1952).
The preconditioner is the approximation of Vecchia (1988).
"""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.product import CovarianceProduct
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import chunks

_NEIGHBOURS = 24
_MOST_ITERATIONS = 500
_LEAST_NOISE = 1e-4  # Of the narrowest scale's variance. With less, the solver would crawl.
_RESIDUAL = 3e-5  # Where the solver stops, relative to what the neighbours cannot predict.


class NearbyRegression:
    """The methods of `Regression`, approximated."""

    def __init__(self, kernel: Kernel, points: Floats, noise: Floats) -> None:
        self.kernel, self.points = kernel, points
        self.noise = np.maximum(noise, _LEAST_NOISE * kernel.variances[0])
        self._tree = KDTree(points)

    def coefficients(self, targets: Floats) -> Floats:
        product, whiten = CovarianceProduct(self.kernel, self.points, self.noise), self._whitener()
        solution, direction = np.zeros(targets.shape), np.zeros(targets.shape)
        residual, previous = targets.copy(), np.ones(targets.shape[1])
        goal = _RESIDUAL**2 * ((whiten @ targets) ** 2).sum()
        for _ in range(_MOST_ITERATIONS):
            whitened = whiten @ residual
            size = (whitened**2).sum(axis=0)
            if size.sum() <= goal:
                return solution
            direction = whiten.T @ whitened + size / previous * direction
            image = product(direction)
            step = size / ((direction * image).sum(axis=0) + 1e-300)
            solution += step * direction
            residual -= step * image
            previous = size + 1e-300
        raise ValueError("the fit did not converge: give these pairs more noise, or fit fewer")

    def predict(self, points: Floats, targets: Floats) -> tuple[Floats, Floats]:
        weights, variance = self._krige(points, self._tree.query(points, _NEIGHBOURS)[1])
        return weights @ targets, variance

    def leave_one_out(self, targets: Floats) -> tuple[Floats, Floats]:
        near = self._tree.query(self.points, _NEIGHBOURS + 1)[1]
        itself = near == np.arange(len(near))[:, None]
        others = np.take_along_axis(near, np.argsort(itself, kind="stable")[:, :-1], axis=1)
        weights, variance = self._krige(self.points, others)
        return targets - weights @ targets, variance + self.noise

    def _whitener(self) -> sparse.csr_array:
        """A sparse W with W'W close to C^-1.

        The points are put in a random order, and each is conditioned on its nearest earlier ones.
        """
        count = len(self.points)
        order = np.random.default_rng(0).permutation(count)
        near = np.full((count, _NEIGHBOURS), -1)
        end = count
        while end > 1:  # Most neighbours of the last quarter of the points are earlier ones.
            start = 3 * end // 4 if end > 2 * _NEIGHBOURS else 1
            ranks = list(range(1, min(end, 2 * _NEIGHBOURS) + 1))
            found = KDTree(self.points[order[:end]]).query(self.points[order[start:end]], ranks)[1]
            later = found >= np.arange(start, end)[:, None]
            first = np.argsort(later, kind="stable")[:, :_NEIGHBOURS]
            near[order[start:end]] = np.take_along_axis(np.where(later, -1, order[found]), first, 1)
            end = start
        weights, variance = self._krige(self.points, near)
        scale = sparse.diags_array((variance + self.noise) ** -0.5)
        return sparse.csr_array(scale @ (sparse.eye_array(count) - weights))

    def _krige(self, points: Floats, near: Ints) -> tuple[sparse.csr_array, Floats]:
        """The weights that predict each point from its neighbours (-1: none), and the variance."""
        weights, variance = np.empty(near.shape), self.kernel.diagonal(points)
        own = np.arange(near.shape[1])

        def solve(rows: slice) -> None:
            neighbours = self.points[near[rows]]
            covariance = self.kernel(neighbours, neighbours)
            covariance[:, own, own] += np.where(near[rows] < 0, 1e100, self.noise[near[rows]])
            k = self.kernel(neighbours, points[rows, None])
            weights[rows] = np.linalg.solve(covariance, k)[..., 0]
            variance[rows] -= (weights[rows] * k[..., 0]).sum(axis=1)

        list(in_parallel(solve, list(chunks(len(points), near.shape[1] ** 2 // 2))))
        starts = np.arange(0, near.size + 1, near.shape[1])
        shape = (len(points), len(self.points))
        matrix = sparse.csr_array((weights.ravel(), np.maximum(near, 0).ravel(), starts), shape)
        return matrix, np.maximum(variance, 0)
