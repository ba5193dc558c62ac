"""The affine map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from itk_transforms.caching import cached_property
from itk_transforms.points.arrays import Bools, Floats, frozen
from itk_transforms.points.linear import apply_matrix, pseudoinverse
from itk_transforms.points.transforms.base import Sampled, Transform
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.points.transforms.lattice import Axis, Lattice


@dataclass(frozen=True, eq=False)
class Affine(Transform):
    """p -> matrix (p, 1), for a homogeneous matrix. One of 4 x 3 puts a section in a volume.

    >>> Affine([[2, 0, 5], [0, 2, 0], [0, 0, 1]])([1, 1]).tolist()
    [7.0, 2.0]
    """

    matrix: Floats

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, dtype=np.float64)
        if matrix.shape not in ((3, 3), (4, 4), (4, 3)) or not np.isfinite(matrix).all():
            raise ValueError(f"expected a finite matrix of 3 x 3 or 4 x 4, not {matrix.tolist()}")
        if not np.allclose(matrix[-1], np.eye(matrix.shape[1])[-1]):
            raise ValueError(f"an affine matrix ends in the row 0 ... 0 1, not {matrix[-1]}")
        object.__setattr__(self, "matrix", frozen(matrix))

    @property
    def dimension(self) -> int:
        return int(self.matrix.shape[1] - 1)

    @property
    def moving_dimension(self) -> int:
        return len(self.matrix) - 1

    def inverted(self) -> Transform:
        invertible = np.linalg.matrix_rank(self.matrix[:-1, :-1]) == self.moving_dimension
        return Affine(np.linalg.inv(self.matrix)) if invertible else Inverse(self)

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        return apply_matrix(self.matrix, points)

    def derivative(self, points: Floats) -> Floats:
        return np.tile(self.matrix[:-1, :-1], (len(points), 1, 1))

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        return apply_matrix(self.pseudoinverse, targets), np.full(len(targets), self.is_invertible)

    @cached_property
    def pseudoinverse(self) -> Floats:
        """The matrix back to the fixed space."""
        return pseudoinverse(self.matrix)

    @cached_property
    def is_invertible(self) -> bool:
        """Whether no two points land on one."""
        return bool(np.linalg.matrix_rank(self.matrix[:-1, :-1]) == self.dimension)

    def step(self, tolerance: float) -> float:
        return np.inf

    @cached_property
    def stretch(self) -> float:
        return float(np.linalg.norm(self.matrix[:-1, :-1], 2)) or 1.0

    @property
    def in_3d(self) -> Affine:
        matrix = np.eye(4)
        if self.moving_dimension == 2:
            matrix[np.ix_([0, 1, 3], [0, 1, 3])] = self.matrix
        else:
            normal = np.cross(*self.matrix[:3, :2].T)
            matrix[:, [0, 1, 3]], matrix[:3, 2] = self.matrix, normal / self.stretch
        return Affine(matrix)

    def lattice(self, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Sampled:
        nodes = tuple(axis.nodes(axis.step * axis.count) for axis in axes)
        zeros = np.zeros((*(axis.count for axis in nodes), self.moving_dimension))
        return Lattice(nodes, (True,) * len(nodes), zeros), self.in_frame(frame)

    def in_frame(self, frame: Floats) -> Floats:
        """The map at `frame @ u` as an affine function of u."""
        affine: Floats = np.column_stack([self.matrix[:-1, :-1] @ frame, self.matrix[:-1, -1]])
        return affine
