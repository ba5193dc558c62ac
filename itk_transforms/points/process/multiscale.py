"""The default kernel: a scale mixture of Gaussians, by tempered Bayesian model averaging.

A candidate is a set of weights on the length scales, a level of noise and a variance of the affine
part. Their covariances are averaged by posterior probability, so nothing is optimised and nothing
needs a start. Lengths here are in units of the landmarks' RMS radius.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Floats, Ints, rank, rms_radius
from itk_transforms.points.linear import residual_freedom
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.regression import EXACT_UP_TO, log_evidence_of_spectra
from itk_transforms.points.transforms.gaussians import rbf, squared_offsets

WIDEST = 2.0  # The widest length scale.
SMOOTHNESS = np.array([0.5, 0.75, 1.0, 1.5])  # Weights width^(2 nu) imitate a Matern kernel.
SINGLE_SCALE = 0.002  # The prior odds of a squared exponential, which few pairs cannot rule out.
# The next four are variances, relative to that of the deformation.
NOISE = np.logspace(-7, -0.5, 14)
LINEAR = 0.3  # a1 in equation 6 of Yu et al.
BIAS = 10.0  # a0 in the same equation.
STRETCH = np.r_[0, np.logspace(1, 6, 6)]  # Additions to `LINEAR`, for a strong affine part.
STRETCH_PRIOR = np.r_[1, np.full(6, 0.02)]  # The prior odds of each addition.
# No candidate is the truth, so the likelihood of many pairs is tempered to so many coordinates.
MOST_OBSERVATIONS = 60
_BLOCK = 256  # The most pairs whose evidence is computed together.
_MOST_SCALES = 14
_VAGUE = 0.1  # The deformation that is assumed where the pairs are too few to show any.


def learn_multiscale(
    points: Floats, residuals: Floats, known: Floats | None, stretchable: Floats
) -> Kernel:
    """The kernel for the residuals of a similarity.

    `known` holds the variances of the noise, (N, D), if they are given. The columns of
    `stretchable` are the directions in which the affine part may stretch.
    """
    centre, size = points.mean(axis=0), rms_radius(points)
    x = (points - centre) / size
    gaps = _gaps(x)
    widths, mixtures, prior = _mixtures(float(np.median(gaps)))
    if len(points) > EXACT_UP_TO:  # The iterative solver needs roughness at all scales.
        mixtures, prior = mixtures[: len(SMOOTHNESS)], prior[: len(SMOOTHNESS)]
    relative, ratios, amplitudes = np.ones(len(x)), NOISE, None
    if known is not None and known.any():
        # The evidence is computed with the same noise on every axis, and some noise on every pair.
        unit = known.mean()
        relative = np.maximum(known.mean(axis=1) / unit, 1e-3)
        ratios = unit / (np.mean(residuals**2) + 1e-3 * unit) * np.logspace(-3, 4, 22)
        amplitudes = unit / ratios[:, None]

    # Arrays of candidates are [mixture, noise, stretch].
    log_determinant, quadratic = np.zeros((2, len(prior), len(ratios), len(STRETCH)))
    axes, observations = max(1, rank(residuals)), 0  # Points in one plane tell nothing across it.
    for rows in _blocks(x):
        features = x[rows] @ stretchable
        heights = rbf(squared_offsets(x[rows], x[rows]), np.outer(widths, np.ones(x.shape[1])))
        covariances = np.tensordot(mixtures, heights, 1) + (BIAS + LINEAR * features @ features.T)
        whiten = relative[rows, None] ** -0.5
        columns = features * whiten, residuals[rows] * whiten
        terms = _likelihood_terms(covariances * (whiten * whiten.T), ratios, *columns)
        log_determinant += axes * terms[0]
        quadratic += terms[1]
        observations += axes * len(rows)
    quadratic += observations * (1e-12 * size) ** 2
    evidence, amplitudes = log_evidence_of_spectra(
        log_determinant, quadratic, observations, amplitudes
    )
    tempered = (evidence - evidence.max()) * min(1, MOST_OBSERVATIONS / observations)
    posterior = prior[:, None, None] * STRETCH_PRIOR * np.exp(tempered)

    weights = amplitudes * posterior / posterior.sum()
    total, stretch = weights.sum(), (weights @ STRETCH).sum()
    kernel = Kernel(
        centre=centre,
        widths=np.outer(widths * size, np.ones(x.shape[1])),
        variances=weights.sum(axis=(1, 2)) @ mixtures,
        bias=BIAS * total,
        linear=(LINEAR * total + stretch) / size**2 * stretchable @ stretchable.T,
        noise_variance=float(weights.sum(axis=(0, 2)) @ ratios),
    )
    if known is None:
        return kernel
    if known.all():
        return replace(kernel, noise_variance=0.0)
    return _interpolating(kernel, gaps.min() * size)


def vague_kernel(points: Floats, size: float) -> Kernel:
    """A guess, for pairs too few to show any deformation: a tenth of `size`, and rough."""
    widths, mixtures, _ = _mixtures(1.0)
    amplitude = (_VAGUE * size) ** 2
    return Kernel(
        centre=points.mean(axis=0),
        widths=np.outer(widths * size, np.ones(points.shape[1])),
        variances=amplitude * mixtures[0],
        bias=BIAS * amplitude,
        linear=LINEAR * amplitude / size**2 * np.eye(points.shape[1]),
        noise_variance=amplitude * _VAGUE**2,
    )


def can_learn(points: Floats) -> bool:
    """Whether pairs at these points can show anything that a similarity does not explain."""
    return residual_freedom(*points.shape) > 0 and bool(np.ptp(points, axis=0).any())


def _likelihood_terms(
    covariances: Floats, ratios: Floats, features: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """log det C and t' C^-1 t, each [mixture, ratio, stretch].

    C = covariance + ratio I + stretch F F', where F holds the features. One eigendecomposition
    serves every ratio, and Woodbury's identity serves every stretch.
    """
    values, vectors = np.linalg.eigh(covariances)
    spectra = np.maximum(values, 1e-14 * values[:, -1:])[:, None] + ratios[:, None]
    columns, count = vectors.mT @ np.c_[features, targets], features.shape[1]
    products = (columns[..., None] * columns[..., None, :]).reshape(*values.shape, -1)
    gram = ((1 / spectra) @ products).reshape(*spectra.shape[:2], columns.shape[-1], -1)
    gains, directions = np.linalg.eigh(gram[..., :count, :count])
    growth = 1 + gains[..., None] * STRETCH
    along = ((directions.mT @ gram[..., :count, count:]) ** 2).sum(axis=-1, keepdims=True)
    plain = np.einsum("...ii", gram[..., count:, count:])[..., None]
    quadratic = np.maximum(plain - (along * STRETCH / growth).sum(axis=-2), 1e-12 * plain)
    return np.log(spectra).sum(axis=-1)[..., None] + np.log(growth).sum(axis=-2), quadratic


def _gaps(points: Floats) -> Floats:
    """Distances to the nearest neighbour, where that is not at the same place."""
    gaps: Floats = KDTree(points).query(points, [2])[0][:, 0]
    return gaps[gaps > 1e-6] if (gaps > 1e-6).any() else np.ones(1)


def _mixtures(spacing: float) -> tuple[Floats, Floats, Floats]:
    """The length scales, narrowest first; each mixture's weights on them; and their priors."""
    count = int(np.clip(np.log2(WIDEST / (spacing / 4)) + 1, 3, _MOST_SCALES))
    widths = WIDEST / 2.0 ** np.arange(count)[::-1]
    single = np.eye(count)[widths > 0.7 * spacing][-6:]
    mixtures = np.r_[widths ** (2 * SMOOTHNESS[:, None]), single]
    mixtures /= mixtures @ (1 - np.exp(-0.5 / widths[:, None] ** 2))  # Unit variogram at 1.
    matern = np.full(len(SMOOTHNESS), 1 / len(SMOOTHNESS))
    return widths, mixtures, np.r_[matern, np.full(len(single), SINGLE_SCALE)]


