"""What every map from fixed to moving space can do.

The kinds of transform build on this file, and `inverted`, `@` and `load` return such kinds. So it
imports them where it makes one. No other file may close a circle of imports.
"""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.atomic import atomic
from itk_transforms.points.arrays import Bools, Floats, as_points
from itk_transforms.points.threads import serial_blas
from itk_transforms.points.transforms.lattice import Axis, Lattice

if TYPE_CHECKING:
    import SimpleITK as sitk

TransformLike: TypeAlias = Union["Transform", "sitk.Transform"]
# A function on a grid, as the sum of a lattice and an affine function, (D, D + 1).
Sampled: TypeAlias = tuple[Lattice, Floats]


class Transform(ABC):
    """A map from fixed to moving physical space (LPS). `b @ a` is `b` after `a`.

    The public methods take points, (M, D), or one point, (D,).

    >>> from itk_transforms import Affine
    >>> shift = Affine([[1, 0, 5], [0, 1, 0], [0, 0, 1]])
    >>> double = Affine(np.diag([2, 2, 1]))
    >>> (double @ shift)([1, 1]).tolist(), (double @ shift).inverse([12, 2]).tolist()
    ([12.0, 2.0], [1.0, 1.0])
    """

    @property
    @abstractmethod
    def dimension(self) -> int:
        """The dimension of the fixed space."""

    @property
    def moving_dimension(self) -> int:
        """The dimension of the moving space. It differs only for a section in a volume."""
        return self.dimension

    @serial_blas
    def __call__(self, points: ArrayLike) -> Floats:
        """Fixed points in the moving space."""
        return shaped_like(points, self.map(checked_points(points, self.dimension)))

    def inverse(self, points: ArrayLike) -> Floats:
        """Moving points in the fixed space. One that cannot be found is NaN, with a warning."""
        from itk_transforms.points.transforms.inverse import Inverse

        return Inverse(self)(points)

    @serial_blas
    def jacobian(self, points: ArrayLike) -> Floats:
        """The derivative of each moving coordinate (row) by each fixed one (column), (M, D, D)."""
        return shaped_like(points, self.derivative(checked_points(points, self.dimension)))

    def inverted(self) -> Transform:
        """The transform from moving to fixed space."""
        from itk_transforms.points.transforms.inverse import Inverse

        first, *others = self.parts
        if others or first is self:
            return Inverse(self)
        return first.inverted()  # A lone part, such as an affine, may have a closed form.

    def __matmul__(self, first: TransformLike) -> Transform:
        from itk_transforms.points.transforms.chain import chain

        return chain(as_transform(first), self)

    def __rmatmul__(self, second: TransformLike) -> Transform:
        return as_transform(second) @ self

    def to_json(self) -> str:
        """The text that `save` writes."""
        from itk_transforms.points.storage import dumps

        return dumps(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The transform in the text of `to_json`."""
        from itk_transforms.points.storage import loads

        if not isinstance(loaded := loads(text), cls):
            raise ValueError(f"this is not a {cls.__name__}: open it with Transform.load")
        return loaded

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, which `load` turns into the same numbers."""
        with atomic(path) as scratch:
            scratch.write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open what `save` or a command wrote."""
        try:
            return cls.from_json(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    # Each kind of transform supplies the methods below. They take points that have been checked.
    # A tolerance is the error that is allowed, as a length in the moving space.

    @abstractmethod
    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        """The mapped points. Without a tolerance they are as exact as this kind can make them."""

    @abstractmethod
    def derivative(self, points: Floats) -> Floats:
        """The Jacobian matrices at the points."""

    @abstractmethod
    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        """The points that map nearest to the targets, and whether each one reaches its target."""

    @abstractmethod
    def step(self, tolerance: float) -> float:
        """About the step at which a cubic B-spline follows the transform this closely."""

    @property
    @abstractmethod
    def stretch(self) -> float:
        """The typical length that a unit of length is mapped to."""

    @property
    @abstractmethod
    def in_3d(self) -> Transform:
        """A 2D transform as the 3D one that does the same in every plane of constant z."""

    @property
    def resolution(self) -> float:
        """The step of the samples that the transform was given by, or 0 for a formula."""
        return 0.0

    @property
    def parts(self) -> tuple[Transform, ...]:
        """The simple transforms that make up this one, in the order in which they act."""
        return (self,)

    def lattice(self, frame: Floats, axes: Sequence[Axis], tolerance: float) -> Sampled | None:
        """Where the points `frame @ u` of a grid go, if this kind has a quick way to tell."""
        return None


def as_transform(given: TransformLike) -> Transform:
    """A `Transform` as it is, or the one that equals a SimpleITK transform."""
    if isinstance(given, Transform):
        return given
    if not hasattr(given, "Downcast"):
        raise ValueError(
            "expected a Mapping, another Transform or a SimpleITK transform, "
            f"not {type(given).__name__}"
        )
    from itk_transforms.points.transforms.simpleitk import (
        from_simpleitk,  # SimpleITK is loaded by now.
    )

    return from_simpleitk(given)


def checked_points(points: ArrayLike, dimension: int) -> Floats:
    return as_points(np.atleast_2d(points), dimension=dimension)


def shaped_like(points: ArrayLike, values: Floats) -> Floats:
    """The values without their first axis, if they are those of a single point."""
    return values[0] if np.ndim(points) == 1 else values
