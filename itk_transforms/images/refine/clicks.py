"""The user's own pairs: fitting them again, with or without matches, and heeding them."""

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping


def fit_of(mapping: Mapping, rows: Bools) -> Mapping:
    """The plain fit of some of the mapping's pairs, all believed."""
    fixed, moving, automatic = mapping.fixed[rows], mapping.moving[rows], mapping.automatic[rows]
    return fit(fixed, moving, outliers="none", automatic=automatic)


def with_matches(mapping: Mapping, fixed: Floats, moving: Floats, *, final: bool) -> Mapping:
    """The user's pairs and then these matches. Only a final fit takes the user's kernel and noise."""
    own = ~mapping.automatic
    clicks = int(own.sum())

    def fitted(fixed: Floats, moving: Floats, noise: Floats | None, final: bool) -> Mapping:
        names = [label for label, mine in zip(mapping.labels, own, strict=True) if mine]
        return fit(
            np.r_[mapping.fixed[own], fixed],
            np.r_[mapping.moving[own], moving],
            kernel=mapping.kernel if final else "multiscale",
            outliers=mapping.outliers,
            noise=noise,
            trusted=np.flatnonzero(mapping.trusted[own]),
            automatic=np.arange(clicks + len(fixed)) >= clicks,
            labels=names + [f"match {number + 1}" for number in range(len(fixed))],
        )

    if not (final and mapping.noise_given):
        return fitted(fixed, moving, None, final)
    given = mapping.noise[own]
    if not len(fixed):
        return fitted(fixed, moving, given, True)
    # To meet a click more closely than the matches do, the warp needs room to bend.
    learned = fitted(fixed, moving, None, False)
    kept, met = learned.inliers[clicks:].copy(), learned.inliers[:clicks]
    room = 4 * learned.leave_one_out[:clicks][met]
    for near in KDTree(fixed).query_ball_point(mapping.fixed[own][met], room):
        kept[near] = False
    noise = np.r_[given, learned.noise[clicks:][kept] * given.any()]
    return fitted(fixed[kept], moving[kept], noise, True)


def fits_worse(clicks: Mapping, refined: Mapping, voxel: float) -> bool:
    """Whether the matches predict the user's pairs clearly worse than those predict each other."""
    judged = clicks.inliers & ~clicks.automatic & np.isfinite(clicks.leave_one_out)
    if not judged.any():
        return False
    before = np.median(clicks.leave_one_out[judged])
    after = np.median(refined.leave_one_out[: len(judged)][judged])
    return bool(after > max(before * (1 + 1 / np.sqrt(judged.sum())), voxel / 2))
