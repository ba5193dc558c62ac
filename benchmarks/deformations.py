"""Right pairs under deformations that a robust fit could take for mistakes."""

import numpy as np

import itk_transforms as gpw
from measure import report
from protocol import error

NOISE = 0.5
SEEDS = 40
AFFINES = {
    "squeezed 30%": np.diag([1, 0.7]),
    "stretched and sheared": np.array([[1.5, 0.5], [0, 0.8]]),
    "z x 1.1": np.diag([1, 1, 1.1]),
    "z x 2": np.diag([1, 1, 2.0]),
    "sheared in 3D": np.array([[1.2, 0.4, 0], [0, 0.8, 0.3], [0, 0, 1]]),
}


def hinge(degrees, count, dimension, rng):
    """A limb 400 long that bends in its middle: the clicks, the places to score, and the truth."""

    def truth(points):
        angle = np.radians(degrees) / (1 + np.exp(-points[:, 0] / 10))
        turned = (points[:, 0] + 1j * points[:, 1]) * np.exp(1j * angle)
        return np.c_[turned.real, turned.imag, points[:, 2:]]

    points = rng.uniform(-1, 1, (count + 400, dimension)) * [200, 35, 35][:dimension]
    return points[:count], points[count:], truth


def local_shift(clicks, count, dimension, rng):
    """A shift of 12, about 36 across, under some of the clicks. It is scored there."""
    centre = np.array([40, 20, 30.0])[:dimension]

    def truth(points):
        height = np.exp(-((points - centre) ** 2).sum(axis=1) / (2 * 18**2))
        return points - 12 * np.outer(height, np.eye(dimension)[-1])

    spread = rng.uniform(-70, 70, (count - clicks, dimension))
    on_it = rng.normal(centre, 6, (clicks, dimension))
    return np.r_[spread, on_it], rng.normal(centre, 8, (400, dimension)), truth


def against_keeping_all(case, *arguments):
    """The error over that with `outliers="none"`, and the share inside the 95% radius."""
    rows = []
    for rng in map(np.random.default_rng, range(SEEDS)):
        fixed, probes, truth = case(*arguments, rng)
        moving = rng.normal(truth(fixed), NOISE)
        default, plain = gpw.fit(fixed, moving), gpw.fit(fixed, moving, outliers="none")
        distances = np.linalg.norm(default(probes) - rng.normal(truth(probes), NOISE), axis=1)
        inside = np.mean(distances < default.uncertainty(probes))
        rows.append([error(m, probes, truth(probes)) for m in (default, plain)] + [inside])
    default, plain, inside = np.mean(rows, axis=0)
    return default / plain, inside


def against_least_squares(linear, count):
    """The error under an affine truth, over that of a least-squares affine."""
    rows = []
    for rng in map(np.random.default_rng, range(SEEDS)):
        fixed, probes = np.split(rng.uniform(-70, 70, (count + 300, len(linear))), [count])
        moving = rng.normal(fixed @ linear, NOISE)
        best = np.linalg.lstsq(np.c_[fixed, np.ones(count)], moving)[0]
        warps = gpw.fit(fixed, moving), lambda points, best=best: points @ best[:-1] + best[-1]
        rows.append([error(warp, probes, probes @ linear) for warp in warps])
    ours, peer = np.mean(rows, axis=0)
    return ours / peer


if __name__ == "__main__":
    cases = [(hinge, "degrees", n, count) for n in (20, 30, 60, 90) for count in (12, 20, 40)]
    cases += [(local_shift, "clicks", n, count) for n in (4, 6) for count in (20, 40)]
    for dimension in 2, 3:
        for case, unit, amount, count in cases:
            name = f"{dimension}D {case.__name__}, {amount} {unit}, {count} pairs"
            ratio, inside = against_keeping_all(case, amount, count, dimension)
            report(f"{name}: error", ratio, "<=", 1.2)
            report(f"{name}: inside", inside, ">=", 0.9)
    for name, linear in AFFINES.items():
        for count in 6, 8, 12:
            report(f"{name}, {count} pairs", against_least_squares(linear, count), "<=", 1.7)
