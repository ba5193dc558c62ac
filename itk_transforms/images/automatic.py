"""Registration without clicks: each stage proposes, and evidence decides what stands.

A warp that bends always fits better by the measure that it was fitted to. So each is judged by
the vote of `metrics.significance`, and the simpler map stands unless it is beaten.
"""

from contextlib import suppress
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from itk_transforms.errors import MatchError
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.dense.start import nearest_inverse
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
from itk_transforms.images.steps import Steps, between, counted, together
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
_SHARES = 0.2, 0.45, 0.95  # Of the time: when the pose, the matches and the dense stage end.

WEAK = Finding(
    "weak",
    "The images share so little that they may be unrelated, or aligned by chance: check the "
    "result, or click a few pairs.",
)


def automatic_steps(pair: Pair, initial: Transform | None, options: Options) -> Steps[Mapping]:
    """The mapping that the images alone give. If they are unrelated, it raises `MatchError`."""
    posed, matched, bent = _SHARES
    findings: tuple[Finding, ...] = ()
    if initial is None:
        start = yield from between(0, posed, start_steps(pair))
        rough, findings = start.pose.mapping, start.findings
        if not start.is_sure:
            findings = _doubted(pair, rough, findings)
    else:
        rough = _standing_for(initial, pair)
    rough = replace(rough, options=options)
    ways = [_proposal(pair, rough)]
    # From the other image, a mask on this one would not say which patches to look for.
    if initial is None and takes_dense_stage(options) and pair.fixed.mask is None:
        ways.append(_proposal(pair.exchanged, start.pose.inverted().mapping))
    own, *backward = yield from between(posed, matched, together(ways))
    if initial and not _evidence(pair, own or rough).is_significant:
        findings = _doubted(pair, rough, findings)
    elif not (initial or WEAK in findings or _is_borne_out(start.pose, [own, *backward])):
        findings += (WEAK,)

    if takes_dense_stage(options):
        others = [nearest_inverse(each) for each in backward if each]
        result = yield from between(matched, bent, _dense(pair, own, others, rough))
        findings += tuple(left_behind(pair, result))
    else:
        result = yield from between(matched, bent, _model(pair, own or rough, options))
    if WEAK in findings or AMBIGUOUS in findings:
        result = _widened(result, (_UNSURE * pair.moving.pyramid.width) ** 2)
    yield 1.0
    own_findings = [finding for finding in result.findings if finding != MATCHES_ALONE]
    return replace(result, findings=(*findings, *own_findings))


def _doubted(pair: Pair, rough: Mapping, findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """The findings of a start that may be chance.

    The images must share something inside their outlines, or a little and the outlines.
    """
    inside, whole = _evidence(pair, rough), Evidence.of(pair.whole, pair.whole.local(rough))
    is_related = inside.total > SIGNIFICANT or (inside.total > CHANCE and whole.total > SIGNIFICANT)
    if MIRRORED in findings or not is_related:
        reason = "".join(f". {finding.text.removesuffix('.')}" for finding in findings)
        raise MatchError(f"the images look no more alike than unrelated ones would{reason}")
    return *findings, WEAK


def _is_borne_out(pose: Pose, proposals: list[Mapping | None]) -> bool:
    """Whether the vote is clearly past its threshold, or most patches have matched in this pose.

    The best of very many poses now and then just passes one test, even between different organs.
    """
    vote = pose.evidence
    is_clear = vote.is_significant and vote.total > SIGNIFICANT + CHANCE
    return is_clear or any(map(_holds_matches, proposals))


def _holds_matches(proposal: Mapping | None) -> TypeGuard[Mapping]:
    return proposal is not None and proposal.initial is None


def _proposal(pair: Pair, rough: Mapping) -> Steps[Mapping | None]:
    """A warp that bends, if it gains more over the start than it would by chance.

    That is the fit of the sparse matches or, if few patches find one, a cost volume's. The cost
    volume is fitted to the metrics that vote, so chance gives it much more.
    """
    images, is_rough = (pair.fixed.image, pair.moving.image), takes_dense_stage(rough.options)
    own = _evidence(pair, rough)
    with suppress(MatchError):
        matching = match_steps(*images, rough, mask=pair.fixed.mask, rough=is_rough)
        matches = yield from between(0, 0.7, matching)
        return matches if _evidence(pair, matches).beats(own) else None
    warp = yield from counted(displacement_steps(pair.whole, pair.whole.local(rough)), 0.7, 1, 10)
    searched = chain(in_physical_space(warp, pair.fixed.pyramid, rough.dimension), rough)
    if _evidence(pair, searched).total > own.total + SIGNIFICANT + CHANCE:
        return _standing_for(searched, pair)
    return None


def _dense(
    pair: Pair, own: Mapping | None, others: list[Transform], rough: Mapping
) -> Steps[Mapping]:
    """The dense result from all of the starts. It keeps the matches as its pairs, if it has any."""
    dense = yield from dense_steps(pair, [own, *others, rough] if own else [*others, rough])
    pairs = own if _holds_matches(own) else _standing_for(dense, pair)
    return on_dense(pairs, dense, rough.options)


def _model(pair: Pair, matches: Mapping, options: Options) -> Steps[Mapping]:
    """The user's model of the matches. A linear one is then polished on the voxels."""
    whole = pair.whole
    fitted = yield from between(0, 0.5, model_steps(pair, matches, options))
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
