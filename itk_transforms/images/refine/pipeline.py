"""Refinement: sparse matches, then the dense stage, and then the clicks have the last word."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.errors import MatchError
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.pair import Pair
from itk_transforms.images.refine.clicks import on_dense
from itk_transforms.images.refine.stage import match_steps
from itk_transforms.images.steps import Steps, between
from itk_transforms.points.corrections import with_unmet_named
from itk_transforms.points.findings import Finding
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options

SPARSE_SHARE = 0.35  # Of the time.


def improve_steps(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, mask: sitk.Image | None
) -> Steps[Mapping]:
    """The mapping as the images improve it. They are in its coordinates, and have no padding.

    If they do not help, it raises `MatchError`.
    """
    options = mapping.options
    dense_follows = takes_dense_stage(options)
    earlier = tuple(finding for finding in mapping.findings if finding.kind != "not refined")
    matching = match_steps(
        fixed, moving, replace(mapping, findings=earlier), mask=mask, rough=dense_follows
    )
    refined = yield from between(0, SPARSE_SHARE, matching)
    last_stage = _dense_steps if dense_follows else model_steps
    refined = yield from between(
        SPARSE_SHARE, 1, last_stage(Pair.of(fixed, moving, mask), refined, options)
    )
    yield 1.0
    findings = tuple(finding for finding in refined.findings if finding != MATCHES_ALONE)
    refined = replace(refined, images=mapping.images, findings=findings)
    return with_unmet_named(refined) if mapping.initial else refined


def takes_dense_stage(options: Options) -> bool:
    return options.model == "deformable" and options.kernel == "multiscale"


def unrefined(mapping: Mapping, reason: MatchError) -> Mapping:
    """The mapping as it is, with a last finding that says why the images did not improve it."""
    earlier = [finding for finding in mapping.findings if finding.kind != "not refined"]
    return replace(mapping, findings=(*earlier, Finding("not refined", f"Not refined: {reason}.")))


def model_steps(pair: Pair, sparse: Mapping, given: Options) -> Steps[Mapping]:
    """The user's model of the pairs. A rough dense result tells how large an error they share."""
    fitted = sparse
    if given.model != "deformable":
        fitted = fit_pairs(replace(sparse.pairs, noise=None), given)
    dense = yield from dense_steps(pair, [sparse], rough=True)
    points = sparse.fixed[sparse.rows]
    variances = (dense(points) - sparse(points)) ** 2 + dense.std(points) ** 2
    return replace(fitted, shared_variance=float(np.median(variances.mean(axis=1))))


def _dense_steps(pair: Pair, sparse: Mapping, given: Options) -> Steps[Mapping]:
    """The dense result, which heeds the user's accepted pairs and is then corrected to them.

    Its radius is to hold another such click, so it includes their scatter.
    """
    clicks = sparse.pairs[np.sort(sparse.clicks)]
    if not len(clicks) or clicks.variances is None:
        return on_dense(sparse, (yield from dense_steps(pair, [sparse])), given)
    anchors = clicks.fixed, clicks.moving, clicks.variances.mean(axis=1)
    dense = yield from dense_steps(pair, [sparse], anchors=anchors)
    scatter = np.median(((dense(clicks.fixed) - clicks.moving) ** 2).mean(axis=1))
    return on_dense(sparse, replace(dense, variance=dense.variance + scatter), given)
