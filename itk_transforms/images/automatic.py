"""Registration without clicks: each stage proposes, and evidence decides what stands.

A warp that bends always fits better by the measure that it was fitted to. So each is judged by
the vote of `metrics.significance`, and the simpler map stands unless it is beaten.
"""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from itk_transforms.errors import MatchError
from itk_transforms.images.dense import dense_steps
from itk_transforms.images.displacements import displacement_steps, in_physical_space
from itk_transforms.images.metrics.significance import CHANCE, SIGNIFICANT, Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.partners import left_behind
from itk_transforms.images.polish import polish_steps
from itk_transforms.images.pose import Pose
from itk_transforms.images.refine.clicks import on_dense
from itk_transforms.images.refine.pipeline import model_steps, takes_dense_stage
from itk_transforms.images.refine.stage import match_steps
from itk_transforms.images.start import start_steps
from itk_transforms.images.start.choice import AMBIGUOUS, MIRRORED
from itk_transforms.images.steps import Steps, between, counted
from itk_transforms.points.findings import Finding
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.estimate import DenseEstimate

_UNSURE = 0.05  # Of the image's width: the scale of the error of a pose that may be wrong.
_SHARES = 0.2, 0.45, 0.55, 0.95  # Of the time: when the pose, matches, choice and dense stage end.

WEAK = Finding(
    "weak",
    "The images share so little that they may be unrelated, or aligned by chance: check the "
    "result, or click a few pairs.",
)


def automatic_steps(pair: Pair, initial: Transform | None, options: Options) -> Steps[Mapping]:
    """The mapping that the images alone give. If they are unrelated, it raises `MatchError`."""
    posed, matched, chosen, bent = _SHARES
    findings: tuple[Finding, ...] = ()
    is_sure = False
    if initial is None:
        start = yield from between(0, posed, start_steps(pair))
        rough, own = start.pose.mapping, start.pose.evidence
        findings, is_sure = start.findings, start.is_sure
    else:
        rough, own = _standing_for(initial, pair), _evidence(pair, initial)
    matches = yield from between(posed, matched, _matches(pair, replace(rough, options=options)))
    if not (is_sure or (initial and (matches or own.is_significant))):
        if MIRRORED in findings or not _may_be_related(pair, rough, own):
            reason = "".join(f". {finding.text.removesuffix('.')}" for finding in findings)
            raise MatchError(f"the images look no more alike than unrelated ones would{reason}")
        findings += (WEAK,)
    best, evidence = yield from counted(_best(pair, rough, own, matches), matched, chosen, 12)

    if takes_dense_stage(options):
        result = yield from between(chosen, bent, _dense(pair, best, evidence, matches))
        findings += tuple(left_behind(pair, result))
    else:
        result = yield from between(chosen, bent, _model(pair, matches or best, options))
    if WEAK in findings or AMBIGUOUS in findings:
        result = _widened(result, (_UNSURE * pair.moving.pyramid.width) ** 2)
    yield 1.0
    own_findings = [finding for finding in result.findings if finding != MATCHES_ALONE]
    return replace(result, findings=(*findings, *own_findings))


def _may_be_related(pair: Pair, rough: Mapping, inside: Evidence) -> bool:
    """Whether the images share something inside their outlines, or a little and the outlines."""
    whole = Evidence.of(pair.whole, pair.whole.local(rough))
    return inside.total > SIGNIFICANT or (inside.total > CHANCE and whole.total > SIGNIFICANT)


def _matches(pair: Pair, rough: Mapping) -> Steps[Mapping | None]:
    """The fit of the sparse matches, if most patches find one."""
    images, is_rough = (pair.fixed.image, pair.moving.image), takes_dense_stage(rough.options)
    try:
        return (yield from match_steps(*images, rough, mask=pair.fixed.mask, rough=is_rough))
    except MatchError:
        return None


def _best(
    pair: Pair, rough: Mapping, own: Evidence, matches: Mapping | None
) -> Generator[None, None, tuple[Mapping, Evidence]]:
    """The matches or, without any, a cost volume's displacements, if they beat the rough start.

    The cost volume is fitted to the metrics that vote, so it must gain much more.
    """
    if matches:
        found = _evidence(pair, matches)
        return (matches, found) if found.beats(own) else (rough, own)
    warp = yield from displacement_steps(pair.whole, pair.whole.local(rough))
    searched = chain(in_physical_space(warp, pair.fixed.pyramid, rough.dimension), rough)
    found = _evidence(pair, searched)
    if found.total > own.total + SIGNIFICANT:
        return _standing_for(searched, pair), found
    return rough, own


def _dense(pair: Pair, start: Mapping, before: Evidence, matches: Mapping | None) -> Steps[Mapping]:
    """The dense result, unless self-similarity, which it was not fitted to, finds it worse."""
    images = pair.fixed.image, pair.moving.image
    dense = yield from dense_steps(*images, start, mask=pair.fixed.mask)
    after = _evidence(pair, dense)
    if before.deviations[0] > after.deviations[0] + CHANCE:
        return start
    return on_dense(matches or _standing_for(dense, pair), dense, start.options)


def _model(pair: Pair, matches: Mapping, options: Options) -> Steps[Mapping]:
    """The user's model of the matches. A linear one is then polished on the voxels."""
    images, whole = (pair.fixed.image, pair.moving.image), pair.whole
    fitted = yield from between(0, 0.5, model_steps(*images, matches, pair.fixed.mask, options))
    if options.model == "deformable":
        return fitted
    rough = Pose(pair, whole.nearest_affine(whole.local(fitted)))
    polish = polish_steps(whole, rough.matrix, options.model, exact=True)
    exact = Pose(pair, (yield from counted(polish, 0.5, 1, 2)))
    if rough.evidence.beats(exact.evidence):
        return fitted
    # The polish is a small change of the fixed space, which holds beside a single slice too.
    change = np.linalg.solve(rough.matrix, exact.matrix)
    matrix = fitted.matrix @ whole.fixed.physical_matrix(change, fitted.dimension)
    return replace(fitted, steps=(Affine(matrix),))


def _widened(mapping: Mapping, variance: float) -> Mapping:
    """The same mapping, with this much more variance in its error everywhere."""
    if mapping.prior is None and isinstance(dense := mapping.initial, DenseEstimate):
        return replace(mapping, initial=replace(dense, variance=dense.variance + variance))
    return replace(mapping, shared_variance=mapping.shared_variance + variance)


def _standing_for(transform: Transform, pair: Pair) -> Mapping:
    """A mapping that is this transform, with a few pairs all over the image."""
    points = pair.fixed.pyramid.to_physical(pair.whole.probes)[:, : transform.dimension]
    found = np.ones(len(points), bool)
    return fit(points, transform(points), initial=transform, automatic=found, outliers="none")


def _evidence(pair: Pair, transform: Transform) -> Evidence:
    return Evidence.of(pair.interiors, pair.whole.local(transform))
