"""How an image is read between and beyond its voxels, and reading it so through a field."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.field import DERIVATIVE_RIM, Block, Field
from itk_transforms.images.sampler import Sampler
from itk_transforms.progress import Progress
from itk_transforms.voxels.content import default_fill
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.kinds import ORIENTED, declared
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.voxels.reorient import reorient

INTERPOLATORS = {
    "nearest": sitk.sitkNearestNeighbor,
    "linear": sitk.sitkLinear,
    "bspline": sitk.sitkBSpline,
    "lanczos": sitk.sitkLanczosWindowedSinc,
    "label": sitk.sitkLabelLinear,
}


@dataclass(frozen=True)
class Interpolation:
    """SimpleITK's constant for an interpolator, the fill, and whether values turn with the warp."""

    method: int
    fill: float
    is_oriented: bool

    @classmethod
    def of(cls, image: sitk.Image, interpolator: str | int, fill: float | None) -> Interpolation:
        """What was asked for, checked against the image, or else what suits it."""
        pixels = image.GetPixelIDTypeAsString()
        if image.GetDimension() > 4 or "label" in pixels or "complex" in pixels:
            raise ValueError(f"cannot warp a {image.GetDimension()}D image of {pixels}")
        method = _method(image, interpolator) if isinstance(interpolator, str) else interpolator
        fill = default_fill(image) if fill is None else _checked_fill(image, fill)
        return cls(method, fill, declared(image) in ORIENTED)

    def warp(
        self,
        voxels: np.ndarray,
        source: Grid,
        field: Field,
        out: np.ndarray,
        progress: Progress | None = None,
    ) -> None:
        """Fill `out`, on the field's grid, from `voxels`, on the `source` grid.

        Both are contiguous, and ordered [frame, z, y, x, channel].
        """
        voxels = voxels.reshape(-1, *source.size[::-1], voxels.shape[-1])
        out = out.reshape(-1, *field.grid.size[::-1], out.shape[-1])

        sampler = Sampler(voxels, source, field.grid, self.method, self.fill, field.job_size)

        def fill(block: Block) -> None:
            sampler.read(block, out)
            if self.is_oriented:
                _reorient(out[:, *block.window], block, field)

        field.visit(fill, progress, DERIVATIVE_RIM if self.is_oriented else 0)


def _reorient(warped: np.ndarray, block: Block, field: Field) -> None:
    """Turn a block of vectors or tensors, [frame, z, y, x, component], in place."""
    if not warped.any():
        return
    if field.ends_abruptly:
        jacobians = np.moveaxis(field.transform.derivative(block.grid.points()), 0, -1)
    else:
        jacobians = block.jacobians(np.result_type(warped, np.float32))
    values = warped.reshape(len(warped), -1, warped.shape[-1])
    reorient(values, jacobians)
    warped[...] = values.reshape(warped.shape)


def _method(image: sitk.Image, name: str) -> int:
    if name not in ("auto", *INTERPOLATORS):
        choices = ", ".join(["auto", *INTERPOLATORS])
        raise ValueError(f"interpolator must be one of {choices}, not {name!r}")
    if name == "label" and "vector" in image.GetPixelIDTypeAsString():
        raise ValueError("the label interpolator takes one value per voxel: use nearest")
    return int(INTERPOLATORS[choose_interpolator(image, name)])


def _checked_fill(image: sitk.Image, fill: float) -> float:
    kind = sitk.GetArrayViewFromImage(image).dtype
    if kind.kind in "iu" and not (
        np.iinfo(kind).min <= fill <= np.iinfo(kind).max and fill % 1 == 0
    ):
        raise ValueError(
            f"the fill value {fill:g} does not fit the image's pixels, which are {kind}"
        )
    return float(fill)
