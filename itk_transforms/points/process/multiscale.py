"""The default kernel: a ladder of Gaussians, weighted by the evidence for each candidate.

A candidate is a set of weights on the ladder and a level of noise. Their covariances are averaged
by posterior probability, so nothing is optimised and nothing needs a start. Lengths here are in
units of the landmarks' RMS radius.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from itk_transforms.points.arrays import Floats, Ints, radius, rank
from itk_transforms.points.function.gaussians import bells, squared_offsets
from itk_transforms.points.linear import spare_numbers
from itk_transforms.points.process.kernel import Kernel
from itk_transforms.points.process.regression import EXACT_UP_TO

WIDEST = 2.0
ROUGHNESS = np.array([0.5, 0.75, 1.0, 1.5])  # Weights width^(2 nu) imitate a Matern kernel.
SINGLE_RUNG = 0.002  # The prior odds of a squared exponential, which few pairs cannot rule out.
NOISE = np.logspace(-7, -0.5, 14)  # Variances, like the next two, relative to the deformation's.
LINEAR = 0.3
BIAS = 10.0
# No candidate is the truth, so many pairs count as this many coordinates, and the rivals of the
# best candidate keep a say.
MOST_EVIDENCE = 60
_BLOCK = 256  # The most pairs whose evidence is computed together.
_MOST_RUNGS = 14


def learn_multiscale(points: Floats, residuals: Floats, noise: Floats | None) -> Kernel:
    """The kernel for what a similarity leaves. `noise` holds known variances, (N, D)."""
    centre, size = points.mean(axis=0), radius(points)
    x = (points - centre) / size
    gaps = _gaps(x)
    widths, candidates, prior = _ladder(float(np.median(gaps)))
    if (
        len(points) > EXACT_UP_TO
    ):  # The iterative solver needs a kernel that is rough at all scales.
        candidates, prior = candidates[: len(ROUGHNESS)], prior[: len(ROUGHNESS)]
    known = noise is not None and bool(noise.any())
    if noise is not None and known:  # The evidence treats the axes alike, and no pair as exact.
        unit = noise.mean()
        relative = np.maximum(noise.mean(axis=1) / unit, 1e-3)
        ratios = unit / (np.mean(residuals**2) + 1e-3 * unit) * np.logspace(-3, 4, 22)
    else:
        relative, ratios = np.ones(len(x)), NOISE

    volume, misfit = np.zeros((2, len(prior), len(ratios)))
    axes, numbers = max(1, rank(residuals)), 0  # Points in one plane tell nothing across it.
    for rows in _blocks(x):
        heights = bells(squared_offsets(x[rows], x[rows]), np.outer(widths, np.ones(x.shape[1])))
        covariances = np.tensordot(candidates, heights, 1) + (BIAS + LINEAR * x[rows] @ x[rows].T)
        whiten = relative[rows, None] ** -0.5
        values, vectors = np.linalg.eigh(covariances * (whiten * whiten.T))
        spectrum = np.maximum(values, 1e-14 * values[:, -1:])[:, None] + ratios[:, None]
        energy = ((vectors.mT @ (residuals[rows] * whiten)) ** 2).sum(axis=-1)
        volume += axes * np.log(spectrum).sum(axis=-1)
        misfit += (energy[:, None] / spectrum).sum(axis=-1)
        numbers += axes * len(rows)

    if known:
        amplitude = np.broadcast_to(unit / ratios, misfit.shape)
    else:  # The best amplitude gives the same evidence, up to a constant, as integrating it out.
        amplitude = np.maximum(misfit / numbers, (1e-12 * size) ** 2)
    evidence = -(volume + numbers * np.log(amplitude) + misfit / amplitude) / 2
    evidence = (evidence - evidence.max()) * min(1, MOST_EVIDENCE / numbers)
    posterior = prior[:, None] * np.exp(evidence)
    weights = amplitude * posterior / posterior.sum()
    total = weights.sum()
    kernel = Kernel(
        centre,
        np.outer(widths * size, np.ones(x.shape[1])),
        weights.sum(axis=1) @ candidates,
        BIAS * total,
        LINEAR * total / size**2,
        float(weights.sum(axis=0) @ ratios),
    )
    if noise is None:
        return kernel
    if noise.all():
        return replace(kernel, noise=0.0)
    return _interpolating(kernel, gaps.min() * size)


def vague_kernel(points: Floats, size: float) -> Kernel:
    """A guess, for pairs too few to show any deformation: a tenth of `size`, and rough."""
    widths, candidates, _ = _ladder(1.0)
    amplitude = (size / 10) ** 2
    return Kernel(
        points.mean(axis=0),
        np.outer(widths * size, np.ones(points.shape[1])),
        amplitude * candidates[0],
        BIAS * amplitude,
        LINEAR * amplitude / size**2,
        amplitude / 100,
    )


def can_learn(points: Floats) -> bool:
    """Whether pairs at these points can show anything that a similarity does not explain."""
    return spare_numbers(*points.shape) > 0 and bool(np.ptp(points, axis=0).any())


def _gaps(points: Floats) -> Floats:
    """Distances to the nearest neighbour, where that is not at the same place."""
    gaps: Floats = KDTree(points).query(points, [2])[0][:, 0]
    return gaps[gaps > 1e-6] if (gaps > 1e-6).any() else np.ones(1)


def _ladder(spacing: float) -> tuple[Floats, Floats, Floats]:
    """The widths, narrowest first; each candidate's weights on them; the candidates' priors."""
    count = int(np.clip(np.log2(WIDEST / (spacing / 4)) + 1, 3, _MOST_RUNGS))
    widths = WIDEST / 2.0 ** np.arange(count)[::-1]
    single = np.eye(count)[widths > 0.7 * spacing][-6:]
    candidates = np.r_[widths ** (2 * ROUGHNESS[:, None]), single]
    candidates /= candidates @ (1 - np.exp(-0.5 / widths[:, None] ** 2))  # Unit variogram at 1.
    prior = np.r_[np.full(len(ROUGHNESS), 1 / len(ROUGHNESS)), np.full(len(single), SINGLE_RUNG)]
    return widths, candidates, prior


def _blocks(points: Floats) -> list[Ints]:
    """All the rows; or, of many, a scattered sample for the wide rungs and some neighbourhoods."""
    if len(points) <= _BLOCK:
        return [np.arange(len(points))]
    count = int(np.clip(len(points) // (_BLOCK // 2), 2, 8))
    scattered = np.random.default_rng(0).permutation(len(points))[: _BLOCK // 2]
    return [scattered, *KDTree(points).query(points[scattered[:count]], _BLOCK // 2)[1]]


def _interpolating(kernel: Kernel, closest: float) -> Kernel:
    """Explain the noise as fine deformation, so that the warp meets every point without ringing.

    The ladder grows down to the closest two points, which wider Gaussians could only tell apart
    by overshooting.
    """
    narrowest = kernel.widths[0]
    extra = int(np.clip(np.ceil(np.log2(narrowest[0] / closest)), 0, 12))
    halvings = 2.0 ** np.arange(-extra, 0)
    variances = kernel.variances.copy()
    variances[0] += max(kernel.noise, NOISE[0] * kernel.bias)
    return replace(
        kernel,
        widths=np.r_[np.outer(halvings, narrowest), kernel.widths],
        variances=np.r_[halvings * variances[0], variances],
        noise=0.0,
    )
