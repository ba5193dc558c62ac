"""Sums of Gaussians on grids, through cubic B-splines.

Two facts make a dense field nearly free. A Gaussian factorises along the axes of a grid, so one
scale on a grid is a matrix product. And a cubic B-spline of step h blurs as a Gaussian of variance
h^2 / 3 does, but for h^4 / 360 of the fourth derivative, so the spline's coefficients are samples
of slightly narrower Gaussians. Each scale is therefore sampled no finer than it needs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import Gaussians, is_near_box
from itk_transforms.points.transforms.lattice import Axis, Lattice, affine_on

_TILE = 24**3  # Nodes in one matrix product, where a scale is narrow enough to be local.


@dataclass(frozen=True, eq=False)
class Terms:
    """An affine function plus Gaussians, narrowest scale first, with the step that each needs."""

    affine: Floats
    gaussians: Gaussians
    steps: Floats

    def lattice(self, nodes: Sequence[Axis], smooth: Sequence[bool]) -> Lattice:
        blur = np.array([axis.step**2 / 3 for axis in nodes]) * smooth
        sharper = replace(self, gaussians=self.gaussians.sharpened(blur))
        return Lattice(tuple(nodes), tuple(smooth), sharper.on(nodes))

    def on(self, axes: Sequence[Axis]) -> Floats:
        """The values on a grid: the narrowest scale directly, the others from a coarser grid."""
        if not len(self.steps):
            return affine_on(self.affine, axes)
        nodes, smooth = Lattice.layout(axes, self.steps.min(axis=0))
        if any(smooth):
            return self.lattice(nodes, smooth).on(axes)
        wider = self.gaussians.scales(slice(1, None))
        values = Terms(self.affine, wider, self.steps[1:]).on(axes)
        width, weights = self.gaussians.widths[0], self.gaussians.weights[0]
        reach = self.gaussians.reach[0]
        coordinates = [axis.coordinates / w for axis, w in zip(axes, width, strict=True)]
        _add_scale(values, coordinates, self.gaussians.centres / width, weights, reach)
        return values


def _add_scale(
    values: Floats, coordinates: list[Floats], centres: Floats, weights: Floats, reach: float
) -> None:
    """Add Gaussians of unit width to a grid of values, tile by tile."""
    tiles = list(_tiles(values, coordinates, centres, weights, reach))
    list(in_parallel(lambda tile: _add_to_tile(*tile), tiles))


def _tiles(
    values: Floats, coordinates: list[Floats], centres: Floats, weights: Floats, reach: float
) -> Iterator[tuple[Floats, list[Floats], Floats, Floats]]:
    """Views of the values, each with its coordinates and the Gaussians that reach it."""
    low, high = np.array([along[[0, -1]] for along in coordinates]).T
    near = is_near_box(centres, low, high, reach)
    centres, weights = centres[near], weights[near]
    if not len(centres):
        return
    if values[..., 0].size <= _TILE:
        yield values, coordinates, centres, weights
        return
    longest = int(np.argmax(high - low))
    half = values.shape[longest] // 2
    for part in slice(half), slice(half, None):
        halved = [c[part] if axis == longest else c for axis, c in enumerate(coordinates)]
        yield from _tiles(
            values[(slice(None),) * longest + (part,)], halved, centres, weights, reach
        )


def _add_to_tile(
    values: Floats, coordinates: list[Floats], centres: Floats, weights: Floats
) -> None:
    for start in range(0, len(centres), 512):
        some = slice(start, start + 512)
        *slow, fast = (
            np.exp(-0.5 * np.minimum((along[:, None] - centre) ** 2, 80))
            for along, centre in zip(coordinates, centres[some].T, strict=True)
        )
        left = slow[0] if len(slow) == 1 else (slow[0][:, None] * slow[1])
        right = fast[:, None] * weights[some].T
        count = fast.shape[1]
        values += (left.reshape(-1, count) @ right.reshape(-1, count).T).reshape(values.shape)
