"""The likeliest rigid pose of two sections that share too little to prove one.

Sections that lie a few apart share only coarse patches of light and dark. Since they also share
their contrast, plain correlation finds those better than the metrics for any two modalities do.
"""

import numpy as np
from scipy import fft

from itk_transforms.images.constants import COARSE, SURROUNDINGS, TURNS
from itk_transforms.images.dense.separable import blur
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.pyramid import Level
from itk_transforms.images.start.poses import is_turned, plane_turns
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid


def best_rigid_map(images: Pyramids, upright: bool) -> Floats:
    """The rigid map between the pyramids with the highest cross-correlation.

    It tries every shift, at every rotation or only at the `upright` ones.
    """
    spacing = images.spacing(COARSE[2], 1)
    first, second = (_high_passed(each.level(spacing)) for each in (images.fixed, images.moving))
    here, there = (each.grid.corners.mean(axis=0) for each in (first, second))
    diagonal = max(np.linalg.norm(np.ptp(each.grid.corners, axis=0)) for each in (first, second))
    side = fft.next_fast_len(int(diagonal / spacing) + 1, real=True)
    square = Grid((side, side), np.full(2, -side / 2 * spacing), np.full(2, spacing), np.eye(2))
    points = square.points()

    def spectra(level: Level, places: Floats) -> np.ndarray:
        values, known = level.at(places)
        return np.asarray(fft.rfft2(np.reshape([values[0] * known, known], (2, side, side))))

    own, best, matrix = spectra(first, points + here).conj(), -np.inf, np.eye(3)
    for turn in plane_turns(4 * TURNS):
        if upright and is_turned(turn, np.eye(2)):
            continue
        sums, counts = fft.irfft2(own * spectra(second, points @ turn.T + there), (side, side))
        scores = sums / np.sqrt(counts.clip(counts.max() / 2))
        if scores.max() > best:
            best, peak = scores.max(), np.unravel_index(scores.argmax(), scores.shape)[::-1]
            shift = ((np.array(peak) + side // 2) % side - side // 2) * spacing
            matrix[:2] = np.c_[turn, there + turn @ (shift - here)]
    return matrix


def _high_passed(level: Level) -> Level:
    grey, around = level.values.mean(axis=0), blur(level.known.shape, SURROUNDINGS)
    grey = grey - around(grey * level.known) / (around(level.known) + np.float32(1e-6))
    return Level(level.grid, grey[None], level.known)
