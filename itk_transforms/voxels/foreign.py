"""numpy's, ANTs' and itk's images as SimpleITK's, and back.

None of those libraries is imported for this: whoever holds one of its images has loaded it.
"""

import sys
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from itk_transforms.voxels.arrays import voxel_type
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.positions import mark_unplaced

# Each library that has images of its own, and an attribute that only those have.
_LIBRARIES = {"nibabel": "affine", "ants": "has_components", "itk": "GetBufferedRegion"}
_COLOURS = (3, 4)  # RGB and RGBA


def library_of(image: object) -> str | None:
    """The name of the image's library, if that is "nibabel", "ants" or "itk"."""
    packages = {base.__module__.partition(".")[0] for base in type(image).__mro__}
    for name, attribute in _LIBRARIES.items():
        if name in packages and hasattr(image, attribute):
            return name
    return None


def from_array(array: np.ndarray, spacing: ArrayLike | None = None) -> sitk.Image:
    """An array [z, y, x] as an image: in pixels, or with a `spacing` in mm that is ordered x, y, z.

    A last axis of length 3 or 4 holds colours, unless `spacing` has a number for it. If the array
    has three axes and `spacing` two numbers, the last axis holds channels, whatever its length. A
    fourth axis in front is time. Masked values count as NaN, or as 0 in an array of integers.

    >>> from_array(np.zeros((20, 30, 3)), spacing=[0.5, 2]).GetSize()
    (30, 20)
    """
    if array.dtype.kind not in "buifc" or not array.size:
        raise ValueError(f"expected an array of numbers, not {array.dtype} in shape {array.shape}")
    sizes = None if spacing is None else np.array(spacing, float)
    count = None if sizes is None else sizes.size
    has_colours = array.ndim > 2 and array.shape[-1] in _COLOURS and count != array.ndim
    has_channels = has_colours or (array.ndim == 3 and count == 2)
    dimension = array.ndim - 1 if has_channels else array.ndim
    if dimension not in (2, 3, 4):
        raise ValueError(f"expected an array of 2 to 4 axes as an image, not shape {array.shape}")
    if isinstance(array, np.ma.MaskedArray):
        array = array.filled(np.nan if array.dtype.kind == "f" else 0)
    image = sitk.GetImageFromArray(array.astype(voxel_type(array.dtype), copy=False), has_channels)
    grid = Grid.of(image)
    if sizes is None:
        in_pixels = grid.calibrated(grid.spacing, ("px",) * grid.dimension, measured=False)
        return mark_unplaced(in_pixels.place(image))
    if sizes.shape not in ((), (grid.dimension,)) or not ((sizes > 0) & (sizes < np.inf)).all():
        raise ValueError(
            f"expected `spacing` as one positive number, or {grid.dimension} with x first, not "
            f"{spacing!r}"
        )
    lengths = np.broadcast_to(sizes, grid.dimension).tolist()
    image.SetSpacing([*lengths, *image.GetSpacing()[grid.dimension :]])
    return mark_unplaced(image)


def to_array(image: sitk.Image, like: np.ndarray) -> np.ndarray:
    """The voxels in the type of the array that they were made from, which ITK may not have."""
    voxels: np.ndarray = sitk.GetArrayFromImage(image)
    voxels = voxels.astype(like.dtype, copy=False)
    return np.ma.MaskedArray(voxels, np.isnan(voxels)) if np.ma.isMaskedArray(like) else voxels


def from_ants(image: Any) -> sitk.Image:
    """ANTs shares ITK's physical space, but indexes its arrays x first."""
    voxels = image.numpy()
    voxels = voxels.transpose(*range(image.dimension)[::-1], *range(image.dimension, voxels.ndim))
    return _image_at(voxels, image.origin, image.spacing, image.direction)


def to_ants(image: sitk.Image, like: Any) -> Any:
    voxels, axes = sitk.GetArrayViewFromImage(image), image.GetDimension()
    return sys.modules["ants"].from_numpy(
        voxels.transpose(*range(axes)[::-1], *range(axes, voxels.ndim)).copy(),
        origin=image.GetOrigin(),
        spacing=image.GetSpacing(),
        direction=np.reshape(image.GetDirection(), (axes, axes)),
        has_components=voxels.ndim > axes,
        is_rgb=like.is_rgb,
    )


def from_itk(image: Any) -> sitk.Image:
    """The first voxel of itk's image need not have the index 0, as it must in SimpleITK."""
    itk = sys.modules["itk"]
    voxels = itk.array_view_from_image(image)
    origin = image.TransformIndexToPhysicalPoint(image.GetBufferedRegion().GetIndex())
    return _image_at(
        voxels, origin, image.GetSpacing(), itk.array_from_matrix(image.GetDirection())
    )


def to_itk(image: sitk.Image, like: Any) -> Any:
    itk, axes = sys.modules["itk"], image.GetDimension()
    voxels = sitk.GetArrayFromImage(image)
    template, (pixel, _) = itk.template(like)
    result = itk.image_from_array(voxels, ttype=template[pixel, axes])
    result.SetOrigin(image.GetOrigin())
    result.SetSpacing(image.GetSpacing())
    result.SetDirection(itk.matrix_from_array(np.reshape(image.GetDirection(), (axes, axes))))
    return result


def _image_at(voxels: np.ndarray, origin: Any, spacing: Any, direction: Any) -> sitk.Image:
    """Voxels [z, y, x] or [z, y, x, component] with a geometry in ITK's physical space."""
    image = sitk.GetImageFromArray(voxels, isVector=voxels.ndim > len(origin))
    image.SetOrigin(list(origin))
    image.SetSpacing(list(spacing))
    image.SetDirection(np.ravel(direction).tolist())
    return image
