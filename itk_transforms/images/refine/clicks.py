"""The user's own pairs: fitting them again, with or without matches, and heeding them.

A click is tested as the evidence sharpens. `fit` tests it against the other clicks, which shows
only gross mistakes; then against the matches, which may be false themselves; and `on_dense` against
the dense result, which shows a slip of a few voxels.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.images.constants import ROOM, UNUSUAL
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.points.fit import fit, fit_pairs
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import KernelName, Options
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import Estimate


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
        labels=[mapping.labels[row] for row in own] + match_labels(len(fixed)),
    )


def standing_for(transform: Transform, points: Floats) -> Mapping:
    """A mapping that is this transform, with matches at these points."""
    found, labels = np.ones(len(points), bool), match_labels(len(points))
    return fit(
        points,
        transform(points),
        initial=transform,
        automatic=found,
        outliers="none",
        labels=labels,
    )


def match_labels(count: int) -> list[str]:
    return [f"match {n + 1}" for n in range(count)]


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
        room = ROOM * refined.leave_one_out[met]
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
    standard_error = before / np.sqrt(judged.sum())
    return bool(after > max(before + standard_error, voxel / 4))


def on_dense(sparse: Mapping, dense: Estimate, given: Options) -> Mapping:
    """The dense result, corrected around each of the user's pairs that it bears out.

    Leave-one-out stays that of the sparse fit, since the dense stage cannot leave a click out.
    """
    result = replace(sparse, initial=dense, steps=(), prior=None, shared_variance=0.0)
    if not len(rows := np.sort(sparse.clicks)):
        return result
    inliers, distances = sparse.inliers.copy(), sparse.leave_one_out.copy()
    if given.outliers != "none":
        slips, misses = _slips(sparse, dense, rows)
        inliers[rows[slips]], distances[rows[slips]] = False, misses[slips]
        rows = rows[~slips]
    clicks = sparse.pairs[rows] if given.noise_given else replace(sparse.pairs[rows], noise=None)
    # The matches that the dense warp bears out hold a correction in its place.
    misses = np.linalg.norm(dense(sparse.fixed) - sparse.moving, axis=1)
    inliers |= sparse.automatic & (misses < dense.uncertainty(sparse.fixed))
    result = replace(result, verdicts=replace(sparse.verdicts, inliers=inliers))
    correction, noise = fit_pairs(clicks, Options(outliers="none"), result), sparse.noise.copy()
    noise[rows] = correction.noise
    return replace(
        result,
        steps=correction.steps,
        pairs=replace(sparse.pairs, noise=noise),
        verdicts=replace(sparse.verdicts, inliers=inliers, leave_one_out=distances),
        prior=correction.prior,
        rows=rows[correction.rows],
        held=correction.held,
    )


def _slips(sparse: Mapping, dense: Estimate, rows: Ints) -> tuple[Bools, Floats]:
    """Which of these clicks are wrong by the dense result, and how far each misses it.

    They miss it by more than its uncertainty, and by far more than most clicks do. A click that the
    matches gave way to is not among them.
    """
    fixed, moving = sparse.fixed[rows], sparse.moving[rows]
    before, misses = (np.linalg.norm(each(fixed) - moving, axis=1) for each in (sparse, dense))
    unusual = misses > np.maximum(dense.uncertainty(fixed), UNUSUAL * np.median(misses))
    return unusual & (before > misses / 2) & ~sparse.trusted[rows], misses
