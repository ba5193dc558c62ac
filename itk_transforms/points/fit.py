"""From pairs of landmarks to a `Mapping`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points import notes
from itk_transforms.points.arrays import Floats, distinct, rank, rms_radius
from itk_transforms.points.corrections import click_tolerances, with_unmet_named
from itk_transforms.points.landmarks import Landmarks, pair
from itk_transforms.points.mapping import Mapping, Verdicts, after_initial
from itk_transforms.points.options import KernelName, ModelName, Options, Outliers
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.process.ard import has_enough
from itk_transforms.points.process.calibration import click_variances
from itk_transforms.points.process.correction import local_posterior, predicts_better
from itk_transforms.points.process.holding import (
    EarlierPairs,
    in_the_way,
    points_to_hold,
    with_held_points,
)
from itk_transforms.points.process.linear_model import LinearPosterior, LinearPrior
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.process.posterior import Posterior, Prior, held_out_errors
from itk_transforms.points.process.unfolding import unfolded_warps
from itk_transforms.points.robust.mistakes import find_swaps
from itk_transforms.points.robust.selection import Selection, select_inliers
from itk_transforms.points.threads import serial_blas
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.estimate import Estimate, Reframed

_MEETING_NOISE = 1e-5  # RMS radii. Pairs that send one point to several places meet at their mean.
_FIRMEST = 1 / 100  # The least variance of a trusted pair's noise, as a share of a typical click's.
# RMS radii: the scale of the error that matches share, where no click or image shows it. Matches in
# lungs, livers, brains, retinas and stained sections have 0.4% to 2%.
_SHARED_ERROR = 0.015
_MOST_EARLIER_PAIRS = 2000  # Pairs of each earlier fit that a correction is checked against.


def fit(
    fixed: ArrayLike | Landmarks,
    moving: ArrayLike | Landmarks,
    *,
    model: ModelName = "deformable",
    initial: TransformLike | None = None,
    reach: float | None = None,
    kernel: KernelName = "multiscale",
    outliers: Outliers = "auto",
    noise: ArrayLike | None = None,
    trusted: ArrayLike | None = None,
    automatic: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
) -> Mapping:
    """Fit the mapping that takes each fixed point to its moving point. Lengths are physical.

    Args:
        fixed, moving: Points in LPS, (N, 2) or (N, 3); or (N, 2) on a section and (N, 3) in a
            volume. Two `Landmarks` are paired first, by label where their labels identify them.
        model: "deformable", or "rigid", "similarity" or "affine".
        initial: A transform for the pairs to correct: around themselves, sparing what it was sure
            of, or everywhere if they show a common error.
        reach: The distance from the fixed points beyond which `initial` is left as it is.
        kernel: "multiscale" needs no settings and never folds. "ard" is the model of Yu et al.
        outliers: The estimator that starts the search for wrong pairs, or "none" to keep all.
        noise: The standard deviation of the clicks: one number, (N,) or (N, D). 0 passes through
            every point. By default it is learned.
        trusted: The pairs that are never rejected: a mask, or row numbers.
        automatic: The pairs that a program found. `uncertainty` allows for the errors that they
            share. The others have their own noise, and matches alone never reject them.
        labels: A name for each pair. By default the fixed landmarks' labels, or 1, 2, 3...

    >>> corners = np.array([[0, 0], [100, 0], [0, 100], [100, 100]])
    >>> mapping = fit(corners, corners + [5, 0])
    >>> mapping([50, 50]).round(3).tolist()
    [55.0, 50.0]
    >>> corrected = fit([[50, 50]], [[55, 53]], initial=mapping)
    >>> corrected([[50, 50], [100, 100]]).round(1).tolist()
    [[55.0, 53.0], [105.0, 100.0]]
    """
    options = Options(model, kernel, outliers, reach, noise_given=noise is not None)
    pairs = checked_pairs(fixed, moving, labels, trusted, automatic, noise)
    mapping = fit_pairs(pairs, options, None if initial is None else as_transform(initial))
    if isinstance(initial, Mapping):  # A correction is between the same images.
        return replace(mapping, images=initial.images, spaces=initial.spaces)
    return mapping


def checked_pairs(
    fixed: ArrayLike | Landmarks,
    moving: ArrayLike | Landmarks,
    labels: Sequence[str] | None,
    trusted: ArrayLike | None,
    automatic: ArrayLike | None,
    noise: ArrayLike | None,
) -> Pairs:
    """These arguments of `fit`, checked."""
    if isinstance(fixed, Landmarks) and isinstance(moving, Landmarks):
        given, (fixed, moving) = len(fixed), pair(fixed, moving)
        per_pair = [trusted, automatic, labels, None if np.isscalar(noise) else noise]
        if any(values is not None for values in per_pair) and len(fixed) != given:
            raise ValueError(
                "some landmarks have no partner, so values per pair are ambiguous: "
                "remove those landmarks first"
            )
    if labels is None and isinstance(fixed, Landmarks):
        labels = fixed.names
    return Pairs.of(fixed, moving, labels=labels, trusted=trusted, automatic=automatic, noise=noise)


@serial_blas
def fit_pairs(
    given: Pairs,
    options: Options,
    initial: Transform | None = None,
    *,
    marked: bool = False,
    draft: bool = False,
) -> Mapping:
    """`fit`, once its arguments are checked.

    `marked` says that every correction is marked as trusted, so another stray pair is a mistake.
    A `draft` may fold, and is quick however many pairs cross.
    """
    if options.reach and initial is None:
        raise ValueError("reach confines the correction of an initial transform: give one")
    pairs, rows, copies = after_initial(given, initial).distinct()
    findings = list(notes.on_geometry(given, rows, copies, correcting=initial is not None))

    # 1. Find the right pairs.
    selection = select_inliers(pairs, options.outliers)
    if options.model != "deformable":
        # A linear model learns its own noise, which includes the deformation that it leaves out.
        selection = replace(selection, pairs=pairs)
    inliers, used = selection.inliers, selection.pairs[selection.inliers]
    if options.kernel == "ard" and not has_enough(used.fixed):
        findings.append(notes.TOO_FEW_FOR_ARD)
        options = replace(options, kernel="multiscale")

    # 2. Learn the prior from them, and take the posterior's mean.
    posterior = _posterior(used, options, selection.posterior)
    steps: tuple[Transform, ...]
    held = pairs.moving[:0]
    if isinstance(posterior, Posterior) and options.kernel == "multiscale":
        earlier = None
        if initial:
            reach = None
            if options.reach:  # It is a fixed length, and the correction acts after `initial`.
                reach = options.reach * _least_stretch(initial, given.fixed)
            local = _local_correction(used, initial, reach)
            if reach or not _shows_common_error(posterior, local, initial, given[rows[inliers]]):
                selection = selection if marked else _with_corrections(selection)
                if (selection.inliers != inliers).any():
                    inliers, used = selection.inliers, selection.pairs[selection.inliers]
                    local = _local_correction(used, initial, reach)
                posterior = local
                earlier = None if reach else _earlier_pairs(initial, given[rows[inliers]])
        if used.noise is None and (posterior.prior.is_local or can_learn(used.fixed)):
            posterior = _reweighted(posterior, used)
        if earlier:
            prior, held = points_to_hold(posterior, earlier)
            posterior = prior.given(posterior.fixed, posterior.moving, posterior.variances)
        if used.noise is None and posterior.prior.is_local and not used.automatic.any():
            posterior = _meeting_every_click(posterior, held)
        if draft:
            steps = (with_held_points(posterior, held).mean(),)
        else:
            steps, unmet = unfolded_warps(
                with_held_points(posterior, held), meet_pairs=not used.automatic.all()
            )
            findings += notes.on_crossing(given, rows[inliers][unmet[: len(used)]])
    else:
        steps = (posterior.mean(),)
    findings += notes.on_selection(
        selection, options, posterior, rows, correcting=initial is not None
    )

    # 3. Measure each pair against the fit without it.
    typical = posterior.prior.variances(selection.pairs.variances, pairs.moving.shape)
    variances = typical.copy()
    variances[inliers] = posterior.variances
    errors, spread = held_out_errors(posterior, pairs.fixed, pairs.moving, variances, inliers)
    swaps = (sorted(rows[list(two)].tolist()) for two in find_swaps(pairs.moving, errors, inliers))
    verdicts = Verdicts(
        inliers=inliers[copies],
        leave_one_out=np.linalg.norm(errors, axis=1)[copies],
        expected=np.sqrt((spread - variances + typical).mean(axis=1))[copies],
        swaps=tuple(sorted((first, second) for first, second in swaps)),
    )
    shared = _SHARED_ERROR * rms_radius(used.moving) if used.automatic.any() else 0.0
    mapping = Mapping(
        initial=initial,
        steps=steps,
        pairs=replace(given, noise=np.sqrt(variances)[copies]),
        verdicts=verdicts,
        prior=posterior.prior,
        rows=rows[inliers],
        options=options,
        findings=tuple(findings),
        shared_variance=shared**2,
        held=held,
        guides=initial.guides if isinstance(initial, Mapping) else (),
    )
    return with_unmet_named(mapping) if initial else mapping


def _local_correction(pairs: Pairs, initial: Transform, reach: float | None) -> Posterior:
    guided = isinstance(initial, Estimate) or bool(pairs.automatic.any())
    return local_posterior(pairs.fixed, pairs.moving, pairs.variances, reach, guided=guided)


def _shows_common_error(
    everywhere: Posterior, local: Posterior, initial: Transform, pairs: Pairs
) -> bool:
    """Whether to correct the whole image, and not only the places around the clicks.

    The global fit must predict the clicks better than the local one does. If an earlier mapping
    rests on pairs of its own, the global fit must also beat that mapping, and the clicks must be
    spread among its pairs: clicks on one part of an image do not speak for the rest.
    """
    if not predicts_better(everywhere, local):
        return False
    if (earlier := _earlier_pairs(initial, pairs)) is None:
        return True
    misses = everywhere.leave_one_out[0], local.moving - local.fixed
    corrected, uncorrected = np.linalg.norm(misses, axis=2).sum(axis=1)
    return bool(corrected < uncorrected) and earlier.lies_among(local.fixed)


def _with_corrections(selection: Selection) -> Selection:
    """Take back each rejected click that no accepted one is in the way of.

    A local correction differs from the other pairs by its nature, so that is no sign of a mistake.
    """
    pairs, inliers = selection.pairs, selection.inliers.copy()
    if pairs.automatic.any():
        return selection
    accepted = pairs.fixed[inliers]
    for row in np.flatnonzero(~inliers):
        inliers[row] = not in_the_way(accepted, pairs.fixed[row], pairs.moving[row]).any()
    return replace(selection, inliers=inliers)


def _earlier_pairs(initial: Transform, clicks: Pairs) -> EarlierPairs | None:
    """The pairs that an earlier mapping rests on; None if there are new matches to replace them."""
    if not isinstance(initial, Mapping) or clicks.automatic.any():
        return None
    points = _accepted_points(initial)
    return EarlierPairs(
        initial(points), initial.uncertainty(points), initial.uncertainty(clicks.fixed)
    )


def _accepted_points(transform: Transform) -> Floats:
    """The fixed points that a transform was fitted to, and those of the fits that it corrects."""
    if isinstance(transform, Reframed):
        return transform.before.inverse(_accepted_points(transform.estimate))
    if not isinstance(transform, Mapping):
        return np.zeros((0, transform.dimension))
    # After the dense stage, `rows` holds only the clicks, while the matches are inliers too.
    own = transform.fixed[transform.inliers]
    own = own[:: len(own) // _MOST_EARLIER_PAIRS + 1]
    return np.r_[own, _accepted_points(transform.initial)] if transform.initial else own


def _posterior(
    pairs: Pairs, options: Options, at_hand: Posterior | None
) -> Posterior | LinearPosterior:
    """Learn the prior from the right pairs, and condition it on them."""
    fixed, moving, known = pairs.fixed, pairs.moving, pairs.variances
    if options.model != "deformable":
        linear = LinearPrior.learn(options.model, fixed, moving)
        return linear.given(fixed, moving, linear.variances(known, moving.shape))
    if at_hand and options.kernel == "multiscale":
        return at_hand
    prior = Prior.learn(options.kernel, fixed, moving, known)
    places = distinct(fixed)[1]
    shares_a_point = np.bincount(places)[places, None] > 1
    least = np.where(shares_a_point, (_MEETING_NOISE * rms_radius(moving)) ** 2, 0.0)
    return prior.given(fixed, moving, np.maximum(prior.variances(known, moving.shape), least))


def _reweighted(posterior: Posterior, pairs: Pairs) -> Posterior:
    """The same fit with a noise for each pair, so that a poor click bends it less."""
    typical, dimension = posterior.prior.kernels[0].noise_variance, max(rank(pairs.moving), 1)
    errors, spread = posterior.leave_one_out
    own = click_variances(errors, spread, typical, dimension)
    # A fit misses a pair by its leave-one-out error times noise / (noise + others). A trusted pair
    # gets the noise that keeps this within a typical click, however much the others disagree.
    others, squares = spread[:, 0] - typical, (errors**2).sum(axis=1)
    firm = np.clip(others * np.sqrt(typical / (squares + typical)), _FIRMEST * typical, typical)
    if posterior.prior.is_local:  # A correction stands by itself, whatever its neighbours say.
        own[:], firm[:] = typical, _FIRMEST * typical
    variances = np.full(pairs.moving.shape, np.where(pairs.trusted, firm, own)[:, None])
    return posterior.prior.given(pairs.fixed, pairs.moving, variances)


def _meeting_every_click(local: Posterior, held: Floats) -> Posterior:
    """The same correction, with less noise for each click that it would otherwise not meet."""
    asked = np.linalg.norm(local.moving - local.fixed, axis=1)
    left = np.linalg.norm(
        local.moving - with_held_points(local, held).mean().map(local.fixed), axis=1
    )
    noise = np.sqrt(local.variances)
    short = left > click_tolerances(local.moving, asked.max(), noise, noise_is_known=False)
    firm = _FIRMEST * local.prior.kernels[0].noise_variance
    variances = np.where(short[:, None], firm, local.variances)
    return local.prior.given(local.fixed, local.moving, variances) if short.any() else local


def _least_stretch(transform: Transform, points: Floats) -> float:
    """The shortest length that the transform gives a unit of length around these points."""
    slope = transform.derivative(points[:: len(points) // 32 + 1]).mean(axis=0)
    return float(np.linalg.svd(slope, compute_uv=False)[-1]) or transform.stretch
