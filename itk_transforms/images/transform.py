"""A mapping as a SimpleITK or ITK transform."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from typing import Any

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.field import Field
from itk_transforms.images.grid import Grid
from itk_transforms.images.spline import (
    affine_transform,
    nearest_affine,
    padded_domain,
)
from itk_transforms.points.mapping import Mapping

_TOLERANCE = 0.03  # Voxels, for the linear interpolation of the field.
_MOST_BYTES = 2**33


class GaussianProcessTransform(sitk.CompositeTransform):  # type: ignore[misc]
    """The mapping as a `sitk.Transform`, for use on the grid of `fixed`.

    C++ never calls Python, so this carries an affine and a sampled field. They cover `domain`:
    the grid of `fixed` with a tenth more on each side. Beyond it, ITK's filters apply the affine
    alone, so make the transform for the largest grid that you will resample onto.
    `TransformPoint` is right everywhere.

    With `inverse`, it maps moving to fixed, and `fixed` is the grid in the moving space.
    """

    def __init__(
        self, mapping: Mapping, fixed: sitk.Image | Grid, *, inverse: bool = False
    ) -> None:
        self.mapping, self._grid, self._inverse = mapping, Grid.of(fixed), inverse
        fine = Field(mapping, self._grid, inverse=inverse)
        stride = _stride(fine)
        self.domain = padded_domain(self._grid).coarsened(stride)
        if np.prod([*self.domain.size, 8 * self.domain.dimension], dtype=float) > _MOST_BYTES:
            raise ValueError(
                f"a field of {self.domain.size} vectors is over {_MOST_BYTES >> 30} GiB: "
                "use resample, which needs no whole field"
            )
        field = Field(mapping, self.domain, inverse=inverse, tolerance=0.005 / stride.max())
        self._matrix = field.before = nearest_affine(field, padded_domain(self._grid))
        sampled = sitk.DisplacementFieldTransform(field.image())
        super().__init__([affine_transform(self._matrix), sampled])

    def TransformPoint(self, point: Sequence[float]) -> tuple[float, ...]:
        """The mapping itself at this point, inside the domain or not."""
        if self.GetNumberOfTransforms() != 2:  # More were added, which only ITK can apply.
            return self._composed(point)
        dimension = self.mapping.dimension
        function = self.mapping.inverse if self._inverse else self.mapping
        if len(point) != self.GetDimension():
            raise ValueError(
                f"expected a point with {self.GetDimension()} coordinates, not {point}"
            )
        return (*function(np.array(point[:dimension])).tolist(), *point[dimension:])

    def GetInverse(self) -> GaussianProcessTransform:
        """The inverse, on a grid around the image of this one's."""
        sample = self._grid.coarsened(np.maximum(1, (np.array(self._grid.size) - 1) / 8)).points()
        field = Field(self.mapping, self._grid, inverse=self._inverse)
        stretch = field.warp.stretch ** (-1 if self._inverse else 1)
        spacing = np.exp(np.log(self._grid.spacing).mean()) * stretch
        grid = Grid.around(field.mapped(sample), spacing)
        return GaussianProcessTransform(self.mapping, grid, inverse=not self._inverse)

    def to_itk(self) -> Any:
        """The same affine and field as an `itk.Transform`. It needs the `itk` package."""
        import itk

        dimension = self.domain.dimension
        native = self.GetNthTransform(1)
        vectors = sitk.GetArrayFromImage(native.GetDisplacementField())
        image = itk.Image[itk.Vector[itk.D, dimension], dimension].New()
        image.SetRegions(self.domain.size)
        image.Allocate()
        itk.array_view_from_image(image)[:] = vectors
        image.SetOrigin(self.domain.origin.tolist())
        image.SetSpacing(self.domain.spacing.tolist())
        image.SetDirection(itk.matrix_from_array(np.ascontiguousarray(self.domain.direction)))
        field = itk.DisplacementFieldTransform[itk.D, dimension].New()
        field.SetDisplacementField(image)
        affine = itk.AffineTransform[itk.D, dimension].New()
        affine.SetMatrix(itk.matrix_from_array(self._matrix[:-1, :-1].copy()))
        affine.SetTranslation(self._matrix[:-1, -1].tolist())
        composite = itk.CompositeTransform[itk.D, dimension].New()
        composite.AddTransform(affine)
        composite.AddTransform(field)
        return composite

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if self.GetNumberOfTransforms() != 2:
            return tuple(sitk.CompositeTransform(self).__reduce_ex__(protocol))
        return _rebuilt, (self.mapping, self._grid, self._inverse)

    def __deepcopy__(self, memo: object = None) -> Any:
        return pickle.loads(pickle.dumps(self))

    __copy__ = __deepcopy__

    def _composed(self, point: Sequence[float]) -> tuple[float, ...]:
        inner = point
        for index in range(self.GetNumberOfTransforms() - 1, 1, -1):
            inner = self.GetNthTransform(index).TransformPoint(inner)
        if not self.domain.contains(inner):
            raise ValueError(f"{tuple(point)} falls outside the domain of the transform")
        return tuple(super().TransformPoint(point))


def _rebuilt(mapping: Mapping, grid: Grid, inverse: bool) -> GaussianProcessTransform:
    return GaussianProcessTransform(mapping, grid, inverse=inverse)


def _stride(field: Field) -> np.ndarray:
    """How many voxels apart samples may lie, given that ITK interpolates them linearly."""
    if field.inverse:
        return np.ones(field.grid.dimension)
    curvature = field.warp.gaussians.peaks[1].sum() + 1e-300
    step = np.sqrt(8 * _TOLERANCE * field.voxel / curvature)
    stride: np.ndarray = np.clip(step // field.grid.spacing, 1, 16)
    return stride
