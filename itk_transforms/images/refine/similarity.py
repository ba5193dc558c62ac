"""How alike two patches are, at every shift: the correlation of their edges' orientations.

An orientation is the outer product of the gradient with itself, less its trace. It has no sign and
next to no magnitude, so it is the same in any stain or modality that shows the edge.
"""

import itertools

import numpy as np
from scipy import fft

from itk_transforms.images.refine.pyramid import Voxels

HALF = {2: 18, 3: 5}  # A patch's voxels on each side of its centre: about 1,350 in all.
_SOFT = 0.3  # An edge counts half at this share of the patch's mean squared gradient.
FAINTEST = 1e-5  # Of the image's range: any fainter edge is rounding error.


def gradients(voxels: Voxels, dimension: int) -> list[Voxels]:
    """Central differences along the last `dimension` axes, each of which loses its two ends."""

    def shifted(axis: int, by: slice) -> Voxels:
        return voxels[(..., *(by if a == axis else slice(1, -1) for a in range(dimension)))]

    return [shifted(a, slice(2, None)) - shifted(a, slice(-2)) for a in range(dimension)]


def similarities(patches: Voxels, windows: Voxels) -> tuple[Voxels, Voxels]:
    """Each patch against its own window at every shift, and against another's, (N, *shifts).

    Both are (N, channel, *voxels), NaN where unknown. The second result shows what chance gives.
    """
    dimension = patches.ndim - 2
    side, shifts = patches.shape[-1] - 2, windows.shape[-1] - patches.shape[-1] + 1
    shape = [fft.next_fast_len(windows.shape[-1] - 2, real=True)] * dimension
    taper = _taper(side, dimension)
    first, second = _orientations(patches, taper), _orientations(windows, taper)
    first *= taper
    whole = first[:, -1].sum(axis=tuple(range(1, dimension + 1)), keepdims=True)

    ours = fft.rfft(first, shape[0])
    for axis in range(2, dimension + 1):  # Axis by axis, to skip the rows that are only padding.
        ours = fft.fft(ours, shape[0], axis, overwrite_x=True)
    np.conjugate(ours, out=ours)
    theirs = fft.rfftn(second, shape)

    def correlation(ours: np.ndarray, theirs: np.ndarray, whole: Voxels) -> Voxels:
        sums = np.empty((len(ours), 3, *ours.shape[2:]), ours.dtype)
        (ours[:, :-2] * theirs[:, :-2]).sum(axis=1, out=sums[:, 0])
        np.multiply(ours[:, -2:], theirs[:, :-3:-1], out=sums[:, 1:])
        for axis in range(2, dimension + 1):
            sums = fft.ifft(sums, axis=axis)[(*[slice(None)] * axis, slice(shifts))]
        shared, energy, seen = np.moveaxis(fft.irfft(sums, shape[0])[..., :shifts], 1, 0)
        # A small overlap, or a blank one, must not look like a good match.
        scores: Voxels = shared / np.sqrt(
            np.maximum(seen, whole / 2 + 1e-3) * np.maximum(energy, whole / 8 + 1e-3)
        )
        return scores

    return correlation(ours, theirs, whole), correlation(ours, np.roll(theirs, 1, axis=0), whole)


def _taper(side: int, dimension: int) -> Voxels:
    """The weight of each voxel of a patch."""
    offsets = np.indices([side] * dimension, np.float32) - side // 2
    taper: Voxels = np.exp(-3 * (offsets**2).sum(axis=0) / side**2)
    return taper


def _orientations(voxels: Voxels, taper: Voxels) -> Voxels:
    """The components of each voxel's orientation, then whether it is known, then its square."""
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

    margin = (trace.shape[-1] - len(taper)) // 2
    middle = (slice(None), *[slice(margin, margin + len(taper))] * dimension)
    typical = np.tensordot(trace[middle], taper / taper.sum(), dimension)
    scale = 1 / (trace + (_SOFT * typical + FAINTEST**2).reshape(-1, *[1] * dimension))
    features = np.empty((len(voxels), len(parts) + 2, *trace.shape[1:]), np.float32)
    for row, part in enumerate(parts):
        np.multiply(part, scale, out=features[:, row])
    features[:, -2] = known
    np.einsum("nc...,nc...->n...", features[:, :-2], features[:, :-2], out=features[:, -1])
    return features
