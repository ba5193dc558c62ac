"""RANSAC against mean shift for a 2D similarity: the second paper's tables and figure 2."""

import sys
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import itk_transforms as gpw
from measure import report

FIELD, NOISE = 512, 0.5
SMALL = [(3, 3), (3, 4), (4, 6), (6, 4)]
LARGE = [15, 21, 25, 35]
PARAMETERS = ["Tx, px", "Ty, px", "scale", "angle, degrees"]
ESTIMATORS = {
    **{f"RANSAC, threshold {t}": partial(gpw.ransac, threshold=t) for t in (1, 2, 3)},
    "RANSAC, no threshold": gpw.ransac,
    "mean shift": gpw.mean_shift,
}


def trials(estimator, right, wrong, count):
    """For each trial the four parameters' errors and the mean error over the field; NaN if the
    estimator finds no consensus. Points are complex numbers, and a similarity is a z + b.
    """
    rng, rows = np.random.default_rng(0), np.full((count, 5), np.nan)
    side = np.linspace(-FIELD / 2, FIELD / 2, 9)
    field = (side[:, None] + 1j * side).ravel()
    for row in rows:
        a = rng.uniform(0.7, 1.2) * np.exp(1j * rng.uniform(-np.pi, np.pi))
        b = rng.uniform(-50, 50, 2) @ [1, 1j]
        fixed, chance = rng.uniform(-FIELD / 2, FIELD / 2, (2, right + wrong, 2)) @ [1, 1j]
        moving = a * np.r_[fixed[:right], chance[right:]] + b
        moving += rng.normal(0, NOISE, (len(moving), 2)) @ [1, 1j]
        try:
            matrix = estimator(*(np.c_[z.real, z.imag] for z in (fixed, moving))).matrix
        except ValueError:
            continue
        found, _, shift = matrix[0] + 1j * matrix[1]
        row[:4] = (shift - b).real, (shift - b).imag, abs(found) - abs(a), np.angle(found / a, True)
        row[4] = np.abs((found - a) * field + shift - b).mean()
    return rows


def tables(count=500):
    for name, estimator in ESTIMATORS.items():
        for right, wrong in SMALL:
            rows = trials(estimator, right, wrong, count)
            squares = ", ".join(f"{value:.2g}" for value in np.nanmean(rows[:, :4] ** 2, axis=0))
            detail = f"MSE {squares}; no consensus {np.isnan(rows[:, 0]).mean():.1%}"
            what = f"{name}, {right} + {wrong}: % within 5 px"
            report(what, 100 * (rows[:, 4] < 5).mean(), ">=", 95, detail)


def figure(path, count=200):
    _, axes = plt.subplots(1, 4, figsize=(12, 3), layout="constrained")
    for (name, estimator), marker in zip(ESTIMATORS.items(), "v^<ox", strict=True):
        rows = [trials(estimator, n - n // 2, n // 2, count)[:, :4] for n in LARGE]
        for axis, errors in zip(axes, np.nanmean(np.abs(rows), axis=1).T, strict=True):
            axis.plot(LARGE, errors, marker=marker, label=name, fillstyle="none")
    for axis, parameter in zip(axes, PARAMETERS, strict=True):
        axis.set(title=parameter, xlabel="pairs, half of them wrong", xticks=LARGE, ylim=0)
    axes[0].set_ylabel("mean absolute error")
    axes[0].legend(fontsize=8)
    plt.savefig(path, dpi=80)


if __name__ == "__main__":
    tables()
    figure(Path(sys.argv[1] if len(sys.argv) > 1 else ".") / "estimators.png")
