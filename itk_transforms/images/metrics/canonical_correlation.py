"""Canonical correlation analysis (Hotelling 1936): the mixtures of channels that two images share.

Between two stains that is the counterstain, and against fluorescence the colour of what glows.
"""

import numpy as np

from itk_transforms.images.constants import SHARED
from itk_transforms.images.dense.arrays import Array
from itk_transforms.points.arrays import Floats

_RIDGE = 1e-3  # Of the total variance. A mixture that varies less is rounding, or compression.


def canonical_pairs(first: Array, second: Array) -> tuple[Array, Array]:
    """Weights, (pair, channel), for two images' values at the same places, (channel, N).

    The values have a mean of 0. Each pair of mixtures correlates positively, the first one most.
    """
    own, other = _whitening(first), _whitening(second)
    left, correlations, right = np.linalg.svd(own @ (first @ second.T) @ other.T, False)
    kept = correlations >= SHARED * correlations[0]
    return _unit(left.T[kept] @ own), _unit(right[kept] @ other)


def _whitening(values: Array) -> Floats:
    variances, axes = np.linalg.eigh((values @ values.T).astype(float))
    return np.asarray((axes / np.sqrt(variances + _RIDGE * variances.sum() + 1e-9)).T)


def _unit(rows: Floats) -> Array:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
