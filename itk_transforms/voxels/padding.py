"""Marking voxels as unknown (NaN): those outside a scan's field of view, or outside a mask."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from itk_transforms.points.arrays import Bools
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.gaussians import chunks
from itk_transforms.voxels.arrays import voxels_of
from itk_transforms.voxels.content import default_fill, has_placeholder
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.grid import Grid, writable
from itk_transforms.voxels.kinds import declare

_LOWEST = -1024  # Hounsfield units: where the usual 12-bit scale begins.


@dataclass(frozen=True, eq=False)
class Padding:
    """What lies outside the field of view: the voxels of one value within a region, [z, y, x].

    The rim of the field of view is a strong edge that is no part of the patient. Where it cuts
    through the patient, as in a cone-beam CT, it would be matched with the other scan's skin.
    """

    value: float
    region: Bools
    is_ct: bool = True

    @classmethod
    def of(cls, image: sitk.Image) -> Padding | None:
        """That of an image's first frame, if it has any."""
        grid, voxels, air = Grid.of(image), voxels_of(image)[0, ..., 0], default_fill(image)
        corner, anywhere = voxels[0, 0, 0], np.broadcast_to(True, grid.size[::-1])
        is_ct = air < 0  # Only a CT has a negative fill.
        if not is_ct or corner > air:
            return cls(corner, anywhere, is_ct) if has_placeholder(image) else None
        if corner < _LOWEST and voxels[0, -1, -1] == corner:
            is_blank = all((each == corner).all() for each in voxels)
            return None if is_blank else cls(corner, anywhere)
        # The padding has the value of air, so only its circular shape identifies it.
        outside = _beyond_circle((voxels != corner).any(axis=0), grid)
        rim = binary_dilation(outside) & ~outside
        is_edge = (voxels[:, rim] > air / 2).any()  # It is none where only air meets the rim.
        return cls(corner, np.broadcast_to(outside, grid.size[::-1])) if is_edge else None

    def within(self, window: tuple[slice, ...]) -> Padding:
        """That of a part of the voxels."""
        return replace(self, region=self.region[window])

    def mark(self, values: NDArray[np.float32]) -> None:
        """Write NaN over the padding, in a copy of the voxels."""
        outside = values == np.float32(self.value)
        outside &= self.region.reshape(values.shape)
        if self.is_ct:
            values.clip(_LOWEST, np.inf, out=values)
        np.copyto(values, np.nan, where=outside)


def without_padding(image: sitk.Image) -> sitk.Image:
    """A padded image's first frame, with NaN for the padding. Any other is returned as it is.

    >>> scan = sitk.GetImageFromArray(np.array([[-3024, -1000, 40, -3024]], np.int16))
    >>> sitk.GetArrayFromImage(without_padding(scan)).tolist()
    [[nan, -1000.0, 40.0, nan]]
    """
    if not isinstance(image, sitk.Image) or not (padding := Padding.of(image)):
        return image
    result = Grid.of(image).blank(sitk.sitkFloat32, 1)
    values = writable(result)
    voxels = voxels_of(image)[0].reshape(values.shape)

    def fill(rows: slice) -> None:
        values[rows] = voxels[rows]
        padding.within((rows,)).mark(values[rows])

    list(in_parallel(fill, list(chunks(len(values), values[0].size))))
    result = inherit(result, image)
    return declare(result, "ct") if padding.is_ct else result


def nan_outside_mask(image: sitk.Image, mask: sitk.Image) -> sitk.Image:
    """The first frame, with NaN outside the nonzero voxels of a mask on any grid.

    >>> scan, mask = (sitk.GetImageFromArray(np.uint8([row])) for row in ([7, 8], [0, 1]))
    >>> sitk.GetArrayFromImage(nan_outside_mask(scan, mask)).tolist()
    [[nan, 8.0]]
    """
    grid, voxels = Grid.of(image), voxels_of(image)[0]
    if mask.GetDimension() != grid.dimension:
        raise ValueError(f"the mask is {mask.GetDimension()}D, but its image is {grid.dimension}D")
    sampled = grid.sample(mask, sitk.sitkNearestNeighbor)
    inside = voxels_of(sampled)[0] != 0
    if not inside.any():
        raise ValueError("the mask is empty where its image lies")
    real = np.abs(voxels) if voxels.dtype.kind == "c" else voxels
    values = np.where(inside, real, np.float32("nan"))
    values = values.astype(np.float32, copy=False).reshape(*grid.size[::-1], -1)
    return inherit(grid.image(values if values.shape[-1] > 1 else values[..., 0]), image)


def _beyond_circle(seen: Bools, grid: Grid) -> Bools:
    """The pixels of a slice that are further from its centre than every pixel in `seen`."""
    x, y = ((np.arange(grid.size[n]) - (grid.size[n] - 1) / 2) * grid.spacing[n] for n in (0, 1))
    distances = np.hypot(x, y[:, None])
    beyond: Bools = distances > (distances[seen].max() if seen.any() else np.inf)
    return beyond
