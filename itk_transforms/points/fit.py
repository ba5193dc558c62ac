"""From pairs of landmarks to a `Mapping`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Bools, Floats, as_pairs, distinct, radius, rank
from itk_transforms.points.findings import Finding
from itk_transforms.points.landmarks import Landmarks, pair
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.notes import geometry_notes, verdict_notes
from itk_transforms.points.process.calibration import click_variances
from itk_transforms.points.process.multiscale import can_learn
from itk_transforms.points.process.posterior import KernelName, Posterior, Prior, held_out
from itk_transforms.points.robust.matches import FEWEST_MATCHES, judge_with_matches
from itk_transforms.points.robust.mean_shift import mean_shift
from itk_transforms.points.robust.mistakes import find_swaps
from itk_transforms.points.robust.outliers import Outliers, Verdict, fewest_to_judge, judge
from itk_transforms.points.robust.ransac import ransac
from itk_transforms.points.threads import serial_blas

MOST_PAIRS = 100_000


@serial_blas
def fit(
    fixed: ArrayLike | Landmarks,
    moving: ArrayLike | Landmarks,
    *,
    kernel: KernelName = "multiscale",
    outliers: Outliers = "auto",
    noise: ArrayLike | None = None,
    trusted: ArrayLike | None = None,
    automatic: ArrayLike | None = None,
    labels: Sequence[str] | None = None,
) -> Mapping:
    """Fit the mapping that takes each fixed point to its moving point.

    Args:
        fixed, moving: Points in physical space, (N, 2) or (N, 3). Two `Landmarks` are paired
            first, by label where their labels identify them.
        kernel: "multiscale" needs no settings. "ard" is the model of Yu et al.
        outliers: The estimator that starts the search for wrong pairs, or "none" to keep all.
        noise: The standard deviation of the clicks: one number, (N,) or (N, D). 0 passes through
            every point. By default it is learned.
        trusted: The pairs that are never rejected: a mask, or row numbers.
        automatic: The pairs that a program found. The others have their own noise, which sets the
            size of `uncertainty`, and matches alone never reject them.
        labels: A name for each pair. By default the fixed landmarks' labels, or 1, 2, 3...
    """
    for name, value, choices in ("kernel", kernel, KernelName), ("outliers", outliers, Outliers):
        if value not in get_args(choices):
            raise ValueError(f"{name} must be one of {get_args(choices)}, not {value!r}")
    if isinstance(fixed, Landmarks) and isinstance(moving, Landmarks):
        given, (fixed, moving) = (fixed, moving), pair(fixed, moving)
        per_pair = [trusted, automatic, labels, None if np.isscalar(noise) else noise]
        if any(values is not None for values in per_pair) and len(fixed) != len(given[0]):
            raise ValueError(
                "some landmarks have no partner, so values per pair are ambiguous: "
                "remove those landmarks first"
            )
    if labels is None and isinstance(fixed, Landmarks):
        labels = fixed.names
    fixed, moving = as_pairs(fixed, moving)
    count = len(fixed)
    if count > MOST_PAIRS:
        raise ValueError(f"expected at most {MOST_PAIRS:,} pairs, but got {count:,}: thin them")
    names = tuple(map(str, range(1, count + 1) if labels is None else labels))
    if len(names) != count:
        raise ValueError(f"expected {count} labels, one for each pair, but got {len(names)}")
    pinned, found = _mask(trusted, count, "trusted"), _mask(automatic, count, "automatic")
    known = _variances(noise, fixed.shape)

    # The distinct pairs, sorted, so that neither repeats nor the order change the result.
    rows, copies = distinct(fixed, moving)
    x, y = fixed[rows], moving[rows]
    sure, matches = np.bincount(copies, pinned) > 0, np.bincount(copies, ~found) == 0
    notes = list(geometry_notes(fixed, rows, copies, names))
    verdict, known = _select(x, y, None if known is None else known[rows], sure, matches, outliers)
    inliers = verdict.inliers
    notes += verdict_notes(verdict, x, y, matches, outliers)
    if kernel == "ard" and inliers.sum() <= 4 + x.shape[1]:
        text = "Too few pairs for the parameters of the ard kernel: used the default."
        notes.append(Finding("note", text))
        kernel = "multiscale"

    posterior = verdict.posterior
    if posterior is None or kernel != "multiscale":
        given_noise = None if known is None else known[inliers]
        posterior = _learn(kernel, x[inliers], y[inliers], given_noise)
    typical = posterior.prior.noise(known, x.shape)
    if known is None and kernel == "multiscale" and can_learn(x[inliers]):
        posterior = _reweighted(posterior, sure[inliers])
    variances = typical.copy()
    variances[inliers] = posterior.noise
    errors, spread = held_out(posterior, x, y, variances, inliers)
    swaps = sorted(sorted(rows[list(two)].tolist()) for two in find_swaps(y, errors, inliers))
    return Mapping(
        fixed=fixed,
        moving=moving,
        labels=names,
        inliers=inliers[copies],
        trusted=pinned,
        automatic=found,
        noise=np.sqrt(variances)[copies],
        leave_one_out=np.linalg.norm(errors, axis=1)[copies],
        expected=np.sqrt((spread - variances + typical).mean(axis=1))[copies],
        swaps=tuple((a, b) for a, b in swaps),
        findings=tuple(notes),
        kernel=kernel,
        outliers=outliers,
        noise_given=noise is not None,
        prior=posterior.prior,
        rows=rows[inliers],
        warp=posterior.warp(),
    )


def _select(
    fixed: Floats,
    moving: Floats,
    noise: Floats | None,
    trusted: Bools,
    matches: Bools,
    outliers: Outliers,
) -> tuple[Verdict, Floats | None]:
    """The pairs to use, and the variances of their noise if those are known by now."""
    estimator = None if outliers == "none" else mean_shift if outliers == "mean-shift" else ransac
    if FEWEST_MATCHES <= matches.sum() < len(fixed):
        verdict, learned = judge_with_matches(fixed, moving, matches, trusted, estimator)
        return (verdict, learned) if noise is None else (replace(verdict, posterior=None), noise)
    if not (
        estimator and len(fixed) >= fewest_to_judge(moving) and radius(fixed) and radius(moving)
    ):
        return Verdict(np.ones(len(fixed), bool), None, True), noise
    if noise is None:
        return judge(fixed, moving, None, trusted, estimator), None
    loose = noise if noise.all() else None  # A pair to be met exactly can still be wrong.
    return replace(judge(fixed, moving, loose, trusted, estimator), posterior=None), noise


def _learn(kernel: KernelName, fixed: Floats, moving: Floats, noise: Floats | None) -> Posterior:
    prior = Prior.learn(kernel, fixed, moving, noise)
    # Pairs that send one point to several places get a little noise, to meet at their mean.
    places = distinct(fixed)[1]
    shared = np.bincount(places)[places, None] > 1
    variances = np.maximum(prior.noise(noise, fixed.shape), shared * (1e-5 * radius(moving)) ** 2)
    return Posterior(prior, fixed, moving, variances)


def _reweighted(posterior: Posterior, trusted: Bools) -> Posterior:
    """The same fit with a noise for each pair, so that a poor click bends it less."""
    typical, dimension = posterior.prior.kernels[0].noise, max(rank(posterior.moving), 1)
    errors, spread = posterior.leave_one_out
    own = click_variances(errors, spread, typical, dimension)
    # A trusted pair is met to within a typical click, however much the others disagree.
    firm = (spread[:, 0] - typical) * np.sqrt(typical / ((errors**2).sum(axis=1) + typical))
    own = np.where(trusted, np.clip(firm, typical / 100, typical), own)
    variances = np.full(posterior.fixed.shape, own[:, None])
    return Posterior(posterior.prior, posterior.fixed, posterior.moving, variances)


def _mask(chosen: ArrayLike | None, count: int, name: str) -> Bools:
    values, mask = np.asarray([] if chosen is None else chosen), np.zeros(count, bool)
    if values.dtype == bool and values.shape == (count,):
        return values.copy()
    if values.size:
        if values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= count:
            raise ValueError(f"{name} must be {count} booleans, or row numbers below {count}")
        if len(np.unique(values)) < values.size:
            raise ValueError(f"{name} repeats a row number: for a mask, pass booleans")
        mask[values] = True
    return mask


def _variances(noise: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    if noise is None:
        return None
    deviations = np.asarray(noise, dtype=np.float64)
    if deviations.shape not in ((), shape[:1], shape, (1, shape[1])):
        raise ValueError(
            f"noise must be one number or have shape {shape[:1]}, {shape} or {(1, shape[1])}, "
            f"not {deviations.shape}"
        )
    if not (np.isfinite(deviations) & (deviations >= 0)).all():
        raise ValueError("noise must be a standard deviation: finite, and zero or more")
    return np.full(shape, (deviations[:, None] if deviations.ndim == 1 else deviations) ** 2)
