"""What was drawn on an image: a mask, a label map or structures."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import ImageLike, image_suffix
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import Same, ambiguity_error, laid_over
from itk_transforms.inputs.proportions import relocated
from itk_transforms.points.grid import Grid
from itk_transforms.voxels.arrays import voxels_of
from itk_transforms.voxels.padding import nan_outside_mask, without_padding

# A label map, a mask for each name, or the path of an RT Structure Set or a DICOM Segmentation.
Labels: TypeAlias = ImageLike | Mapping[str, ImageLike]


def mask_on(image: Image | None, mask: ImageLike, same: Same | None = None) -> sitk.Image:
    """A binary mask in the image's coordinates, from nonzero voxels or a file's only structure."""
    if isinstance(mask, str | os.PathLike) and image and _holds_structures(Path(mask)):
        from itk_transforms.files.dicom.regions import read_structures  # pydicom is slow to import.

        return read_structures(mask, image.voxels)
    drawn = _drawn_on(image, mask, same)
    grid = Grid.of(drawn)
    marked = voxels_of(drawn)[0, ..., :3].any(axis=-1)  # It may be in colour, from a paint program.
    return grid.image(np.reshape(marked, grid.size[::-1]).view(np.uint8))


def masked(image: Image, mask: ImageLike | None, same: Same | None = None) -> sitk.Image:
    """The image to compare, with NaN outside the mask if there is one."""
    if mask is None:
        return image.compared()
    return nan_outside_mask(without_padding(image.compared()), mask_on(image, mask, same))


def labels_on(
    image: Image | None, labels: Labels, side: str, same: Same | None = None
) -> sitk.Image | Mapping[str, sitk.Image]:
    """A label map, or a mask for each name, over the image's grid."""
    if isinstance(labels, Mapping):
        return {name: _drawn_on(image, mask, same) for name, mask in labels.items()}
    if not (isinstance(labels, str | os.PathLike) and _holds_structures(Path(labels))):
        return _drawn_on(image, labels, same)
    if image is None or image.data is None:
        raise ValueError(f"{labels} holds structures, which need their image: give `{side}`")
    return _Structures(Path(labels), image)


class _Structures(Mapping[str, sitk.Image]):
    """Each mask is made when it is asked for, since dozens would not fit in memory."""

    def __init__(self, path: Path, image: Image) -> None:
        from itk_transforms.files.dicom.regions import regions, structure_file

        self._grid = image.grid
        self._masks = dict(regions(structure_file(path), image.voxels))

    def __getitem__(self, name: str) -> sitk.Image:
        return self._grid.image(self._masks[name]().astype(np.uint8))

    def __iter__(self) -> Iterator[str]:
        return iter(self._masks)

    def __len__(self) -> int:
        return len(self._masks)


def _holds_structures(path: Path) -> bool:
    if image_suffix(path):
        return False
    from itk_transforms.files.dicom.regions import holds_structures

    return holds_structures(path)


def _drawn_on(image: Image | None, given: ImageLike, same: Same | None) -> sitk.Image:
    """A mask or label map in its image's coordinates, even if a paint program lost the DPI tag."""
    drawing = Image.of(given)
    if image is None:
        return drawing.voxels
    if image.grid.dimension == 3:
        drawing = drawing.raised()
    elif drawing.grid.dimension == 3:
        raise ValueError(f"{drawing.path or 'the mask or label map'} is 3D, but its image is 2D")
    if (laid := laid_over(drawing, image.canvas, same)) is None:
        raise ambiguity_error(drawing, image.canvas)
    return relocated(laid.voxels, image.stored, image.grid)
