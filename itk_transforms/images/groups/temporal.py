"""A Gaussian process over time: Brownian motion with rare jumps, seen through noise.

It is Markov, so the filter of Kalman (1960) gives its likelihood, and the smoother of Rauch, Tung
and Striebel (1965) its posterior, in a time that is linear in the number of frames.
"""

import numpy as np

from itk_transforms.images.constants import UNUSUAL
from itk_transforms.points.arrays import Floats

_RATES = np.geomspace(1e-4, 1e6, 41)  # The variance of a step, over that of a frame's noise.


def smoothed(times: Floats, values: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """The posterior's means and variances, for observations that are all (frame, parameter).

    Each parameter moves at the rate under which its observations are likeliest.
    """
    variances = variances + 1e-12
    rates = _RATES[:, None] * np.median(variances, axis=0)
    losses = _filtered(times, values, variances, rates)[3]
    rate = rates[losses.argmin(axis=0), np.arange(values.shape[1])]
    means, spreads, predicted, _ = _filtered(times, values, variances, rate)
    for row in reversed(range(len(times) - 1)):
        gain = spreads[row] / predicted[row + 1]
        means[row] += gain * (means[row + 1] - means[row])
        spreads[row] += gain**2 * (spreads[row + 1] - predicted[row + 1])
    return means, spreads


def neighbours_share(values: Floats) -> float:
    """The weight of each neighbour in the best linear estimate of a frame from three.

    The values are (frame, sample), with one unknown variance of noise. Noise adds minus that
    variance to the covariance of successive steps, and smooth motion adds something positive.
    So minus that covariance is a cautious estimate of the variance.
    """
    if len(values) < 4:
        return 0.0
    steps = np.diff(values, axis=0)
    noise = max(-np.median((steps[1:] * steps[:-1]).mean(axis=1)), 0)
    bend = np.median((np.diff(steps, axis=0) ** 2).mean(axis=1))
    return float(min(2 * noise / (bend + 1e-12), 1 / 3))


def _filtered(
    times: Floats, values: Floats, variances: Floats, rates: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The means, the variances after and before each frame, and minus twice the log likelihood.

    An observation that is `UNUSUAL` under its prediction is a jump, and is followed.
    """
    means, spreads, predicted = np.empty((3, len(times), *rates.shape))
    means[0], spreads[0], losses = values[0], variances[0], np.zeros(rates.shape)
    for row in range(1, len(times)):
        before = spreads[row - 1] + rates * (times[row] - times[row - 1])
        surprise = values[row] - means[row - 1]
        squares = surprise**2 / (before + variances[row])
        predicted[row] = np.where(squares > UNUSUAL**2, before + surprise**2, before)
        total = predicted[row] + variances[row]
        losses += np.log(total) + np.minimum(squares, UNUSUAL**2)
        means[row] = means[row - 1] + predicted[row] / total * surprise
        spreads[row] = predicted[row] * variances[row] / total
    return means, spreads, predicted, losses
