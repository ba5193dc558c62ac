"""The user's own pairs: fitting them again, with or without matches, and heeding them."""

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import KernelName


def fit_of(mapping: Mapping, rows: Bools) -> Mapping:
    """The plain fit of some of the mapping's pairs, all believed."""
    fixed, moving, automatic = mapping.fixed[rows], mapping.moving[rows], mapping.automatic[rows]
    return fit(fixed, moving, outliers="none", automatic=automatic)


def with_matches(
    mapping: Mapping,
    fixed: Floats,
    moving: Floats,
    kernel: KernelName = "multiscale",
    noise: Floats | None = None,
) -> Mapping:
    """The fit of the user's pairs and then these matches."""
    own = np.flatnonzero(~mapping.automatic)
    return fit(
        np.r_[mapping.fixed[own], fixed],
        np.r_[mapping.moving[own], moving],
        kernel=kernel,
        outliers=mapping.outliers,
        noise=noise,
        trusted=np.flatnonzero(mapping.trusted[own]),
        automatic=np.arange(len(own) + len(fixed)) >= len(own),
        labels=[mapping.labels[row] for row in own] + [f"match {n + 1}" for n in range(len(fixed))],
    )


def without_matches(mapping: Mapping) -> Mapping:
    """The fit of the user's pairs alone, if there are any."""
    if mapping.automatic.all() or not mapping.automatic.any():
        return mapping
    none = mapping.fixed[:0]
    noise = mapping.noise[~mapping.automatic] if mapping.options.noise_given else None
    return with_matches(mapping, none, none, mapping.kernel, noise)


def with_options(clicks: Mapping, refined: Mapping) -> Mapping:
    """The refined mapping with the kernel and the noise that the user chose for the clicks."""
    if clicks.kernel == refined.kernel and not clicks.options.noise_given:
        return refined
    kept, noise = refined.automatic & refined.inliers, None
    if clicks.options.noise_given:
        # To meet a click more closely than the matches do, the warp needs room to bend.
        met = refined.inliers & ~refined.automatic
        room = 4 * refined.leave_one_out[met]
        for near in KDTree(refined.fixed).query_ball_point(refined.fixed[met], room):
            kept[near] = False
        noise = np.r_[clicks.noise[~clicks.automatic], refined.noise[kept] * clicks.noise.any()]
    return with_matches(clicks, refined.fixed[kept], refined.moving[kept], clicks.kernel, noise)


def fits_worse(clicks: Mapping, refined: Mapping, voxel: float) -> bool:
    """Whether the matches predict the user's pairs clearly worse than those predict each other."""
    judged = clicks.inliers & ~clicks.automatic & np.isfinite(clicks.leave_one_out)
    if not judged.any():
        return False
    before = np.median(clicks.leave_one_out[judged])
    after = np.median(refined.leave_one_out[: len(judged)][judged])
    return bool(after > max(before * (1 + 1 / np.sqrt(judged.sum())), voxel / 4))
