"""What every map from fixed to moving space can do, and the chain and inverse of any of them."""

from __future__ import annotations

import math
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias, Union

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.atomic import atomic
from itk_transforms.points.arrays import Bools, Floats, as_points, frozen
from itk_transforms.points.linear import transform
from itk_transforms.points.threads import serial_blas
from itk_transforms.points.transforms.lattice import Axis, Lattice

if TYPE_CHECKING:
    import SimpleITK as sitk

TransformLike: TypeAlias = Union["Transform", "sitk.Transform"]
Sampled: TypeAlias = tuple[Lattice, Floats]  # A function as a lattice plus an affine, (D, D + 1).


class Transform(ABC):
    """A map from fixed to moving physical space (LPS). `b @ a` is `b` after `a`.

    The public methods take points, (M, D), or one point, (D,).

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
        return Inverse(self)(points)

    @serial_blas
    def jacobian(self, points: ArrayLike) -> Floats:
        """The derivative of each moving coordinate (row) by each fixed one (column), (M, D, D)."""
        return shaped_like(points, self.derivative(checked(points, self.dimension)))

    def inverted(self) -> Transform:
        """The transform from moving to fixed space."""
        only, *others = self.parts
        return Inverse(self) if others or only is self else only.inverted()

    def __matmul__(self, first: TransformLike) -> Transform:
        return chain(as_transform(first), self)

    def __rmatmul__(self, second: TransformLike) -> Transform:
        return chain(self, as_transform(second))

    def to_json(self) -> str:
        """The text that `save` writes."""
        from itk_transforms.points.storage import dumps  # It knows every kind of transform.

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
        return transform(self.matrix, points)

    def derivative(self, points: Floats) -> Floats:
        return np.tile(self.matrix[:-1, :-1], (len(points), 1, 1))

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        linear = self.matrix[:-1, :-1]  # A point off a section goes to the nearest one on it.
        points = (targets - self.matrix[:-1, -1]) @ np.linalg.pinv(linear).T
        return points, np.full(len(points), np.linalg.matrix_rank(linear) == self.dimension)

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


class Composite(Transform):
    """A transform that is nothing but its `parts`, one after another."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Transform, ...]: ...

    @property
    def dimension(self) -> int:
        return self.parts[0].dimension

    @property
    def moving_dimension(self) -> int:
        return self.parts[-1].moving_dimension

    def map(self, points: Floats, tolerance: float | None = None) -> Floats:
        for part, share in self._shares(tolerance):
            points = part.map(points, share)
        return points

    def derivative(self, points: Floats) -> Floats:
        *inner, last = self.parts
        jacobians = []
        for part in inner:
            jacobians.append(part.derivative(points))
            points = part.map(points)
        return reduce(np.matmul, reversed(jacobians), last.derivative(points))

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        stages: list[tuple[Transform, float | None, Floats | None]] = []
        for part, share in self._shares(tolerance):
            if stages and start is not None:
                start = stages[-1][0].map(start, stages[-1][1])
            stages.append((part, share, start))
        converged = np.ones(len(targets), bool)
        for part, share, start in reversed(stages):
            targets, reached = part.solve(targets, share, start)
            converged &= reached
        return targets, converged

    def step(self, tolerance: float) -> float:
        steps, stretch = [], 1.0
        for part in self.parts:
            steps.append(part.step(tolerance * stretch * part.stretch / self.stretch) / stretch)
            stretch *= part.stretch
        return min(steps)

    @property
    def resolution(self) -> float:
        before = np.cumprod([1.0] + [part.stretch for part in self.parts[:-1]])
        return float(np.max([part.resolution for part in self.parts] / before))

    @cached_property
    def stretch(self) -> float:
        return math.prod(part.stretch for part in self.parts)

    @property
    def in_3d(self) -> Transform:
        return chain(*(part.in_3d if part.dimension == 2 else part for part in self.parts))

    def _shares(self, tolerance: float | None) -> list[tuple[Transform, float | None]]:
        """Each part with the error that it may make, measured where it ends."""
        stretches = np.cumprod([part.stretch for part in self.parts]) / self.stretch
        shares = stretches / np.sqrt(len(self.parts))
        return [(p, tolerance and tolerance * s) for p, s in zip(self.parts, shares, strict=True)]


@dataclass(frozen=True, eq=False)
class Chain(Composite):
    """Transforms in the order in which they act. `b @ a` makes one."""

    links: tuple[Transform, ...]

    @property
    def parts(self) -> tuple[Transform, ...]:
        return self.links


@dataclass(frozen=True, eq=False)
class Inverse(Transform):
    """The inverse of a transform that has no closed form, solved point by point."""

    forward: Transform

    @property
    def dimension(self) -> int:
        return self.forward.moving_dimension

    @property
    def moving_dimension(self) -> int:
        return self.forward.dimension

    def inverted(self) -> Transform:
        return self.forward

    def map(
        self, points: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> Floats:
        found, converged = self.forward.solve(points, tolerance and tolerance / self.stretch, start)
        if converged.all():
            return found
        message = "The inverse is only approximate in places, where the warp folds or collapses."
        if tolerance is None:
            found[~converged] = np.nan
            message = (
                f"The inverse did not converge at {(~converged).sum()} of {len(found)} points, "
                "which are NaN: the warp folds or collapses there."
            )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return found

    def derivative(self, points: Floats) -> Floats:
        inverses: Floats = np.linalg.pinv(self.forward.derivative(self.forward.solve(points)[0]))
        return inverses

    def solve(
        self, targets: Floats, tolerance: float | None = None, start: Floats | None = None
    ) -> tuple[Floats, Bools]:
        found = self.forward.map(targets, tolerance and tolerance / self.stretch)
        return found, np.ones(len(found), bool)

    def step(self, tolerance: float) -> float:
        return self.forward.step(tolerance / self.stretch) / self.stretch

    @property
    def resolution(self) -> float:
        return self.forward.resolution / self.stretch

    @property
    def stretch(self) -> float:
        return 1 / self.forward.stretch

    @property
    def in_3d(self) -> Transform:
        return Inverse(self.forward.in_3d)


def chain(*transforms: Transform) -> Transform:
    """The transforms one after another, with neighbouring affines multiplied out."""
    parts: list[Transform] = []
    for part in (part for each in transforms for part in each.parts):
        if parts and parts[-1].moving_dimension != part.dimension:
            raise ValueError(
                f"a {part.dimension}D transform cannot follow a {parts[-1].moving_dimension}D one"
            )
        if parts and isinstance(part, Affine) and isinstance(last := parts[-1], Affine):
            parts[-1] = Affine(part.matrix @ last.matrix)
        else:
            parts.append(part)
    return parts[0] if len(parts) == 1 else Chain(tuple(parts))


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
