"""Telling a label map from intensities, where nothing says which an image is."""

import math

import numpy as np
import SimpleITK as sitk

from itk_transforms.voxels.kinds import declared

_SAMPLE = 2**16  # Voxels.
_FEWEST_SLOPES = 100  # Fewer could meet the tests by chance.
_SLOPE_SHARE = 0.15  # Atlases have about 0.01, scans and photographs 0.4 or more.
_ALIKE = 0.75  # Of the difference by chance. Scans have under 0.4, busy slides under 0.6.
_SCATTERED = 0.5  # Of the distance by chance. A compact label has nearly 0.


def choose_interpolator(image: sitk.Image, wanted: str = "auto") -> str:
    """The one `wanted`. For "auto", nearest neighbour for a label map and otherwise linear.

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
    voxels = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    return not any(_is_intensities(channel) for channel in np.moveaxis(voxels, -1, 0))


def _is_intensities(voxels: np.ndarray) -> bool:
    """Fractions, or whole numbers that behave as measurements in all three ways.

    Each way alone is met by some label map. Only the order of the values counts, not their size.
    """
    lines, places = _sample_lines(voxels)
    if lines.dtype.kind == "f" and (lines != lines.round())[np.isfinite(lines)].any():
        return True
    ranks = np.unique(lines, return_inverse=True)[1].reshape(lines.shape)
    return _has_slopes(ranks) and _neighbours_are_alike(ranks) and _values_recur(ranks, places)


def _has_slopes(ranks: np.ndarray) -> bool:
    """Whether edges pass through values in between, where labels jump.

    Steps of one level are no evidence: layers are numbered so.
    """
    steps = np.diff(ranks)
    before, after = steps[:, :-1], steps[:, 1:]
    edges = (abs(before) > 1) | (abs(after) > 1)
    slopes = edges & (before * after > 0)
    return bool(slopes.sum() >= max(_FEWEST_SLOPES, _SLOPE_SHARE * edges.sum()))


def _neighbours_are_alike(ranks: np.ndarray) -> bool:
    """Whether unequal neighbours are close in value, which tiny labels in any order are not."""
    unequal = ranks[:, :-1] != ranks[:, 1:]
    return _against_chance(ranks[:, :-1][unequal], ranks[:, 1:][unequal]) < _ALIKE


def _values_recur(ranks: np.ndarray, places: np.ndarray) -> bool:
    """Whether a value turns up all over, where a label numbered by position has one place."""
    shuffled = np.random.default_rng(0).permutation(ranks.size)
    order = shuffled[np.argsort(ranks.ravel()[shuffled], kind="stable")]
    values, places = ranks.ravel()[order], places.reshape(ranks.size, -1)[order]
    equal = values[:-1] == values[1:]
    # One vote for each value, or the background would outvote the rest.
    pairs = np.flatnonzero(equal & ~np.r_[False, equal[:-1]])
    return len(pairs) > 1 and _against_chance(places[pairs], places[pairs + 1]) > _SCATTERED


def _against_chance(first: np.ndarray, second: np.ndarray) -> float:
    """How far apart partners are, as a share of how far they would be if paired at random."""
    strangers = second[np.random.default_rng(0).permutation(len(second))]
    return float(abs(first - second).sum() / max(abs(first - strangers).sum(), 1))


def _sample_lines(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines along the longest axis, (lines, length), and their voxels' indices, (..., axes)."""
    lines = np.moveaxis(voxels, -1 - int(np.argmax(voxels.shape[::-1][:3])), -1)
    others, length = lines.shape[:-1], lines.shape[-1]
    wanted, random = _SAMPLE // length + 8, np.random.default_rng(0)
    chosen = random.choice(math.prod(others), min(wanted, math.prod(others)), replace=False)
    sample = lines[np.unravel_index(chosen, others)]
    if (sample != sample[:, :1]).any(axis=1).mean() < 1 / 4:  # A small subject: search for it.
        varied = np.flatnonzero(np.fmax.reduce(lines, -1) != np.fmin.reduce(lines, -1))
        chosen = np.r_[chosen[:1], random.permutation(np.setdiff1d(varied, chosen[:1]))[:wanted]]
    index = np.unravel_index(chosen, others)
    places = np.broadcast_arrays(*(each[:, None] for each in index), np.arange(length))
    return lines[index], np.stack(places, axis=-1)
