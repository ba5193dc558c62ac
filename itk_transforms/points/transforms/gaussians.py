"""Sums of Gaussians: the non-linear part of every mapping, whichever kernel produced it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.threads import in_parallel

_CHUNK = 2**17  # Numbers handled at once, so that they stay in the processor's cache.
_NEGLIGIBLE = -40.0  # An exponent below rounding error, and far above the slow subnormal numbers.
_TAILS = 30  # A Gaussian may be cut off where so many like it would add up to the tolerance.
_SHARES = 8  # The chunks are dealt to the threads in so many shares.


def squared_offsets(a: Floats, b: Floats) -> Floats:
    """(a - b)^2 along each axis: (D, ..., n, m) for points (..., n, D) and (..., m, D)."""
    a, b = (np.ascontiguousarray(p.transpose(-1, *range(p.ndim - 1))) for p in (a, b))
    offsets = a[..., :, None] - b[..., None, :]
    return np.square(offsets, out=offsets)


def rbf(offsets: Floats, widths: Floats) -> Floats:
    """Unit Gaussians of widths (R, D) at squared offsets (D, ...), as (R, ...)."""
    factors, squares = -0.5 / widths**2, offsets.reshape(len(offsets), -1)
    is_isotropic = (factors == factors[:, :1]).all()  # Then the slow matrix product is spared.
    exponent = factors[:, :1] * squares.sum(axis=0) if is_isotropic else factors @ squares
    exponent.clip(_NEGLIGIBLE, 0, out=exponent)
    return np.exp(exponent, out=exponent).reshape(len(widths), *offsets.shape[1:])


def is_near_box(points: Floats, low: Floats, high: Floats, reach: Floats | float) -> Bools:
    """Whether each point lies within `reach` of the box between two corners."""
    gaps = (points - points.clip(low, high)) / reach
    return np.asarray(np.einsum("nd,nd->n", gaps, gaps) < 1)


def chunks(count: int, numbers_each: int) -> Iterator[slice]:
    """Slices of `count` items, each few enough to work on in the cache."""
    size = max(1, _CHUNK // max(1, numbers_each))
    return (slice(start, start + size) for start in range(0, count, size))


@dataclass(frozen=True, eq=False)
class Gaussians:
    """f(p) = sum of weights[r, n] exp(-|(p - centres[n]) / widths[r]|^2 / 2).

    A scale r is one width along each axis, (R, D), shared by all centres, (N, D). Their
    tails are left out where those are well below `tolerance`.
    """

    centres: Floats
    widths: Floats
    weights: Floats
    tolerance: float = 0

    def __call__(self, points: Floats) -> Floats:
        values = np.zeros((len(points), self.weights.shape[-1]))

        def fill(rows: Ints, near: Ints | slice, heights: Floats) -> None:
            values[rows] = (heights @ self.weights[:, near]).sum(axis=0)

        self._visit(points, fill)
        return values

    def gradient(self, points: Floats) -> Floats:
        """The derivative of each component (row) along each axis (column), (M, D, D).

        It is the sum of weight * height * (centre - p) / width^2. The sums of weight * height and
        of weight * height * centre come from one matrix product.
        """
        count, dimension = self.centres.shape
        middle = self.centres.mean(axis=0)
        levers = np.c_[self.centres - middle, np.ones(count)]
        moments = self.weights[..., None] * levers[:, None]
        moments = moments.reshape(-1, count, dimension * (dimension + 1))
        gradient = np.zeros((len(points), dimension, dimension))

        def fill(rows: Ints, near: Ints | slice, heights: Floats) -> None:
            sums = (heights @ moments[:, near]).reshape(*heights.shape[:2], dimension, -1)
            pull = sums[..., :-1] - sums[..., -1:] * (points[rows] - middle)[:, None]
            gradient[rows] = (pull / self.widths[:, None, None] ** 2).sum(axis=0)

        self._visit(points, fill)
        return gradient

    @property
    def reach(self) -> Floats:
        """The number of its own widths beyond which each scale is negligible, (R,)."""
        if not self.tolerance:
            return np.full(len(self.widths), np.sqrt(-2 * _NEGLIGIBLE))
        heights = np.abs(self.weights).max(axis=(1, 2))
        return np.asarray(np.sqrt(2 * np.log(np.e + _TAILS * heights / self.tolerance)))

    def scales(self, chosen: Bools | slice) -> Gaussians:
        return replace(self, widths=self.widths[chosen], weights=self.weights[chosen])

    def sharpened(self, variance: Floats) -> Gaussians:
        """The sum that gives this one when blurred by this variance along each axis."""
        widths = np.sqrt(self.widths**2 - variance)
        gain = (self.widths / widths).prod(axis=1)
        return replace(self, widths=widths, weights=self.weights * gain[:, None, None])

    def in_frame(self, frame: Floats) -> Gaussians | None:
        """The same sum at `frame @ u` as a function of u, if it factorises along those axes."""
        forms = np.einsum("ia,ri,ib->rab", frame, self.widths**-2.0, frame)
        widths = np.einsum("raa->ra", forms) ** -0.5
        coupling = forms * widths[:, :, None] * widths[:, None, :] - np.eye(len(frame))
        if np.abs(coupling).max(initial=0) > 1e-5:
            return None
        return replace(self, centres=self.centres @ np.linalg.inv(frame).T, widths=widths)

    @cached_property
    def peaks(self) -> Floats:
        """Each scale's largest 0th, 2nd and 4th derivative along each axis, (3, R, D).

        Wide scales have large weights that cancel, so the weights give no useful bound. This is
        an estimate, from probes at the heaviest centres and a width away from others.
        """
        count, dimension = self.centres.shape
        some = int(np.clip(2**16 // count, 16, 64))
        rng = np.random.default_rng(0)
        peaks = np.zeros((3, len(self.widths), dimension))
        for scale, (width, weights) in enumerate(zip(self.widths, self.weights, strict=True)):
            heaviest = np.argsort(-np.abs(weights).sum(axis=1))[:some]
            beside = rng.choice(self.centres, some) + rng.normal(0, 0.7, (some, dimension)) * width
            probes = np.r_[self.centres[heaviest], beside]
            for rows in chunks(len(probes), count * dimension):
                u = squared_offsets(probes[rows] / width, self.centres / width)
                heights = rbf(u, np.ones((1, dimension)))
                u0 = heights @ weights
                u2, u4 = (u * heights) @ weights, (u * u * heights) @ weights
                # A Gaussian's derivatives are Hermite polynomials times the Gaussian.
                hermite = np.broadcast_arrays(u0, u2 - u0, u4 - 6 * u2 + 3 * u0)
                found = np.linalg.norm(hermite, axis=-1).max(axis=-1)
                peaks[:, scale] = np.maximum(peaks[:, scale], found / width ** [[0], [2], [4]])
        return peaks

    def _visit(self, points: Floats, work: Callable[[Ints, Ints | slice, Floats], None]) -> None:
        """Call `work` with chunks of the points, the centres near each, and the unit Gaussians."""

        def visit(share: list[tuple[Ints, Ints | slice]]) -> None:
            for rows, near in share:
                work(
                    rows, near, rbf(squared_offsets(points[rows], self.centres[near]), self.widths)
                )

        found = list(self._neighbourhoods(points))
        count = min(_SHARES, len(found) // _SHARES + 1)
        list(in_parallel(visit, [found[first::count] for first in range(count)]))

    def _neighbourhoods(self, points: Floats) -> Iterator[tuple[Ints, Ints | slice]]:
        """Chunks of the points, each with the centres near enough to matter there."""
        if not len(self.widths) or not len(points):
            return
        reach = (self.reach[:, None] * self.widths).max(axis=0)
        depth = len(self.widths) + len(reach)
        columns = np.ascontiguousarray(points.T)
        pending = [(np.arange(len(points)), np.arange(len(self.centres)))]
        while pending:
            rows, near = pending.pop()
            coordinates = columns.take(rows, axis=1)
            low, high = coordinates.min(axis=1), coordinates.max(axis=1)
            near = near[is_near_box(self.centres[near], low, high, reach)]
            axis = np.argmax((high - low) / reach)
            if len(rows) * len(near) * depth > _CHUNK and (high - low)[axis] > reach[axis]:
                left = coordinates[axis] < (low + high)[axis] / 2
                pending += [(rows[left], near), (rows[~left], near)]
            elif len(near):
                chosen = slice(None) if len(near) == len(self.centres) else near
                yield from ((rows[part], chosen) for part in chunks(len(rows), len(near) * depth))
