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
Sampled: TypeAlias = tuple[Lattice, Floats]  # A function as a lattice plus an affine, (D, D + 1).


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
        """Of the fixed space."""

    @property
    def moving_dimension(self) -> int:
        """The same, but for a section in a volume."""
        return self.dimension

    @serial_blas
    def __call__(self, points: ArrayLike) -> Floats:
        """Fixed points in the moving space."""
        return shaped_like(points, self.map(checked(points, self.dimension)))

    def inverse(self, points: ArrayLike) -> Floats:
        """Moving points in the fixed space. One that cannot be found is NaN, with a warning."""
        from itk_transforms.points.transforms.inverse import Inverse

        return Inverse(self)(points)

    @serial_blas
    def jacobian(self, points: ArrayLike) -> Floats:
        """The derivative of each moving coordinate (row) by each fixed one (column), (M, D, D)."""
        return shaped_like(points, self.derivative(checked(points, self.dimension)))

    def inverted(self) -> Transform:
        """The transform from moving to fixed space."""
        from itk_transforms.points.transforms.inverse import Inverse

        only, *others = self.parts
        return Inverse(self) if others or only is self else only.inverted()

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

    # What each kind supplies. Points are checked by now, and tolerances are moving lengths.

    @abstractmethod
    def map(self, points: Floats, tolerance: float | None = None) -> Floats: ...

    @abstractmethod
    def derivative(self, points: Floats) -> Floats: ...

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
    from itk_transforms.points.transforms.simpleitk import converted  # SimpleITK is loaded by now.

    return converted(given)


def checked(points: ArrayLike, dimension: int) -> Floats:
    return as_points(np.atleast_2d(points), dimension=dimension)


def shaped_like(points: ArrayLike, values: Floats) -> Floats:
    """The values without their first axis, if they are those of a single point."""
    return values[0] if np.ndim(points) == 1 else values
