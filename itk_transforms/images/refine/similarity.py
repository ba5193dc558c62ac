"""How alike two patches are at every shift: a masked normalised correlation of their features.

An edge's orientation is the outer product of the gradient with itself, less its trace. It has no
sign and next to no magnitude, so it is the same in any stain or modality that shows the edge.
Shades, the lighter and darker regions, see through a texture whose own edges do not correspond.
"""

import itertools
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import fft, ndimage

from itk_transforms.images.reduction import Voxels

# From patches, (N, channel, *voxels), and the weights of their voxels to (N, feature, *voxels),
# one voxel narrower on each side. The last two features are at _KNOWN and _ENERGY.
Features: TypeAlias = Callable[[Voxels, Voxels], Voxels]

HALF = {2: 18, 3: 5}  # A patch's voxels on each side of its centre: about 1,350 in all.
FAINTEST = 1e-5  # Of the image's range: any fainter edge is rounding error.
_SOFT = 0.3  # An edge counts half at this share of the patch's mean squared gradient.
_SURROUNDINGS = 15  # Voxels: the side of the box against which a voxel is light or dark.
_TAPER = 3  # A voxel's weight is exp(-3 (distance / side)^2): a half at the middle of a face.
_KNOWN, _ENERGY = -2, -1  # Whether a voxel is known, and the sum of its squared features.
# A small overlap, or a blank one, must not look like a good match. So the patch and the window
# count as having at least these energies, per known voxel of the patch.
_LEAST_ENERGIES = 1 / 2, 1 / 8


def gradients(voxels: Voxels, dimension: int) -> list[Voxels]:
    """Central differences along the last `dimension` axes, each of which loses its two ends."""

    def shifted(axis: int, by: slice) -> Voxels:
        return voxels[(..., *(by if a == axis else slice(1, -1) for a in range(dimension)))]

    return [shifted(a, slice(2, None)) - shifted(a, slice(-2)) for a in range(dimension)]


def high_passed(voxels: Voxels) -> Voxels:
    """How much lighter each voxel is than its surroundings, as one channel."""
    grey = voxels.mean(axis=0)
    known = np.isfinite(grey)
    total, count = (
        ndimage.uniform_filter(values, _SURROUNDINGS, output=np.float32)
        for values in (np.where(known, grey, 0), known)
    )
    detail: Voxels = (grey - total / np.maximum(count, 1e-6))[None]
    return detail


def similarities(patches: Voxels, windows: Voxels, features: Features) -> tuple[Voxels, Voxels]:
    """Each patch against its own window at every shift, and against another's, (N, *shifts).

    Both are (N, channel, *voxels), NaN where unknown. The second result shows what chance gives.
    """
    dimension = patches.ndim - 2
    side, shifts = patches.shape[-1] - 2, windows.shape[-1] - patches.shape[-1] + 1
    length = fft.next_fast_len(windows.shape[-1] - 2, real=True)
    taper = _taper(side, dimension)
    tapered = features(patches, taper) * taper
    whole = tapered[:, _ENERGY].sum(axis=tuple(range(1, dimension + 1)), keepdims=True)
    floors = [whole * share + 1e-3 for share in _LEAST_ENERGIES]

    patch = fft.rfft(tapered, length)
    for axis in range(2, dimension + 1):  # Axis by axis, to skip the rows that are only padding.
        patch = fft.fft(patch, length, axis, overwrite_x=True)
    np.conjugate(patch, out=patch)
    spectra = fft.rfftn(features(windows, taper), [length] * dimension)

    def correlation(window: np.ndarray) -> Voxels:
        sums = np.empty((len(patch), 3, *patch.shape[2:]), patch.dtype)
        (patch[:, :_KNOWN] * window[:, :_KNOWN]).sum(axis=1, out=sums[:, 0])
        np.multiply(patch[:, _ENERGY], window[:, _KNOWN], out=sums[:, 1])
        np.multiply(patch[:, _KNOWN], window[:, _ENERGY], out=sums[:, 2])
        for axis in range(2, dimension + 1):
            sums = fft.ifft(sums, axis=axis)[(*[slice(None)] * axis, slice(shifts))]
        product, *energies = np.moveaxis(fft.irfft(sums, length)[..., :shifts], 1, 0)
        scores: Voxels = product / np.sqrt(np.multiply(*map(np.maximum, energies, floors)))
        return scores

    return correlation(spectra), correlation(np.roll(spectra, 1, axis=0))


def orientations(voxels: Voxels, taper: Voxels) -> Voxels:
    """The `Features` of edges: the components of each voxel's orientation."""
    dimension = taper.ndim
    slopes = gradients(voxels, dimension)
    known = np.isfinite(sum(slopes[1:], slopes[0])[:, 0])
    if not known.all():
        slopes = [np.where(known[:, None], slope, 0) for slope in slopes]

    def product(a: int, b: int) -> Voxels:
        products: Voxels = np.einsum("nc...,nc...->n...", slopes[a], slopes[b])
        return products

    squares = [product(a, a) for a in range(dimension)]
    trace = sum(squares[1:], squares[0])
    parts = [2 * product(a, b) for a, b in itertools.combinations(range(dimension), 2)]
    parts.append(squares[0] - squares[1])
    if dimension == 3:
        parts.append((trace - 3 * squares[2]) / 3**0.5)
    return _stacked(parts, np.reciprocal(trace + _SOFT * _typical(trace, taper)), known)


def shades(voxels: Voxels, taper: Voxels) -> Voxels:
    """The `Features` of a `high_passed` image: its values, saturating beyond the patch's own."""
    inner: tuple[slice, ...] = (slice(None), *[slice(1, -1)] * taper.ndim)
    detail = voxels[:, 0][inner]
    known = np.isfinite(detail)
    detail = np.where(known & (np.abs(detail) > FAINTEST), detail, 0)
    return _stacked([detail], 1 / np.sqrt(detail**2 + _typical(detail**2, taper)), known)


def _taper(side: int, dimension: int) -> Voxels:
    """The weight of each voxel of a patch."""
    offsets = np.indices([side] * dimension, np.float32) - side // 2
    taper: Voxels = np.exp(-_TAPER * (offsets**2).sum(axis=0) / side**2)
    return taper


def _typical(energy: Voxels, taper: Voxels) -> Voxels:
    """The weighted mean over the middle of each patch or window, ready to broadcast."""
    margin = (energy.shape[-1] - len(taper)) // 2
    middle = energy[:, *[slice(margin, margin + len(taper))] * taper.ndim]
    means: Voxels = np.tensordot(middle, taper / taper.sum(), taper.ndim)
    means += FAINTEST**2 / _SOFT
    return means.reshape(-1, *[1] * taper.ndim)


def _stacked(parts: list[Voxels], scale: Voxels, known: np.ndarray) -> Voxels:
    features = np.empty((len(scale), len(parts) + 2, *scale.shape[1:]), np.float32)
    for row, part in enumerate(parts):
        np.multiply(part, scale, out=features[:, row])
    features[:, _KNOWN] = known
    own = features[:, :_KNOWN]
    np.einsum("nc...,nc...->n...", own, own, out=features[:, _ENERGY])
    return features
