"""A label image with a blob painted on each landmark, as ANTs' users make them."""

import warnings
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.files.images import is_picture, read_image
from itk_transforms.files.landmarks.listing import Listing
from itk_transforms.voxels.grid import Grid
from itk_transforms.wording import abridged_list

_EXPECTED = "expected a label image with one blob for each landmark, each of its own value"
_MOST_STRAY = 0.1  # This share of a value's voxels may lie apart from its blob, and is left out.


def read(path: Path) -> list[Listing]:
    """Each blob's centroid, named by its value."""
    image = read_image(path)
    grid, voxels = Grid.of(image), sitk.GetArrayViewFromImage(image)
    if voxels.ndim != grid.dimension:
        raise ValueError(f"it is an image of several channels or frames; {_EXPECTED}")
    painted = np.argwhere(np.nan_to_num(voxels))
    if len(painted) > voxels.size / 2:
        raise ValueError(f"it is an image with little background; {_EXPECTED}")
    labels, centres, with_strays = [], [], []
    values, which = np.unique(voxels[tuple(painted.T)], return_inverse=True)
    groups = ndimage.value_indices(which) if len(painted) else {}
    for number, (rows,) in groups.items():
        blob = _largest_component(painted[rows])
        if values[number] % 1 or len(blob) < (1 - _MOST_STRAY) * len(rows):
            raise ValueError(f"its value {values[number]:g} is not one blob; {_EXPECTED}")
        labels.append(str(int(values[number])))
        centres.append(blob.mean(axis=0)[::-1])
        if len(blob) < len(rows):
            with_strays.append(labels[-1])
    if with_strays:
        message = f"Left out voxels that lie apart from the blobs {abridged_list(with_strays)}."
        warnings.warn(message, stacklevel=2)
    if not centres:
        return []
    if is_picture(path):  # A paint program may have lost its picture's pixel size.
        return [Listing(np.array(centres).tolist(), labels, ("index",))]
    return [Listing(grid.to_physical(centres).tolist(), labels, ("lps",))]


def _largest_component(indices: np.ndarray) -> np.ndarray:
    """The indices of the largest connected component. Diagonal neighbours are connected."""
    within = tuple((indices - indices.min(axis=0)).T)
    box = np.zeros(np.ptp(indices, axis=0) + 1, bool)
    box[within] = True
    pieces = ndimage.label(box, np.ones((3,) * box.ndim))[0][within]
    largest: np.ndarray = indices[pieces == np.bincount(pieces).argmax()]
    return largest
