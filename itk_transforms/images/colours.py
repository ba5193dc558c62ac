"""The colours of the uncertainty map, in the report and in Slicer."""

import numpy as np

from itk_transforms.points.arrays import Floats

# Red, green and blue from 0 to 1, from sure to unsure. Lightness rises, so it reads in grey too.
UNCERTAINTY = (
    (0.17, 0.12, 0.42),
    (0.16, 0.44, 0.59),
    (0.18, 0.65, 0.54),
    (0.71, 0.83, 0.26),
    (1.0, 0.91, 0.36),
)


def uncertainty_range(radii: Floats) -> tuple[float, float]:
    """The radii at the two ends of the colours. A map that is nearly even must look it.

    >>> uncertainty_range(np.array([1.0, 1.1]))
    (1.0, 2.0)
    """
    low, high = np.percentile(radii, [0, 95]).tolist()
    return low, max(high, 2 * low, 1e-9)
