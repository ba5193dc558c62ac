"""Held-out error against the thin-plate spline, and how often the 95% radius holds."""

import numpy as np

import itk_transforms as gpw
from measure import report
from protocol import CELLS, error, smoothed_spline, spline, splits


def measure(name, size, count=None):
    """Means over the splits: the ratio to the exact spline without and with rejection, the ratio
    to the smoothed spline, and the coverage.
    """
    rows = []
    for fixed, moving, *held in splits(name, size, count):
        peer = error(spline(fixed, moving), *held)
        plain, default = gpw.fit(fixed, moving, outliers="none"), gpw.fit(fixed, moving)
        distances = np.linalg.norm(default(held[0]) - held[1], axis=1)
        inside = distances <= default.uncertainty(held[0])
        smoothed = error(smoothed_spline(fixed, moving), *held)
        ratios = error(plain, *held) / peer, distances.mean() / peer, distances.mean() / smoothed
        rows.append([*ratios, inside.mean()])
    return np.mean(rows, axis=0)


if __name__ == "__main__":
    results = []
    for name, size in CELLS:
        plain, default, smoothed, inside = measure(name, size)
        report(f"{name}, {size} pairs: error / spline's, all pairs kept", plain, "<=", 1.02)
        report(f"{name}, {size} pairs: the same with rejection", default, "<=", 1.03)
        report(f"{name}, {size} pairs: error / the smoothed spline's", smoothed, "<=", 1.03)
        report(
            f"{name}, {size} pairs: 95% radius, points from 95%",
            abs(100 * inside - 95),
            "<=",
            3,
            f"{inside:.1%}",
        )
        results.append([plain, default, smoothed])
    plain, default, smoothed = np.mean(results, axis=0)
    report("average, all pairs kept", plain, "<=", 0.93)
    report("average, with rejection", default, "<=", 0.93)
    report("average, against the smoothed spline", smoothed, "<", 1)
