"""Refinement: the cost volume, then the dense stage, and then the clicks have the last word."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.errors import MatchError
from itk_transforms.images.constants import FEW_CLICKS, JUDGING_LEVEL
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.matching.search import Search, cost_volume, search_steps
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.refine.clicks import (
    fit_of,
    fits_worse,
    on_dense,
    with_matches,
    with_options,
    without_matches,
)
from itk_transforms.images.steps import Steps, between
from itk_transforms.images.structures.findings import with_guides, without_distant_guides
from itk_transforms.images.structures.guide import Guide, some_points
from itk_transforms.points.corrections import with_unmet_named
from itk_transforms.points.findings import Finding
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options
from itk_transforms.points.robust.matches import FEWEST_MATCHES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate

SPARSE_SHARE = 0.45  # Of the time.


def improve_steps(
    fixed: sitk.Image,
    moving: sitk.Image,
    mapping: Mapping,
    mask: sitk.Image | None,
    guides: Sequence[Guide] = (),
) -> Steps[Mapping]:
    """The mapping as the images improve it. They are in its coordinates.

    If they do not help, it raises `MatchError`.
    """
    options, pair = mapping.options, Pair.of(fixed, moving, mask, mapping.dimension, guides)
    clicks = without_matches(mapping)
    start = yield from between(0, 0.1, _best_start(pair, clicks))
    pair, strangers = without_distant_guides(pair, start)
    search = yield from between(0.1, 0.2, search_steps(pair, start))
    if not (search.is_clear or pair.guides or Evidence.for_transform(pair, start).is_significant):
        raise MatchError("the images show too little that looks alike")
    refined, dense = yield from between(0.2, SPARSE_SHARE, match_steps(pair, clicks, start, search))
    if takes_dense_stage(options):
        refined = yield from between(SPARSE_SHARE, 1, _dense_steps(pair, refined, dense, options))
    else:
        refined = as_model(refined, dense, options)
    yield 1.0
    findings = tuple(finding for finding in refined.findings if finding != MATCHES_ALONE)
    refined = replace(refined, images=mapping.images, findings=(*strangers, *findings))
    refined = with_guides(refined, pair)
    return with_unmet_named(refined) if mapping.initial else refined


def takes_dense_stage(options: Options) -> bool:
    return options.model == "deformable" and options.kernel == "multiscale"


def unrefined(mapping: Mapping, reason: MatchError) -> Mapping:
    """The mapping as it is, with a last finding that says why the images did not improve it."""
    earlier = [finding for finding in mapping.findings if finding.kind != "not refined"]
    return replace(mapping, findings=(*earlier, Finding("not refined", f"Not refined: {reason}.")))


def match_steps(
    pair: Pair, clicks: Mapping, start: Transform, search: Search
) -> Steps[tuple[Mapping, DenseEstimate]]:
    """The fit of the user's pairs and of matches, and a rough dense result, which places those.

    Structures add matches on their boundaries. A linear model gets only those.
    """
    points = search.points
    if pair.guides:
        drawn = some_points(pair.guides)
        points = np.r_[points, drawn] if clicks.options.model == "deformable" else drawn
    if len(points) < FEWEST_MATCHES:
        raise MatchError("the images show too little that looks alike")
    dense = yield from dense_steps(pair, search.starts(start), rough=True)
    refined = with_matches(clicks, points, dense(points))
    if fits_worse(clicks, refined, pair.moving.pyramid.voxel):
        raise MatchError("your own pairs would fit worse with the images' matches")
    return with_options(clicks, refined), dense


def as_model(sparse: Mapping, dense: DenseEstimate, given: Options) -> Mapping:
    """The user's model of the pairs. The dense result tells how large an error they share."""
    fitted = sparse
    if given.model != "deformable":
        fitted = fit_pairs(replace(sparse.pairs, noise=None), given)
    points = sparse.fixed[sparse.rows]
    variances = (dense(points) - sparse(points)) ** 2 + dense.std(points) ** 2
    return replace(fitted, shared_variance=float(np.median(variances.mean(axis=1))))


def _best_start(pair: Pair, clicks: Mapping) -> Steps[Mapping]:
    """The fit as given, of all the clicks, or of all but one: whichever the cells fit best.

    A few clicks cannot show which of them is wrong, but the images can.
    """
    count = len(clicks.fixed)
    if not clicks.dimension < count <= FEW_CLICKS or clicks.outliers == "none":
        return clicks
    doubtful = [row for row in np.argsort(-clicks.leave_one_out) if not clicks.trusted[row]]
    choices = [np.arange(count) != row for row in [-1, *doubtful[: FEW_CLICKS // 2]]]
    starts = [clicks] + [fit_of(clicks, rows) for rows in choices if (rows != clicks.inliers).any()]
    scores: list[float] = []
    for start in starts:
        yield len(scores) / len(starts)
        volume = cost_volume(pair, start, JUDGING_LEVEL[pair.whole.dimension])
        scores.append(volume.gains[volume.shown].sum())
    return starts[int(np.argmax(scores))]


def _dense_steps(pair: Pair, sparse: Mapping, rough: Transform, given: Options) -> Steps[Mapping]:
    """The dense result, which heeds the user's accepted pairs and is then corrected to them.

    Its radius is to hold another such click, so it includes their scatter.
    """
    clicks = sparse.pairs[np.sort(sparse.clicks)]
    if not len(clicks) or clicks.variances is None:
        return on_dense(sparse, (yield from dense_steps(pair, [sparse, rough])), given)
    anchors = clicks.fixed, clicks.moving, clicks.variances.mean(axis=1)
    dense = yield from dense_steps(pair, [sparse, rough], anchors=anchors)
    scatter = np.median(((dense(clicks.fixed) - clicks.moving) ** 2).mean(axis=1))
    return on_dense(sparse, replace(dense, variance=dense.variance + scatter), given)
