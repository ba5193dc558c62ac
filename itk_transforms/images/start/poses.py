"""The turns and scales that are tried, the likeliest first."""

import itertools
from typing import NamedTuple, get_args

import numpy as np
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from itk_transforms.images.start.features import Content, Kind
from itk_transforms.points.arrays import Floats

# A patch still finds its place if it is turned by 15 to 25 degrees, or scaled by a sixth.
_ANGLES = 18
_SCALE_STEP = 1 / 3  # Octaves.
_OCTAVES = 1  # From half to double.
_MOST_UNEQUAL = 5  # The factor between the widths of two contents that can be searched.


class Round(NamedTuple):
    """Orthogonal matrices, (N, D, D), from the fixed arrays' axes to the moving ones', to be
    tried with one kind of feature at one scale: the moving length of a unit of fixed length.
    """

    scale: float
    poses: Floats
    kind: Kind


def header_pose(fixed: Content, moving: Content) -> Floats:
    """The pose in which the headers put the images."""
    pose: Floats = polar(moving.axes.T @ fixed.axes)[0]
    return pose


def rounds(fixed: Content, moving: Content) -> list[Round]:
    """No round is the headers' pose alone, since a skull fits itself upside down too."""
    header, unequal = header_pose(fixed, moving), moving.outline.width / fixed.outline.width
    # A picture's spacing may be a printer's setting. Then its pixels or its width tell the scale.
    likely = [1.0] if len(header) == 3 else [1.0, moving.voxel / fixed.voxel, unequal]
    steps = sorted(np.arange(-_OCTAVES, _OCTAVES + _SCALE_STEP / 2, _SCALE_STEP), key=abs)
    scales: list[float] = []
    for step, centre in itertools.product(steps, likely):
        scale = centre * 2**step
        new = all(abs(np.log2(scale / other)) > 0.6 * _SCALE_STEP for other in scales)
        if new and 1 / _MOST_UNEQUAL < scale / unequal < _MOST_UNEQUAL:
            scales.append(scale)
    if len(header) == 2:
        turns, kinds = header @ _plane_turns(), get_args(Kind)
        return [Round(scale, turns, kind) for scale in scales for kind in kinds]
    turns = moving.axes.T @ _quarter_turns() @ fixed.axes  # The patient turns, not the gantry.
    tilted = (turns[:, None] @ _tilts()).reshape(-1, 3, 3)
    # The rare poses of a volume are many and slow, so only its edges, which do best, try them.
    usual = [Round(1, turns, kind) for kind in get_args(Kind)]
    return [
        *usual,
        Round(1, tilted, "edges"),
        *(Round(s, turns, "edges") for s in scales if s != 1),
    ]


def _plane_turns() -> Floats:
    """Rotations of a picture, and of the picture turned over."""
    angles = np.arange(_ANGLES) * 2 * np.pi / _ANGLES
    turns = Rotation.from_rotvec(np.outer(angles, [0, 0, 1])).as_matrix()[:, :2, :2]
    return np.concatenate([turns, turns * [1, -1]])


def _quarter_turns() -> Floats:
    """The 24 rotations of a cube: prone, feet first, on one side, or with the axes mixed up."""
    turns: Floats = Rotation.create_group("O").as_matrix()
    return turns


def _tilts() -> Floats:
    """With the quarter turns, these make a body-centred lattice over all rotations."""
    corners = np.array(list(itertools.product((-1, 1), repeat=3)))
    tilts: Floats = Rotation.from_rotvec(np.r_[corners / 2, np.eye(3)] * np.pi / 4).as_matrix()
    return tilts
