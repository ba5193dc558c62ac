"""Which images the links of a chain share, and so whether they were listed in the right order."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.spline import Spline

Link = tuple[Transform, bool]  # A file's transform, and whether its inverse is meant.


def is_reversed(links: Sequence[Link], fixed: Canvas | None, moving: Canvas | None) -> bool:
    """Whether the links fit their images only in the other order."""
    if len(links) == 2 and fixed and moving:
        # ANTs' field lies on the image beside it: `field, affine`, or `[affine,1], inverse field`.
        for back, near, far in (False, moving, fixed), (True, fixed, moving):
            (affine, inverse), (field, _) = links[:: -1 if back else 1]
            if isinstance(affine, Affine) and inverse == back and isinstance(field, Spline):
                return is_same_grid(field.grid, far.grid) and not is_same_grid(far.grid, near.grid)
    ends = [_images_of(*link) for link in links]
    return not _are_joined(ends) and _are_joined(ends[::-1])


def is_same_scan(first: Canvas, second: Canvas) -> bool:
    """By their DICOM frames of reference. Where one has none, lying on the very same grid tells."""
    if first.frame and second.frame:
        return first.frame == second.frame
    return is_same_grid(first.grid, second.grid)


def is_same_grid(first: Grid, second: Grid) -> bool:
    return first.size == second.size and np.allclose(first.corners, second.corners, atol=1e-3)


def _images_of(link: Transform, inverse: bool) -> list[Canvas | None]:
    """The image that a link starts in, and the one that it ends in."""
    images = link.images if isinstance(link, Mapping) else {}
    return [images.get("fixed"), images.get("moving")][:: -1 if inverse else 1]


def _are_joined(ends: Sequence[list[Canvas | None]]) -> bool:
    """Whether each link is known to end in the image that the next one starts in."""
    return all(a and b and is_same_scan(a, b) for (_, a), (b, _) in pairwise(ends))
