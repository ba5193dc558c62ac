"""Any function of points as one of the library's transforms, by sampling it."""

import numpy as np
from scipy.ndimage import spline_filter1d

from itk_transforms import Affine
from itk_transforms.images.spline import padded_domain
from itk_transforms.points.linear import least_squares
from itk_transforms.points.transforms.spline import Spline

TOLERANCE, NOTICEABLE = 0.1, 0.25  # Voxels of error: the aim, and what is worth a word.
_NODES = (2**12, 2**15, 2**18, 2**21)  # Each has half the spacing of the one before.
_PROBES = 500


def sampled(function, domain):
    """A transform that follows a function over a grid and a margin, and its largest error.

    It is an affine, or else the coarsest cubic B-spline that will do. The error is in voxels, and
    exceeds `TOLERANCE` only if the finest spline is too coarse.
    """
    region, random = padded_domain(domain), np.random.default_rng(0)
    probes = domain.to_physical(random.random((_PROBES, domain.dimension)) * domain.size - 0.5)
    targets = function(probes)

    def error(transform):
        return np.linalg.norm(transform(probes) - targets, axis=1).max() / domain.spacing.min()

    affine = Affine(least_squares(region.corners, function(region.corners), "affine"))
    if error(affine) < 1e-6:
        return affine, 0.0
    for nodes in _NODES:
        grid = region.at_most(nodes)
        points = grid.points()
        shifts = (affine.inverse(function(points)) - points).reshape(*grid.size[::-1], -1)
        for axis in range(grid.dimension):  # The prefilter makes it interpolate (Unser 1999).
            shifts = spline_filter1d(shifts, axis=axis, mode="nearest")
        spline = Spline(affine.matrix, grid, shifts)
        if error(spline) < TOLERANCE or grid.size == region.size:
            break
    return spline, error(spline)
