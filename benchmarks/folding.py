"""Fits that would fold: whether any does, and what unfolding costs in accuracy."""

import sys

import numpy as np

import itk_transforms as gpw
from measure import datasets, report
from protocol import cases, error

PROBES = 20_000


def least_volume(mapping, rng):
    """The smallest Jacobian determinant, over the median one: in and around the points' box, and
    close to the points at every scale.
    """
    fixed = mapping.fixed
    size = np.ptp(fixed, axis=0)
    box = rng.uniform(
        fixed.min(axis=0) - size / 4, fixed.max(axis=0) + size / 4, (PROBES, len(size))
    )
    reach = size.max() * 10 ** rng.uniform(-4, -1, (PROBES, 1))
    close = rng.choice(fixed, PROBES) + reach * rng.normal(size=box.shape)
    volumes = np.linalg.det(mapping.jacobian(np.r_[box, close]))
    return (volumes / np.median(volumes)).min()


def was_unfolded(mapping):
    first, mean = (warp(mapping.fixed) for warp in (mapping.steps[0], mapping.posterior.mean()))
    return np.abs(first - mean).max() > 1e-6 * np.ptp(mean)


def measure(name, noise):
    """For each case: whether the fit folds, whether it took steps, and whether it named pairs;
    and, where a fit on two thirds of the pairs took steps, its held-out error over the mean's.
    """
    rng, rows, ratios = np.random.default_rng(0), [], []
    for fixed, moving, right in cases(name):
        mapping = gpw.fit(fixed, moving, noise=noise)
        named = any(finding.kind == "crossing" for finding in mapping.findings)
        rows.append([least_volume(mapping, rng) <= 0, was_unfolded(mapping), named])
        held = rng.random(len(fixed)) < 1 / 3
        part = gpw.fit(fixed[~held], moving[~held], noise=noise) if rows[-1][1] else mapping
        if was_unfolded(part):
            held &= True if right is None else right
            warps = part, part.posterior.mean()
            unfolded, plain = (error(warp, fixed[held], moving[held]) for warp in warps)
            ratios.append(unfolded / plain)
    return np.sum(rows, axis=0), len(rows), ratios


if __name__ == "__main__":
    every_ratio = []
    for name in sys.argv[1:] or sorted(path.name for path in (datasets() / "pairs").iterdir()):
        for noise in None, 0:
            (folded, unfolded, named), count, ratios = measure(name, noise)
            detail = f"of {count}; {unfolded} unfolded, {named} with crossing pairs"
            detail += f"; held out {np.mean(ratios):.3f}" if ratios else ""
            report(f"{name}, noise={noise}: fits that fold", folded, "<=", 0, detail)
            every_ratio += ratios
    detail = f"{len(every_ratio)} fits, the worst {max(every_ratio):.3f}"
    report("held-out error over the plain mean's", np.mean(every_ratio), "<=", 1.02, detail)
