"""Correcting a transform around a few pairs, and leaving the rest of it alone.

The prior mean is the transform itself, and the kernel has no global terms. One click cannot show
how far its correction should reach, so the narrowest length scale follows from the correction's
own size, and a wider one must be borne out by the evidence.
"""

import numpy as np

from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.posterior import Posterior, Prior
from itk_transforms.points.process.regression import log_evidence_of_spectra
from itk_transforms.points.transforms.gaussians import rbf, squared_offsets

_WIDTH_PER_SHIFT = 3.0  # A bump of this width strains space by a fifth at most.
# Where nothing tells which places are right and must be held, it is narrower, and strains by 0.4.
_WIDTH_PER_SHIFT_UNGUIDED = 1.5
_WIDTHS_PER_REACH = 4.0  # There a Gaussian has fallen to 0.03%.
_ODDS_PER_OCTAVE = 0.5  # The prior odds of a length scale that is twice as wide.
_MIXTURE = np.array([1 / 4, 1 / 2, 1])  # The narrower scales that come with each, as in Matern 5/2.
_NOISE = np.array([1e-3, 1e-2, 1e-1])  # Candidate variances of noise, relative to the correction's.
_NOISE_PRIOR = np.array([0.8, 0.15, 0.05])  # Their probabilities. A correction is usually precise.
_SAMPLE = 128  # Pairs that choose the kernel.
_SIGNIFICANT = 2.0  # The standard errors by which a global fit must beat a local one.


def local_posterior(
    here: Floats, there: Floats, known: Floats | None, reach: float | None, *, guided: bool
) -> Posterior:
    """Take points from `here` to `there`. `known` holds the variances of their noise, if given.

    `guided` says that the transform has evidence of its own, which will confine the correction.
    """
    shifts = there - here
    largest = float(np.linalg.norm(shifts, axis=1).max()) or 1e-6 * (rms_radius(here) or 1)
    width_per_shift = _WIDTH_PER_SHIFT if guided else _WIDTH_PER_SHIFT_UNGUIDED
    least = reach / _WIDTHS_PER_REACH if reach else width_per_shift * largest
    rows = np.random.default_rng(0).permutation(len(here))[:_SAMPLE]
    octaves = np.zeros(1)  # A given reach fixes the width.
    if not reach:
        octaves = np.arange(0, np.log2(max(2 * rms_radius(here) / least, 1.1)), 0.5)
    widths = np.multiply.outer(least * 2**octaves, _MIXTURE)[..., None] * np.ones(here.shape[1])
    weights = _MIXTURE**5 / (_MIXTURE**5).sum()

    offsets = squared_offsets(here[rows], here[rows])
    values, vectors = np.linalg.eigh([np.tensordot(weights, rbf(offsets, w), 1) for w in widths])
    spectra = np.maximum(values, 0)[:, None] + _NOISE[:, None]
    projections = ((vectors.mT @ shifts[rows]) ** 2).sum(axis=-1)[:, None]
    evidence, amplitudes = log_evidence_of_spectra(
        here.shape[1] * np.log(spectra).sum(axis=-1),
        (projections / spectra).sum(axis=-1) + (1e-3 * largest) ** 2,
        shifts[rows].size,
    )
    evidence += octaves[:, None] * np.log(_ODDS_PER_OCTAVE) + np.log(_NOISE_PRIOR)
    width, noise = np.unravel_index(evidence.argmax(), evidence.shape)
    amplitude = float(amplitudes[width, noise])
    kernel = Kernel.local(widths[width], amplitude * weights, amplitude * float(_NOISE[noise]))
    prior = Prior((kernel,), "identity")
    return prior.given(here, there, prior.variances(known, there.shape))


def predicts_better(everywhere: Posterior, local: Posterior) -> bool:
    """Whether the global fit has significantly smaller leave-one-out errors, by a paired t-test."""
    count, dimension = local.fixed.shape
    if count < dimension + 2:
        return False
    errors = [np.linalg.norm(fit.leave_one_out[0], axis=1) for fit in (local, everywhere)]
    gains = errors[0] - errors[1]
    return bool(gains.mean() > _SIGNIFICANT * gains.std(ddof=1) / np.sqrt(count))
