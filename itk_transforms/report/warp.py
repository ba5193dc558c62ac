"""The transform as the script applies it, from the fixed volume's indices to the moving one's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.field import Field
from itk_transforms.points.arrays import Floats
from itk_transforms.points.interpolation import interpolate
from itk_transforms.report import paint
from itk_transforms.report.indices import index_matrix, index_of, matrix_of, padded_to_3d, point_at
from itk_transforms.voxels.grid import Grid, extended_axes

_MOST_NODES = 2**20
_FITTED = 2**12  # Nodes that the matrix is fitted to.
_FINEST = 1 / 16  # Voxels. The residuals are rounded to this step, or to a coarser one.


@dataclass(frozen=True, eq=False)
class SampledWarp:
    """A (3, 4) `matrix`, and the `residuals` that it leaves at the `nodes`, [z, y, x, 3]."""

    fixed: Grid
    moving: Grid
    nodes: Grid
    matrix: Floats
    residuals: np.ndarray

    @classmethod
    def of(cls, evaluation: Evaluation, fixed: Grid, moving: Grid) -> SampledWarp:
        """The nodes are those of the Jacobian, which resolve the warp."""
        nodes = Grid.of(evaluation.jacobian.image).at_most(_MOST_NODES)
        field, axes = Field(evaluation.transform, nodes), evaluation.transform.moving_dimension
        image = field.image(sitk.sitkVectorFloat32)
        shifts = np.nan_to_num(sitk.GetArrayViewFromImage(image).reshape(-1, field.grid.dimension))
        per_length = matrix_of(lambda points: index_of(moving, points[:, :axes]))[:, :axes]
        unmoved = matrix_of(lambda i: index_of(moving, point_at(field.grid, i)[:, :axes]))

        # The matrix takes up the shifts' linear trend, by least squares on homogeneous indices.
        index = np.indices((*nodes.size, 1)[2::-1], np.float32).reshape(3, -1)[::-1]
        index = np.r_[index, np.ones_like(index[:1])]
        residuals = per_length.astype(np.float32) @ shifts[:, :axes].T
        some = np.random.default_rng(0).integers(len(shifts), size=_FITTED)
        trend = np.linalg.lstsq(index[:, some].T.astype(float), residuals[:, some].T)[0].T
        residuals -= trend.astype(np.float32) @ index
        matrix = (unmoved + trend) @ np.r_[index_matrix(fixed, nodes), np.eye(4)[3:]]
        return cls(fixed, moving, nodes, matrix, residuals.T.reshape(*nodes.size[::-1], 3))

    def __call__(self, index: Floats) -> Floats:
        residuals = interpolate(self.nodes, self.residuals, point_at(self.fixed, index))
        return np.asarray(index @ self.matrix[:, :3].T + self.matrix[:, 3] + residuals)

    def for_script(self) -> dict[str, Any]:
        """The residuals are whole numbers of `step`, delta encoded so that they compress well.

        `back` undoes the matrix. `facing` undoes only its turn and its mean `stretch`, and gives
        physical lengths, so that the deformed grid is drawn square to the viewer.
        """
        step = max(_FINEST, float(np.abs(self.residuals).max()) / np.iinfo(np.int16).max)
        whole = np.rint(self.residuals / step).astype("<i2").reshape(-1, 3)
        whole[1:] -= whole[:-1].copy()
        long, spacing = (
            padded_to_3d(extended_axes(self.fixed), False),
            padded_to_3d(self.moving.spacing, 1),
        )
        linear = spacing[:, None] * self.matrix[:, :3] / padded_to_3d(self.fixed.spacing, 1) * long
        # The turn is the orthogonal factor of the polar decomposition, which the SVD gives.
        left, scales, right = np.linalg.svd(linear)
        rank = max(1, int(long.sum()))
        stretch = float(scales[:rank].mean()) or 1.0
        return {
            "matrix": self.matrix,
            "back": np.linalg.pinv(self.matrix[:, :3] * long),
            "facing": (left[:, :rank] @ right[:rank]).T * spacing / stretch,
            "stretch": stretch,
            "step": step,
            "residuals": raster(self.fixed, self.nodes, whole),
        }


def raster(fixed: Grid, grid: Grid, values: np.ndarray) -> dict[str, Any]:
    """Values on a grid of their own, with the matrix that leads there from the fixed indices."""
    size, matrix = padded_to_3d(grid.size, 1), index_matrix(fixed, grid)
    return {"size": size, "matrix": matrix, "packed": paint.deflated(values)}
