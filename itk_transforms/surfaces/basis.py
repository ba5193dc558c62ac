"""The prior of a surface's deformation, as the leading eigenfunctions of a Gaussian process.

They come from Nystrom's method, as in Gaussian process morphable models (Lüthi et al., 2018).
"""

import numpy as np
from scipy.spatial.distance import cdist

from itk_transforms.points.arrays import Floats
from itk_transforms.points.threads import in_parallel
from itk_transforms.surfaces.surface import farthest_points

FUNCTIONS = 256
# The Gaussians' widths, in RMS radii. Each one's height equals its width, so all strain equally.
_WIDTHS = 1 / 2 ** np.arange(4)
FINEST = float(_WIDTHS[-1])
_FAINT = np.float32(1e-7)  # Its fourth power is not yet subnormal in float32, which would be slow.


class Basis:
    """Functions of points whose centre is 0 and whose RMS radius is about 1, the smoothest first.

    With independent standard weights, their sum has the covariance of an affine map plus
    Gaussians of each width.
    """

    def __init__(self, points: Floats) -> None:
        self._centres = points[farthest_points(points[: 16 * FUNCTIONS], 2 * FUNCTIONS)]
        values, vectors = np.linalg.eigh(self._covariances(self._centres).astype(float))
        leading = np.flatnonzero(values > _FAINT * values[-1])[::-1][:FUNCTIONS]
        self._mixing = (vectors[:, leading] / np.sqrt(values[leading])).astype(np.float32)

    def __call__(self, points: Floats) -> Floats:
        """Each function's value at each point, (N, functions)."""
        blocks = np.array_split(points, len(points) // 256 + 1)
        return np.concatenate([*in_parallel(lambda b: self._covariances(b) @ self._mixing, blocks)])

    @staticmethod
    def remainder(points: Floats, values: Floats) -> Floats:
        """The prior's variance at the points that the functions, with these values, leave out."""
        whole = 1 + (points**2).sum(axis=1) + (_WIDTHS**2).sum()
        return np.asarray(np.maximum(whole - (values.astype(float) ** 2).sum(axis=1), 0))

    def _covariances(self, points: Floats) -> Floats:
        heights = np.exp(cdist(points, self._centres, "sqeuclidean").astype(np.float32) / -2)
        covariances = (1 + points @ self._centres.T).astype(np.float32)
        for width in _WIDTHS.tolist():
            covariances += width**2 * heights
            heights = np.square(np.square(np.maximum(heights, _FAINT)))  # Half as wide.
        return covariances
