"""Normalised gradient fields (Haber and Modersitzki 2006): how far two images' edges are parallel.

That holds in any contrast, and not where shades merely rise and fall together.
"""

from collections.abc import Sequence

import numpy as np

from itk_transforms.images.dense.arrays import Array, central_difference


def alignment(first: Array, second: Array, scales: Sequence[Array]) -> Array:
    """From 0 to 1 at each voxel of two images, [channel, z, y, x].

    `scales` turn the differences along each axis into slopes. An edge counts half where it is as
    steep as the first image's are on average.
    """
    own, other, both = np.zeros((3, *first.shape[1:]), np.float32)
    for channels in zip(first, second, strict=True):
        for axis, scale in enumerate(scales):
            a, b = (central_difference(each, axis) * scale for each in channels)
            own += a * a
            other += b * b
            both += a * b
    typical = own.mean() + np.float32(1e-9)
    return np.asarray(both * both / ((own + typical) * (other + typical)))
