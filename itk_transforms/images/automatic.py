"""Registration without clicks: each stage proposes, and evidence decides what stands.

A warp that bends always fits better by the measure that it was fitted to. So each is judged by
another measure, and the simpler map stands unless it is beaten.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from itk_transforms.errors import MatchError
from itk_transforms.images.constants import APART
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.dense.start import nearest_inverse
from itk_transforms.images.judgement import are_related, left_behind, loses_information
from itk_transforms.images.matching.search import Search, search_steps
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.polish import polish
from itk_transforms.images.pose import Pose
from itk_transforms.images.refine.clicks import on_dense, standing_for
from itk_transforms.images.refine.pipeline import as_model, match_steps, takes_dense_stage
from itk_transforms.images.start import start_steps
from itk_transforms.images.start.choice import AMBIGUOUS, MIRRORED, Start
from itk_transforms.images.steps import Steps, between, together
from itk_transforms.images.structures.findings import with_guides, without_distant_guides
from itk_transforms.images.structures.pose import guided_start
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options
from itk_transforms.points.robust.matches import FEWEST_MATCHES
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate

_SHARES = 0.2, 0.45, 0.95  # Of the time: when the pose, the matches and the dense stage end.

WEAK = Finding(
    "weak",
    "The images share so little that they may be unrelated, or aligned by chance: check the "
    "result, or click a few pairs.",
)
NOT_BENT = Finding("note", "Bending made the images less alike, so the result is linear.")


def automatic_steps(
    pair: Pair, initial: Transform | None, options: Options, start: Start | None = None
) -> Steps[Mapping]:
    """The mapping that the images alone give. If they are unrelated, it raises `MatchError`.

    With no `initial` transform, it goes on from a `start` that was found before, or finds one.
    """
    posed, matched, bent = _SHARES
    if not (initial or start):
        start = yield from between(0, posed, start_steps(pair))
    if start and pair.guides:
        start = guided_start(start)
    rough = start.pose.mapping if start else cast(Transform, initial)
    pair, strangers = without_distant_guides(pair, rough)
    ways = [search_steps(pair, rough)]
    # From the other image, a mask on this one would not say which part to look for.
    if start and takes_dense_stage(options) and pair.fixed.mask is None:
        ways.append(search_steps(pair.exchanged, start.pose.inverted().mapping))
    own, *backward = yield from between(posed, matched, together(ways))

    findings = (*start.findings, *strangers) if start else strangers
    is_clear = start.is_clear if start else Evidence.for_transform(pair, rough).is_significant
    is_matched = bool(pair.guides) or all(each.is_clear for each in (own, *backward))
    if not (is_clear or is_matched):
        is_sure = start and start.is_sure
        if not is_sure and (MIRRORED in findings or not are_related(pair, rough)):
            raise _unrelated(findings)
        findings += (WEAK,)

    if takes_dense_stage(options):
        dense = yield from between(matched, bent, _dense_steps(pair, rough, start, own, *backward))
        if start and not is_matched and loses_information(dense, start.pose):
            dense, findings = _unbent(dense, start.pose), (*findings, NOT_BENT)
        result = on_dense(_standing_for(dense, pair, own.points), dense, options)
        findings += tuple(left_behind(pair, result))
    else:
        result = yield from between(matched, bent, _model(pair, rough, own, options))
    if WEAK in findings or AMBIGUOUS in findings:
        result = _widened(result, (APART / 2 * pair.moving.pyramid.width) ** 2)
    yield 1.0
    own_findings = [finding for finding in result.findings if finding != MATCHES_ALONE]
    return with_guides(replace(result, findings=(*findings, *own_findings)), pair)


def _dense_steps(
    pair: Pair, rough: Transform, start: Start | None, own: Search, backward: Search | None = None
) -> Steps[DenseEstimate]:
    """The dense stage from every warp at hand. Each direction prefers its own search."""
    poses = [rough, start.headers.mapping] if start and start.headers else [rough]
    there = [own.warp] if own.warp else []
    if backward is None:
        return dense_steps(pair, [*there, *poses])
    back = [backward.warp] if backward.warp else []
    starts = [*there, *map(nearest_inverse, back), *poses]
    return dense_steps(pair, starts, backward=[*back, *map(nearest_inverse, there + poses)])


def _unrelated(findings: tuple[Finding, ...]) -> MatchError:
    reason = "".join(f". {finding.text.removesuffix('.')}" for finding in findings)
    return MatchError(f"the images look no more alike than unrelated ones would{reason}")


def _model(pair: Pair, rough: Transform, search: Search, options: Options) -> Steps[Mapping]:
    """The user's model of the matches. With no structures, a linear one is then polished."""
    whole, no_clicks = pair.whole, replace(_standing_for(rough, pair), options=options)
    matches, dense = yield from between(0, 0.5, match_steps(pair, no_clicks, rough, search))
    fitted = as_model(matches, dense, options)
    if options.model == "deformable" or pair.guides:
        return fitted
    near = Pose(pair, whole.nearest_affine(whole.local(fitted)))
    exact = Pose(pair, polish(whole, near.matrix, options.model, exact=True))
    if near.evidence.beats(exact.evidence):
        return fitted
    # The polish is a small change of the fixed space, which holds beside a single slice too.
    change = np.linalg.solve(near.matrix, exact.matrix)
    matrix = fitted.matrix @ whole.fixed.physical_matrix(change, fitted.dimension)
    return replace(fitted, steps=(Affine(matrix),))


def _unbent(dense: DenseEstimate, pose: Pose) -> DenseEstimate:
    """The pose in place of the warp. It keeps the uncertainty, which counts their difference."""
    flat = np.zeros_like(dense.spline.coefficients)
    spline = replace(dense.spline, matrix=pose.mapping.matrix, coefficients=flat)
    return replace(dense, spline=spline)


def _widened(mapping: Mapping, variance: float) -> Mapping:
    """The same mapping, with this much more variance in its error everywhere."""
    if mapping.prior is None and isinstance(dense := mapping.initial, DenseEstimate):
        return replace(mapping, initial=replace(dense, variance=dense.variance + variance))
    return replace(mapping, shared_variance=mapping.shared_variance + variance)


def _standing_for(transform: Transform, pair: Pair, points: Floats | None = None) -> Mapping:
    """A mapping that is this transform, with pairs at these points, or else all over the image."""
    if points is None or len(points) < FEWEST_MATCHES:
        points = pair.fixed.pyramid.to_physical(pair.whole.probes)[:, : transform.dimension]
    return standing_for(transform, points)
