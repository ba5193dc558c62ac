"""Telling a label map from intensities, where nothing says which an image is."""

import math

import numpy as np
import SimpleITK as sitk

from itk_transforms.voxels.arrays import with_channel_axis
from itk_transforms.voxels.kinds import declared

_SAMPLE = 2**16  # About so many voxels are examined.
_FEWEST_SLOPES = 100  # With fewer slopes, a label map could pass the tests by chance.
# The least share of edges that are slopes. Atlases have about 0.01, and scans or photographs 0.4
# or more.
_SLOPE_SHARE = 0.15
# The largest difference between neighbours, relative to random pairs. Scans have under 0.4, and
# busy slides under 0.6.
_ALIKE = 0.75
# The least distance between voxels of one value, relative to random pairs. A compact label has
# nearly 0.
_SCATTERED = 0.5


def choose_interpolator(image: sitk.Image, wanted: str = "auto") -> str:
    """The interpolator `wanted`. For "auto", that is nearest for a label map and otherwise linear.

    >>> choose_interpolator(sitk.GetImageFromArray(np.array([[0, 3, 7]], np.uint8)))
    'nearest'
    >>> choose_interpolator(sitk.GetImageFromArray(np.array([[0, 0.5, 1]])))
    'linear'
    """
    if wanted != "auto":
        return wanted
    return "nearest" if is_label_map(image) else "linear"


def is_label_map(image: sitk.Image) -> bool:
    """Whether it is declared to be one, or else has no channel that is plainly intensities."""
    if kind := declared(image):
        return kind == "labels"
    voxels = with_channel_axis(image)
    return not any(_is_intensities(channel) for channel in np.moveaxis(voxels, -1, 0))


def _is_intensities(voxels: np.ndarray) -> bool:
    """Whether a channel holds fractions, or whole numbers that pass three tests for measurements.

    Each test alone is passed by some label map. The tests use only the ranks of the values.
    """
    lines, places = _sample_lines(voxels)
    if lines.dtype.kind == "f" and (lines != lines.round())[np.isfinite(lines)].any():
        return True
    ranks = np.unique(lines, return_inverse=True)[1].reshape(lines.shape)
    return _has_slopes(ranks) and _neighbours_are_alike(ranks) and _values_recur(ranks, places)


def _has_slopes(ranks: np.ndarray) -> bool:
    """Whether edges pass through intermediate values. Between labels they jump.

    Steps of one rank are no evidence, because the layers of a label map are often numbered in
    order.
    """
    steps = np.diff(ranks)
    before, after = steps[:, :-1], steps[:, 1:]
    edges = (abs(before) > 1) | (abs(after) > 1)
    slopes = edges & (before * after > 0)
    return bool(slopes.sum() >= max(_FEWEST_SLOPES, _SLOPE_SHARE * edges.sum()))


def _neighbours_are_alike(ranks: np.ndarray) -> bool:
    """Whether unequal neighbours are close in value. Small labels in arbitrary order are not."""
    unequal = ranks[:, :-1] != ranks[:, 1:]
    return _relative_distance(ranks[:, :-1][unequal], ranks[:, 1:][unequal]) < _ALIKE


def _values_recur(ranks: np.ndarray, places: np.ndarray) -> bool:
    """Whether equal values lie far apart. A label that is numbered by position has one place."""
    shuffled = np.random.default_rng(0).permutation(ranks.size)
    order = shuffled[np.argsort(ranks.ravel()[shuffled], kind="stable")]
    values, places = ranks.ravel()[order], places.reshape(ranks.size, -1)[order]
    equal = values[:-1] == values[1:]
    # Only the first pair of each value counts, or the background would outweigh the rest.
    pairs = np.flatnonzero(equal & ~np.r_[False, equal[:-1]])
    return len(pairs) > 1 and _relative_distance(places[pairs], places[pairs + 1]) > _SCATTERED


def _relative_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean distance within pairs, relative to that of the same items paired at random."""
    shuffled = second[np.random.default_rng(0).permutation(len(second))]
    return float(abs(first - second).sum() / max(abs(first - shuffled).sum(), 1))


def _sample_lines(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines along the longest axis, (lines, length), and their voxels' indices, (..., axes)."""
    longest_axis = -1 - int(np.argmax(voxels.shape[::-1][:3]))
    lines = np.moveaxis(voxels, longest_axis, -1)
    others, length = lines.shape[:-1], lines.shape[-1]
    wanted, random = _SAMPLE // length + 8, np.random.default_rng(0)
    chosen = random.choice(math.prod(others), min(wanted, math.prod(others)), replace=False)
    sample = lines[np.unravel_index(chosen, others)]
    share_varied = (sample != sample[:, :1]).any(axis=1).mean()
    if share_varied < 1 / 4:  # The subject is small, so choose among the lines that cross it.
        varied = np.flatnonzero(np.fmax.reduce(lines, -1) != np.fmin.reduce(lines, -1))
        chosen = np.r_[chosen[:1], random.permutation(np.setdiff1d(varied, chosen[:1]))[:wanted]]
    index = np.unravel_index(chosen, others)
    places = np.broadcast_arrays(*(each[:, None] for each in index), np.arange(length))
    return lines[index], np.stack(places, axis=-1)
