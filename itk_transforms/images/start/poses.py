"""The turns and scales that are tried, the likeliest first."""

import itertools
from typing import NamedTuple, get_args

import numpy as np
from scipy.spatial.transform import Rotation

from itk_transforms.images.constants import SCALE_STEP, TURNS
from itk_transforms.images.pair import Pyramids
from itk_transforms.images.start.features import FeatureKind
from itk_transforms.points.arrays import Floats

_OCTAVES = 1  # The scales that are tried reach from half to double.
_MOST_UNEQUAL = 5  # No scale is tried at which one image is this many times as wide as the other.


class Round(NamedTuple):
    """Rotations or reflections, (N, D, D), to try with one kind of feature at one scale.

    The scale is the moving length of a unit of fixed length.
    """

    scale: float
    turns: Floats
    kind: FeatureKind
    is_usual: bool = False


def is_turned(first: Floats, second: Floats) -> bool:
    """Whether two linear maps differ by an eighth of a turn or more. A mirror is half a turn."""
    angles = np.angle(np.linalg.eigvals(first @ np.linalg.inv(second)))
    return bool(np.abs(angles).max() >= np.pi / 4)


def rounds(images: Pyramids, header: Floats) -> list[Round]:
    """The rounds of the search, in order.

    None of them tries the headers' rotation alone, since a skull also fits itself upside down.
    """
    fixed, moving = images.fixed, images.moving
    unequal = moving.width / fixed.width
    # A picture's spacing may be a printer's setting. Then its pixels or its width tell the scale.
    likely = [1.0] if len(header) == 3 else [1.0, moving.voxel / fixed.voxel, unequal]
    steps = sorted(np.arange(-_OCTAVES, _OCTAVES + SCALE_STEP / 2, SCALE_STEP), key=abs)
    scales: list[float] = []
    for step, centre in itertools.product(steps, likely):
        scale = centre * 2**step
        new = all(abs(np.log2(scale / other)) > 0.6 * SCALE_STEP for other in scales)
        if new and 1 / _MOST_UNEQUAL < scale / unequal < _MOST_UNEQUAL:
            scales.append(scale)
    if len(header) == 2:
        rotations = plane_turns(TURNS // 2)
        turns = header @ np.concatenate([rotations, rotations * [1, -1]])
        kinds = get_args(FeatureKind)
        return [Round(scale, turns, k, scale == scales[0]) for scale in scales for k in kinds]
    # The rotations are about the patient's axes, not those of a tilted gantry.
    turns = moving.frame[:-1, :-1].T @ _quarter_turns() @ fixed.frame[:-1, :-1]
    tilted = (turns[:, None] @ _tilts()).reshape(-1, 3, 3)
    # The rare poses of a volume are many and slow, so only its edges, which do best, try them.
    return [
        *(Round(1, turns, kind, is_usual=True) for kind in get_args(FeatureKind)),
        Round(1, tilted, "edges"),
        *(Round(scale, turns, "edges") for scale in scales if scale != 1),
    ]


def plane_turns(count: int) -> Floats:
    """So many rotations of a picture, evenly spread."""
    angles = np.outer(np.arange(count) * 2 * np.pi / count, [0, 0, 1])
    return np.asarray(Rotation.from_rotvec(angles).as_matrix()[:, :2, :2])


def _quarter_turns() -> Floats:
    """The 24 rotations of a cube: prone, feet first, on one side, or with the axes mixed up."""
    turns: Floats = Rotation.create_group("O").as_matrix()
    return turns


def _tilts() -> Floats:
    """With the quarter turns, these make a body-centred lattice over all rotations."""
    corners = np.array(list(itertools.product((-1, 1), repeat=3)))
    tilts: Floats = Rotation.from_rotvec(np.r_[corners / 2, np.eye(3)] * np.pi / 4).as_matrix()
    return tilts
