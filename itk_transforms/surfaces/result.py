"""A warp between surfaces as a `Mapping`, in which the clicks are judged and have the last word."""

from dataclasses import replace

import numpy as np

from itk_transforms.points.arrays import Bools, Floats, Ints, rms_radius
from itk_transforms.points.corrections import with_unmet_named
from itk_transforms.points.findings import Finding
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping, Verdicts
from itk_transforms.points.notes import MANY_REJECTED
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.robust.mistakes import find_swaps, log_odds
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.surfaces.pose import TOLERANCE
from itk_transforms.surfaces.surface import dot

_MATCHES = 200  # Pairs that record where the surfaces meet. A correction holds them still.

_ADAPTED = Finding(
    "note",
    "The surfaces' matches have adapted to the clicks, so the leave-one-out distances are somewhat "
    "too small.",
)


def as_mapping(
    estimate: DenseEstimate, met: Floats, clicks: Pairs | None, held_out: Floats, options: Options
) -> Mapping:
    """`met` are shuffled fixed points that have a partner, and `held_out` the clicks' misses."""
    pairs = _with_matches(clicks, estimate, met[:_MATCHES])
    own, variances = ~pairs.automatic, estimate.std(pairs.fixed) ** 2
    errors, inliers = np.zeros(pairs.moving.shape), np.ones(len(pairs), bool)
    if clicks:
        errors[own] = held_out
        if options.outliers != "none":
            inliers[own] = _inlying_clicks(
                clicks, held_out, variances[own], rms_radius(pairs.moving)
            )
    swaps = tuple((int(a), int(b)) for a, b in find_swaps(pairs.moving, errors, inliers))
    distances, expected = np.linalg.norm(errors, axis=1), np.sqrt(variances.mean(axis=1))
    mapping = Mapping(
        initial=estimate,
        steps=(),
        pairs=replace(pairs, noise=np.sqrt(variances)),
        verdicts=Verdicts(inliers, distances, expected, swaps),
        prior=None,
        rows=np.flatnonzero(inliers),
        options=options,
        findings=tuple(_on_rejected(inliers[own])),
    )
    if clicks and inliers[own].any() and options.model == "deformable":
        mapping = _corrected(mapping, clicks)
    return with_unmet_named(mapping) if clicks else mapping


def _with_matches(clicks: Pairs | None, estimate: DenseEstimate, points: Floats) -> Pairs:
    """The clicks, and then these points with their images."""
    own = clicks.labels if clicks else ()
    fixed, moving = (clicks.fixed, clicks.moving) if clicks else (points[:0], points[:0])
    return Pairs.of(
        np.r_[fixed, points],
        np.r_[moving, estimate(points)],
        labels=[*own, *(f"match {number + 1}" for number in range(len(points)))],
        trusted=np.flatnonzero(clicks.trusted) if clicks else None,
        automatic=np.arange(len(points)) + len(own),
    )


def _inlying_clicks(clicks: Pairs, errors: Floats, variances: Floats, size: float) -> Bools:
    """Whether each click is likelier to be right than a slip or a mix-up.

    From three clicks on, their median shows how well they were placed, if that was not given.
    """
    if clicks.variances is not None:
        variances = variances + clicks.variances
    elif len(clicks) > 2:
        scatter = float(np.median(dot(errors, errors))) / 3
        variances = variances + min(scatter, (TOLERANCE * size) ** 2)
    return clicks.trusted | (log_odds(errors, variances, np.ones(len(clicks), bool), 3, size) > 0)


def _on_rejected(inliers: Bools) -> list[Finding]:
    if (count := int((~inliers).sum())) <= MANY_REJECTED * len(inliers):
        return []
    text = f"The surfaces contradict {count} of the {len(inliers)} pairs"
    rows = tuple(np.flatnonzero(~inliers).tolist())
    return [Finding("many rejected", f"{text}: check that they correspond.", rows)]


def _corrected(mapping: Mapping, clicks: Pairs) -> Mapping:
    """The warp, corrected around each accepted click."""
    rows = np.flatnonzero(mapping.inliers[: len(clicks)])
    fitted = fit_pairs(clicks[rows], Options(outliers="none"), mapping)
    return replace(_explained_by(fitted, mapping, rows), findings=(*mapping.findings, _ADAPTED))


def as_linear(mapping: Mapping) -> Mapping:
    """The rigid, similarity or affine map that is nearest to the warp and the clicks.

    Its uncertainty is that of the warp, and how far it lies from it.
    """
    rows, options = mapping.rows, replace(mapping.options, outliers="none")
    fitted = fit_pairs(replace(mapping.pairs[rows], noise=None), options)
    distances, expected = mapping.leave_one_out.copy(), mapping.verdicts.expected.copy()
    distances[rows], expected[rows] = fitted.leave_one_out, fitted.verdicts.expected
    return replace(
        _explained_by(fitted, mapping, rows),
        initial=None,
        verdicts=replace(mapping.verdicts, leave_one_out=distances, expected=expected),
        findings=(*mapping.findings, *(f for f in fitted.findings if f.kind == "zoomed")),
        shared_variance=float(np.median(mapping.noise**2)),
    )


def _explained_by(fitted: Mapping, whole: Mapping, rows: Ints) -> Mapping:
    """The whole mapping, with the steps and the process of a fit to these of its rows."""
    noise = whole.noise.copy()
    noise[rows] = fitted.noise
    return replace(
        whole,
        steps=fitted.steps,
        pairs=replace(whole.pairs, noise=noise),
        prior=fitted.prior,
        rows=rows[fitted.rows],
        held=fitted.held,
    )
