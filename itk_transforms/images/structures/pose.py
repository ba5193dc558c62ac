"""The pose to start from, chosen with the help of the structures."""

from dataclasses import replace

import numpy as np

from itk_transforms.images.constants import COARSE, DECISIVE
from itk_transforms.images.pose import Pose
from itk_transforms.images.start.choice import AMBIGUOUS, Start, by_headers
from itk_transforms.images.start.poses import is_turned
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding
from itk_transforms.points.linear import apply_matrix, least_squares

OVERRULED = Finding(
    "ambiguous",
    "The structures ask for another pose than the images do, and were followed: check that each "
    "name or value means the same on both sides, left and right above all.",
)


def guided_start(start: Start) -> Start:
    """The first of several poses that brings the structures nearly as close as any of them does.

    They are the images' pose and the headers', each as it is and then shifted to join the
    structures' centres, and last the similarity of those centres.
    """
    own, pair = start.pose, start.pose.pair
    fixed, moving = pair.fixed.pyramid, pair.moving.pyramid
    fixed_centres = np.array([guide.fixed.points.mean(axis=0) for guide in pair.guides])
    moving_centres = np.array([guide.moving.points.mean(axis=0) for guide in pair.guides])
    here, there = fixed.from_physical(fixed_centres), moving.from_physical(moving_centres)
    matrices = [own.matrix, by_headers(pair.whole)]
    matrices += [_shifted(matrix, here, there) for matrix in matrices]
    if len(here) >= fixed.dimension and np.ptp(here, axis=0).any() and np.ptp(there, axis=0).any():
        matrices.append(least_squares(here, there, "similarity"))
    poses = [Pose(pair, matrix) for matrix in matrices]
    gaps = np.array([np.median([each.gap(pose.mapping) for each in pair.guides]) for pose in poses])
    is_close = gaps < DECISIVE * gaps.min() + moving.width / COARSE[fixed.dimension]
    best = poses[int(np.argmax(is_close))]
    if best is poses[0]:
        return replace(start, findings=tuple(each for each in start.findings if each != AMBIGUOUS))
    overruled = start.is_clear and is_turned(best.matrix[:-1, :-1], own.matrix[:-1, :-1])
    return Start(best, findings=(OVERRULED,) if overruled else ())


def _shifted(matrix: Floats, here: Floats, there: Floats) -> Floats:
    shifted = matrix.copy()
    shifted[:-1, -1] += np.median(there - apply_matrix(matrix, here), axis=0)
    return shifted
