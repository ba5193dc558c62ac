"""A mapping as a SimpleITK or ITK transform."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.images.field import Field, directed_on
from itk_transforms.images.spline import (
    image_of,
    nearest_affine,
    padded_domain,
    sampled_spline,
    to_sitk,
)
from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, TransformLike
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.points.transforms.warp import Warp
from itk_transforms.voxels.grid import Grid

_TOLERANCE = 0.03  # Voxels, for the linear interpolation of the field.
_ROUGH = 0.1  # Voxels, for the samples in the shells.
_MOST_BYTES = 2**33
_MARGINS = (0.5, 3.5, 15, 100)  # Of the shells, in sizes of the domain.
_CELLS = {2: 128, 3: 32}  # Across one shell.


class GaussianProcessTransform(sitk.CompositeTransform):  # type: ignore[misc]
    """The mapping as a `sitk.Transform`, for use on the grid of `fixed`.

    C++ never calls Python, so this carries samples of the mapping. A field holds it to 0.03 voxel
    at the voxels of `domain`: the grid of `fixed` with a tenth more on each side. Ever coarser
    B-splines hold it beyond, out to a hundred times that size. `TransformPoint` is exact
    everywhere.

    With `inverse`, it maps moving to fixed, and `fixed` is the grid in the moving space.

    >>> shift = Affine([[1, 0, 5], [0, 1, 0], [0, 0, 1]])
    >>> GaussianProcessTransform(shift, sitk.Image(8, 8, sitk.sitkUInt8)).TransformPoint((1, 2))
    (6.0, 2.0)
    """

    def __init__(
        self, mapping: TransformLike, fixed: ImageLike | Grid, *, inverse: bool = False
    ) -> None:
        self.mapping = mapping
        field = Field(*directed_on(mapping, fixed, inverse))
        self._transform, self._grid = field.transform, field.grid
        self.domain = padded_domain(self._grid).coarsened(_stride(field))
        linear = chain(self._transform)
        super().__init__([to_sitk([linear])] if isinstance(linear, Affine) else self._nest(field))
        self._count = self.GetNumberOfTransforms()

    @property
    def exact(self) -> Transform | None:
        """The transform that this one samples; None once more have been added to it."""
        return self._transform if self.GetNumberOfTransforms() == self._count else None

    def TransformPoint(self, point: Sequence[float]) -> tuple[float, ...]:
        """The mapping itself at this point."""
        if len(point) != self.GetDimension():
            raise ValueError(
                f"expected a point with {self.GetDimension()} coordinates, not {point}"
            )
        for index in reversed(range(self._count, self.GetNumberOfTransforms())):
            point = self.GetNthTransform(index).TransformPoint(point)
        return tuple(self._transform(point).tolist())

    def GetInverse(self) -> GaussianProcessTransform:
        """The inverse, on a grid around the image of this one's."""
        if self.exact is None:
            raise ValueError("more transforms were added to this one: invert each of them")
        grid = image_of(self._transform, self._grid)
        return GaussianProcessTransform(self._transform, grid, inverse=True)

    def to_itk(self) -> Any:
        """The same transform as an `itk.Transform`. It needs the `itk` package."""
        import itk

        dimension = self.GetDimension()
        composite = itk.CompositeTransform[itk.D, dimension].New()
        for index in range(self.GetNumberOfTransforms()):
            part = self.GetNthTransform(index)
            order = [3] * isinstance(part, sitk.BSplineTransform)
            twin = getattr(itk, part.GetName())[itk.D, dimension, *order].New()
            twin.SetFixedParameters(itk.OptimizerParameters[itk.D](part.GetFixedParameters()))
            if isinstance(part, sitk.DisplacementFieldTransform):
                field = part.GetDisplacementField()
                vectors = itk.array_view_from_image(twin.GetDisplacementField())
                vectors[:] = sitk.GetArrayViewFromImage(field)
            else:
                twin.SetParametersByValue(itk.OptimizerParameters[itk.D](part.GetParameters()))
            composite.AddTransform(twin)
        return composite

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if self.exact is None:
            return tuple(sitk.CompositeTransform(self).__reduce_ex__(protocol))
        return GaussianProcessTransform, (self._transform, self._grid), self.mapping

    def __setstate__(self, mapping: TransformLike) -> None:
        self.mapping = mapping

    def __deepcopy__(self, memo: object = None) -> Any:
        return pickle.loads(pickle.dumps(self))

    __copy__ = __deepcopy__

    def _nest(self, field: Field) -> list[sitk.Transform]:
        """The affine, the shells from the outside in, and the field; ITK applies the last first.

        Each of ITK's grids leaves alone what lies outside it. So the first to hold a point moves
        it, and also parks it beyond all the others, from where the affine brings it back.
        """
        if np.prod([*self.domain.size, 8 * self.domain.dimension], dtype=float) > _MOST_BYTES:
            raise ValueError(
                f"a field of {self.domain.size} vectors is over {_MOST_BYTES >> 30} GiB: "
                "use resample, which needs no whole field"
            )
        matrix, shells = _shells(Field(self._transform, self._grid, _ROUGH), self.domain)
        parking = 3 * np.ptp(shells[-1].grid.corners, axis=0)
        finer = 0.005 * (self._grid.spacing / self.domain.spacing).min()
        back = matrix.copy()
        back[:-1, -1] -= matrix[:-1, :-1] @ parking
        vectors = Field(Affine(back).inverted() @ self._transform, self.domain, finer).image()
        parked = [replace(shell, coefficients=shell.coefficients + parking) for shell in shells]
        outer = [to_sitk([shell]).GetNthTransform(1) for shell in reversed(parked)]
        return [to_sitk([Affine(back)]), *outer, sitk.DisplacementFieldTransform(vectors)]


