"""Refinement: sparse matches, then the dense stage, and then the clicks have the last word."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.dense import dense_steps, error_steps
from itk_transforms.images.refine.clicks import on_dense
from itk_transforms.images.refine.stage import match_steps
from itk_transforms.images.steps import Steps, between, finished
from itk_transforms.points.corrections import with_unmet_named
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options
from itk_transforms.voxels.padding import without_padding

SPARSE_SHARE = 0.35  # Of the time.


def refine(
    fixed: sitk.Image,
    moving: sitk.Image,
    mapping: Mapping,
    *,
    mask: sitk.Image | None = None,
    progress: Callable[[float], object] | None = None,
) -> Mapping:
    """Let the images improve a mapping, down to the voxel.

    The user's pairs come first in the result, and the matches are flagged in `automatic`. If the
    images do not help, the mapping comes back unchanged but for a finding that says why.

    Args:
        mask: Where in the fixed space to match, if not in all of the anatomy: its nonzero voxels.
        progress: Called with the fraction done. To cancel, raise an exception in it.

    >>> from itk_transforms import fit
    >>> blank = sitk.Image(64, 64, sitk.sitkUInt8)
    >>> refine(blank, blank, fit([[9, 9]], [[10, 9]])).findings[-1].kind
    'not refined'
    """
    return finished(refine_steps(fixed, moving, mapping, mask=mask), progress)


def refine_steps(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, *, mask: sitk.Image | None = None
) -> Steps[Mapping]:
    """`refine` in short steps: yields the fraction done after each. To cancel, stop iterating."""
    require_fit(mapping)
    fixed, moving, options = without_padding(fixed), without_padding(moving), mapping.options
    dense_follows = options.model == "deformable" and options.kernel == "multiscale"
    earlier = tuple(finding for finding in mapping.findings if finding.kind != "not refined")
    matching = match_steps(
        fixed, moving, replace(mapping, findings=earlier), mask=mask, rough=dense_follows
    )
    refined = yield from between(0, SPARSE_SHARE, matching)
    if was_declined(refined):
        return refined
    last_stage = _dense_steps if dense_follows else _model_steps
    refined = yield from between(SPARSE_SHARE, 1, last_stage(fixed, moving, refined, mask, options))
    yield 1.0
    findings = tuple(finding for finding in refined.findings if finding != MATCHES_ALONE)
    refined = replace(refined, images=mapping.images, findings=findings)
    return with_unmet_named(refined) if mapping.initial else refined


def was_declined(mapping: Mapping) -> bool:
    """Whether refinement gave this mapping back because the images did not help."""
    return any(finding.kind == "not refined" for finding in mapping.findings)


def _model_steps(
    fixed: sitk.Image, moving: sitk.Image, sparse: Mapping, mask: sitk.Image | None, given: Options
) -> Steps[Mapping]:
    """The user's model of the pairs. The images tell how large an error the matches share."""
    fitted = sparse
    if given.model != "deformable":
        fitted = fit_pairs(replace(sparse.pairs, noise=None), given)
    variances = yield from error_steps(fixed, moving, sparse, sparse.fixed[sparse.rows], mask)
    return replace(fitted, shared_variance=float(variances.mean()))


def _dense_steps(
    fixed: sitk.Image, moving: sitk.Image, sparse: Mapping, mask: sitk.Image | None, given: Options
) -> Steps[Mapping]:
    """The dense result, which heeds the user's accepted pairs and is then corrected to them."""
    clicks, anchors = sparse.pairs[np.sort(sparse.clicks)], None
    if len(clicks) and clicks.variances is not None:
        anchors = clicks.fixed, clicks.moving, clicks.variances.mean(axis=1)
    dense = yield from dense_steps(fixed, moving, sparse, mask=mask, anchors=anchors)
    return on_dense(sparse, dense, given)
