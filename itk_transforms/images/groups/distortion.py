"""Each section's own distortion, told from what changes slowly with depth.

Where the anatomy lies in each section is a Gaussian process over space and depth. It is the sum of
a distortion, which is independent from section to section, and of the anatomy's own course, which
is Brownian motion and its integral. Cosines nearly diagonalise all three, so the posterior is a
Wiener filter.
"""

import itertools

import numpy as np
from scipy import fft

from itk_transforms.points.arrays import Floats

_RATIOS = np.r_[0, np.geomspace(1e-4, 1e3, 22)]  # Of either motion's variance, to the distortion's.


def distortions(places: Floats) -> tuple[Floats, float]:
    """The sections' own part of these displacements, (section, y, x, 2), and its error's variance.

    Each octave of spatial frequencies has its own variances, which maximise the likelihood of
    Whittle (1953).
    """
    spectrum = fft.dctn(places, axes=(0, 1, 2), norm="ortho")
    depth, rows, columns = places.shape[:3]
    # The spectrum of Brownian motion along the depth. That of its integral is the square.
    brownian = 1 / (2 - 2 * np.cos(np.pi * np.arange(1, depth) / depth))
    shapes = np.array(
        [1 + a * brownian + b * brownian**2 for a, b in itertools.product(_RATIOS, repeat=2)]
    )
    octaves = np.log2(np.hypot(*np.indices((rows, columns))).clip(1)).astype(int)
    spectrum[0], variance = 0, 0.0
    for octave in np.unique(octaves):
        band = octaves == octave
        powers = (spectrum[1:, band] ** 2).mean(axis=(1, 2))
        scales = (powers / shapes).mean(axis=1) + 1e-12
        best = np.argmin((np.log(scales) + np.log(shapes).mean(axis=1)).round(9))
        spectrum[1:, band] /= shapes[best][:, None, None]
        variance += band.mean() * scales[best] * (1 - (1 / shapes[best]).sum() / depth)
    return fft.idctn(spectrum, axes=(0, 1, 2), norm="ortho"), float(variance)