def _blocks(points: Floats) -> list[Ints]:
    """The blocks of rows whose likelihoods are multiplied, as in a composite likelihood.

    A few points are one block. Of many, one block is a scattered sample, which shows the wide
    scales, and the others are neighbourhoods.
    """
    if len(points) <= _BLOCK:
        return [np.arange(len(points))]
    count = int(np.clip(len(points) // (_BLOCK // 2), 2, 8))
    scattered = np.random.default_rng(0).permutation(len(points))[: _BLOCK // 2]
    return [scattered, *KDTree(points).query(points[scattered[:count]], _BLOCK // 2)[1]]


def _interpolating(kernel: Kernel, closest: float) -> Kernel:
    """Explain the noise as fine deformation, so that the warp meets every point without ringing.

    The scales reach down to the closest two points, which wider Gaussians could only tell apart by
    overshooting.
    """
    narrowest = kernel.widths[0]
    extra = int(np.clip(np.ceil(np.log2(narrowest[0] / closest)), 0, 12))
    halvings = 2.0 ** np.arange(-extra, 0)
    variances = kernel.variances.copy()
    variances[0] += max(kernel.noise_variance, NOISE[0] * kernel.bias)
    return replace(
        kernel,
        widths=np.r_[np.outer(halvings, narrowest), kernel.widths],
        variances=np.r_[halvings * variances[0], variances],
        noise_variance=0.0,
    )
