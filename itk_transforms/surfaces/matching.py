"""Closest points between two surfaces that nearly coincide, found from both sides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.threads import in_parallel
from itk_transforms.surfaces.surface import Samples, dot, unit

_CANDIDATES = 8  # Nearest samples, which reach the far side of a thin plate.
_CONCENTRATION = 3.0  # Of a partner's normal (von Mises-Fisher): within about 45 degrees.
_LEAST_DOUBT = 1e-3  # The least probability that a face is wound against the others.


@dataclass(frozen=True, eq=False)
class Matches:
    """Rows of the fixed samples, each with the plane on which it should lie.

    Attributes:
        overlap: From 0 to 1. A point whose place is broken off the other surface gets 0, since it
            is not its partner's closest point in turn (Pajdla and Van Gool, 1995).
        winding: The share of the partners whose normals point the same way: 1 for two meshes, 0
            if one is inside out, and 1/2 for a cloud.
    """

    rows: Ints
    partners: Floats
    normals: Floats
    overlap: Floats
    winding: float

    @classmethod
    def between(cls, fixed: Samples, moving: Samples, count: int, winding: float) -> Matches:
        """For so many points of each surface. `winding` is that of the matches before these."""
        ways = [(fixed, moving, count, winding), (moving, fixed, count, winding)]
        (onward, detours), (back, others) = in_parallel(lambda way: _closest(*way), ways)
        ours, theirs = np.r_[np.arange(len(onward)), back], np.r_[onward, np.arange(len(back))]
        first, second = fixed[ours], moving[theirs]
        cosines = dot(first.normals, second.normals)
        # The mean of both normals is exact on a curved surface (Rusinkiewicz, 2019). The normal of
        # the denser samples is better known, and gets more weight.
        signs = np.where(cosines < 0, -1, 1)[:, None]
        normals = unit(
            first.normals / fixed.spacing**2 + signs * second.normals / moving.spacing**2
        )
        offsets, sides = second.points - first.points, [len(onward), len(back)]
        typical = min(map(np.median, np.split(dot(offsets, offsets), sides[:1])))
        reach = 2 * np.sqrt(np.repeat([fixed.spacing, moving.spacing], sides) ** 2 + typical)
        overlap = np.exp(-((np.r_[detours, others] / reach) ** 2)) + np.finfo(float).eps
        if fixed.is_oriented and moving.is_oriented:
            winding = float(np.average(cosines > 0, weights=overlap))
        return cls(ours, second.points, normals, overlap, winding)


def _closest(source: Samples, target: Samples, count: int, winding: float) -> tuple[Ints, Floats]:
    """The likeliest partner of each of the first points, and each round trip's error.

    A partner is chosen by its place and by its normal, which tells a plate's two sides apart. The
    error is the distance from a point to the sample that is closest to its partner.
    """
    points, normals = source.points[:count], source.normals[:count]
    distances, rows = target.tree.query(points, _CANDIDATES)
    agreement = _CONCENTRATION * dot(normals[:, None], target.normals[rows])
    same = np.clip(winding, _LEAST_DOUBT, 1 - _LEAST_DOUBT)
    by_normal = np.logaddexp(np.log(same) + agreement, np.log(1 - same) - agreement)
    best = (by_normal - (distances / target.spacing) ** 2 / 2).argmax(axis=1)
    partners = rows[np.arange(len(rows)), best]
    ends = source.points[source.tree.query(target.points[partners])[1]]
    return partners, np.linalg.norm(ends - points, axis=1)
