"""Regions that only one image shows, such as a lesion, a cavity or an implant.

A warp would shrink such a region, or match its rim to some other edge. So it is found on a coarse
level, and then left out like a mask (cost function masking: Brett et al. 2001).
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from itk_transforms.images.constants import ANTIALIAS, OUTLYING, SIGNIFICANT
from itk_transforms.images.dense.arrays import Array
from itk_transforms.images.dense.search import OctaveResult
from itk_transforms.images.dense.separable import smoothed_on
from itk_transforms.images.pyramid import Level
from itk_transforms.points.arrays import Bools
from itk_transforms.voxels.grid import Grid

_DEVIATION_PER_MEDIAN = 1.4826  # Of the absolute value of a normal variable.


def outlying_regions(fixed: Level, found: OctaveResult) -> Bools:
    """The voxels of a level that the moving image, as it was warped there, cannot explain.

    A region that is merely out of place has its values nearby in the other image. So an outlier's
    core must lie outside the range of the predictions within two voxels, and be three voxels thick.
    Between two modalities the prediction is so poor everywhere that nothing stands out.
    """
    octave = found.change.octave
    warped, known = octave.warped(octave.start + found.change.values)
    has_detail = (octave.to_voxels(found.held_out.local_variance) > 1 / 4) & (known > 0.5)
    if not has_detail.any():
        return has_detail
    values = fixed.values * known
    predicted = _regression(values, np.r_[known[None], warped * known])
    residuals = np.linalg.norm(values - predicted, axis=0)
    noise = _DEVIATION_PER_MEDIAN * np.median(residuals[has_detail])
    contrast = np.sqrt(values[:, has_detail].var(axis=1).sum())
    threshold = max(SIGNIFICANT * noise, OUTLYING * contrast)

    def thick_beyond_threshold(errors: Array) -> Bools:
        return np.asarray(ndimage.grey_opening(errors, 3) > threshold)

    axes = range(1, values.ndim)
    low = ndimage.minimum_filter(predicted, 5, axes=axes)
    high = ndimage.maximum_filter(predicted, 5, axes=axes)
    cores = thick_beyond_threshold(np.linalg.norm(values - values.clip(low, high), axis=0))
    regions = ndimage.binary_propagation(cores, mask=thick_beyond_threshold(residuals))
    return np.asarray(ndimage.maximum_filter(regions, 5))


def without(regions: Bools, grid: Grid, levels: Sequence[Level]) -> list[Level]:
    """An image's levels, unknown in these voxels of a grid."""
    inside = regions.astype(np.float32)
    shares = (smoothed_on(grid, each.grid, ANTIALIAS)(inside) for each in levels)
    return [
        replace(level, known=level.known * (share < 0.5))
        for level, share in zip(levels, shares, strict=True)
    ]


def _regression(values: Array, predictors: Array) -> Array:
    """The least-squares prediction of each channel from all the predictors, [channel, z, y, x]."""
    design, targets = predictors.reshape(len(predictors), -1), values.reshape(len(values), -1)
    weights = np.linalg.lstsq(design @ design.T, design @ targets.T, rcond=None)[0]
    return np.asarray(weights.T @ design).reshape(values.shape)