def _shells(field: Field, domain: Grid) -> tuple[Floats, list[Spline]]:
    """The affine that the transform nears far away, and what it adds to that in ever larger boxes
    around the domain, each as coarse as it is large.

    ITK asks every shell at every point, so those in which the affine holds become a single cell.
    """
    longest, cells = (domain.spacing * domain.size).max(), _CELLS[domain.dimension]
    margins = [np.ceil(share * longest / domain.spacing).astype(int) for share in _MARGINS]
    boxes = [domain.padded(margin) for margin in margins]
    matrix = nearest_affine(field, boxes[-1])
    outermost = boxes[-1].coarsened(np.array(boxes[-1].size) - 1)
    zeros = np.zeros((*outermost.size, domain.dimension))
    far = [Spline(matrix, outermost, zeros, degree=1, bounded=True)]
    rest = Affine(matrix).inverted() @ field.transform
    while len(boxes) > 1 and _is_identity(rest, boxes[-2], boxes[-1], field.tolerance):
        boxes.pop()

    def shell(box: Grid) -> Spline:
        return sampled_spline(field, box, (box.spacing * box.size).max() / cells, matrix)[0]

    near = list(in_parallel(shell, boxes))
    return matrix, near + far * (len(boxes) < len(margins))


def _is_identity(transform: Transform, inner: Grid, outer: Grid, tolerance: float) -> bool:
    """Whether it moves nothing between two boxes, as far as a shell could tell."""
    probes = outer.at_most(_CELLS[outer.dimension] ** outer.dimension)
    field = Field(transform, probes, tolerance / probes.spacing.min() / 2)
    shifts = sitk.GetArrayFromImage(field.image()).reshape(-1, outer.dimension)
    return bool(np.abs(shifts[~inner.contains(probes.points())]).max() < tolerance)


def _stride(field: Field) -> np.ndarray:
    """How many voxels apart samples may lie, given that ITK interpolates them linearly."""
    if not isinstance(warp := chain(field.transform), Warp):
        return np.ones(field.grid.dimension)
    curvature = warp.gaussians.peaks[1].sum() + 1e-300
    step = np.sqrt(8 * _TOLERANCE * field.voxel / curvature)
    stride: np.ndarray = np.clip(step / field.grid.spacing, 1, 16)
    return stride
