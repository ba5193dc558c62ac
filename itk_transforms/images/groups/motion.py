"""A series' motion in numbers, as fMRIPrep names them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from itk_transforms.images.groups.group import Aligned
from itk_transforms.inputs.proportions import regridded
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import apply_matrix, least_squares
from itk_transforms.points.pairs import SIDES
from itk_transforms.voxels.spacing import to_scale

COLUMNS = "trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z", "framewise_displacement"

_HEAD = 50  # The radius, in mm, at which Power et al. (2012) count a rotation as a displacement.


@dataclass(frozen=True, eq=False)
class Motion:
    """The rigid part of each frame's motion from the first, about the image's centre.

    Attributes:
        values: (frame, column), NaN where it is not known. A scan's axes are RAS, and a picture's
            are its own. Angles are in radians, about x, then y, then z.
    """

    values: Floats
    unit: str

    @classmethod
    def of(cls, series: Aligned) -> Motion:
        grid, (unit, length) = series.common.grid, series.common.canvas.distances
        centre, axes = grid.corners.mean(axis=0), grid.dimension
        points = (centre + grid.at_most(2**7).points()) / 2
        signs = np.array([-1, -1, 1] if series.common.is_placed else [1, 1, 1])
        values = np.full((len(series.members), len(COLUMNS)), np.nan)
        for row in series.results.rows:
            mapping = series.mapping(row)
            assert mapping
            stored = [mapping.images[side].grid for side in SIDES]
            in_scale = regridded(mapping, stored, [grid, to_scale(stored[1], stored[0])[0]])
            matrix = least_squares(points, in_scale(points), "rigid")
            turn, shift = np.eye(3), np.zeros(3)
            turn[:axes, :axes] = matrix[:-1, :-1]
            shift[:axes] = (apply_matrix(matrix, centre[None])[0] - centre) / length
            angles = Rotation.from_matrix(turn * np.outer(signs, signs)).as_euler("xyz")
            values[row, :6] = *(signs * shift), *angles
        # A picture shows no head, so its rotations count at a quarter of its width.
        width = np.ptp(grid.corners, axis=0).max() / length
        radius = _HEAD if series.common.is_placed else width / 4
        steps = np.diff(values[:, :6], axis=0)
        steps[:, 3:] = radius * ((steps[:, 3:] + np.pi) % (2 * np.pi) - np.pi)
        values[1:, 6] = np.abs(steps).sum(axis=1)
        return cls(values, unit)

    def table(self) -> str:
        """The values as tab-separated text, with "n/a" for what is not known, as in BIDS."""
        rows = [
            ["n/a" if np.isnan(x) else f"{x:z.6g}" for x in row] for row in self.values.round(9)
        ]
        return "".join("\t".join(row) + "\n" for row in (COLUMNS, *rows))
