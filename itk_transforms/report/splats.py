"""Surfaces drawn as small lit discs with a depth buffer (Pfister et al. 2000)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.surfaces.surface import Samples

_PIXELS = 360  # Along the longest side.
_BORDER = 12  # Pixels around the surfaces, which is also the largest radius of a disc.
_AMBIENT = 0.35  # The brightness of a face that is seen edge on.
_STEEPEST = 0.3  # The least cosine by which a disc's tilt gives its depth.


@dataclass(frozen=True, eq=False)
class Projection:
    """A parallel projection. `axes` are the rows right, down and away, in pixels per length."""

    axes: Floats
    corner: Floats
    size: tuple[int, int]

    @classmethod
    def around(cls, points: Floats) -> list[Projection]:
        """A projection along each principal axis, all at one scale, and none of them mirrored."""
        longest, middle, shortest = np.linalg.eigh(np.cov(points.T))[1].T[::-1]
        scale, projections = _PIXELS / np.ptp(points @ longest), []
        for right, down in (longest, middle), (longest, shortest), (middle, shortest):
            axes = scale * np.array([right, down, np.cross(right, down)])
            low, high = (points @ axes.T).min(axis=0), (points @ axes.T).max(axis=0)
            width = max(_PIXELS, int(high[0] - low[0])) + 2 * _BORDER
            height = int(high[1] - low[1]) + 2 * _BORDER
            projections.append(cls(axes, (low + high - [width, height, 0]) / 2, (width, height)))
        return projections

    def pixels(self, points: Floats) -> Floats:
        """The column, the row and the depth of each point."""
        return points @ self.axes.T - self.corner

    def drawn(self, layers: Sequence[tuple[Samples, Floats]]) -> np.ndarray:
        """RGBA bytes of surfaces, each with one colour or a colour for each sample."""
        width, height = self.size
        nearest, picture = np.full(width * height, np.inf), np.zeros((width * height, 4))
        scale = np.linalg.norm(self.axes[0])
        for samples, colours in layers:
            places, normals = self.pixels(samples.points), samples.normals @ self.axes.T / scale
            facing = np.abs(normals[:, 2:])
            lit = np.c_[colours * (_AMBIENT + (1 - _AMBIENT) * facing), np.ones(len(places))]
            slopes = -normals[:, :2] / np.copysign(facing.clip(_STEEPEST), normals[:, 2:])
            reach = int(np.clip(round(samples.spacing * scale), 1, _BORDER))
            for step in itertools.product(range(-reach, reach + 1), repeat=2):
                if math.hypot(*step) > reach + 1 / 2:
                    continue
                at = places[:, :2].astype(int) + step
                depths = places[:, 2] + ((at + 1 / 2 - places[:, :2]) * slopes).sum(axis=1)
                flat = np.ravel_multi_index((at[:, 1], at[:, 0]), (height, width), "clip")
                np.minimum.at(nearest, flat, depths)
                in_front = depths <= nearest[flat]
                picture[flat[in_front]] = lit[in_front]
        return (255 * picture).round().astype(np.uint8).reshape(height, width, 4)
