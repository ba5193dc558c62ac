"""Refinement: sparse matches, then the dense stage, and then the clicks have the last word."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.dense import dense_steps, error_steps
from itk_transforms.images.refine.stage import match_steps
from itk_transforms.images.steps import Steps, between, finished
from itk_transforms.points.arrays import Bools, Floats
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.points.notes import MATCHES_ALONE
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import Estimate

SPARSE_SHARE = 0.35  # Of the time.
_UNUSUAL = 3  # Times the median miss.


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
    options = mapping.options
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
    return replace(refined, images=mapping.images, findings=findings)


def was_declined(mapping: Mapping) -> bool:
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
    """The dense result, corrected around each of the user's accepted pairs.

    Leave-one-out stays that of the sparse fit, since the dense stage cannot leave a click out.
    """
    rows = np.sort(sparse.rows[~sparse.automatic[sparse.rows]])
    clicks = sparse.pairs[rows]
    variances = (sparse.noise[rows] ** 2).mean(axis=1)
    anchors = (clicks.fixed, clicks.moving, variances) if len(rows) else None
    dense = yield from dense_steps(fixed, moving, sparse, mask=mask, anchors=anchors)
    sparse = replace(sparse, shared_variance=0.0)  # The dense result has its own uncertainty.
    if not len(rows):
        return replace(sparse, initial=dense, steps=(), prior=None)
    if given.outliers != "none" and (slips := _slips(clicks, sparse, dense)).any():
        inliers, distances = sparse.inliers.copy(), sparse.leave_one_out.copy()
        inliers[rows[slips]], distances[rows[slips]] = False, _misses(clicks, dense)[slips]
        verdicts = replace(sparse.verdicts, inliers=inliers, leave_one_out=distances)
        sparse, rows, clicks = replace(sparse, verdicts=verdicts), rows[~slips], clicks[~slips]
    noise = clicks.noise if given.noise_given else None
    last = fit_pairs(replace(clicks, noise=noise), Options(outliers="none"), dense)
    every_noise = sparse.noise.copy()
    every_noise[rows] = last.noise
    pairs = replace(sparse.pairs, noise=every_noise)
    return replace(
        sparse, initial=dense, steps=last.steps, pairs=pairs, prior=last.prior, rows=rows[last.rows]
    )


def _slips(clicks: Pairs, sparse: Mapping, dense: Estimate) -> Bools:
    """The clicks that were too near to be wrong by the rough matches, and are by the dense result.

    They miss it by more than its uncertainty, and by far more than most clicks do. A click that the
    matches gave way to is not among them.
    """
    misses = _misses(clicks, dense)
    unusual = misses > np.maximum(dense.uncertainty(clicks.fixed), _UNUSUAL * np.median(misses))
    slips: Bools = unusual & (_misses(clicks, sparse) > misses / 2) & ~clicks.trusted
    return slips


def _misses(pairs: Pairs, transform: Transform) -> Floats:
    return np.asarray(np.linalg.norm(transform(pairs.fixed) - pairs.moving, axis=1))
