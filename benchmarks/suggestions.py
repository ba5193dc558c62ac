"""Clicking where gpwarp suggests, against a spline on more pairs that are clicked at random."""

import numpy as np

import itk_transforms as gpw
from itk_transforms.points.suggest import most_informative
from measure import report
from protocol import cases, error, spline


def suggested(fixed, moving, rng, count=20):
    """Four random pairs, then each next one where the fit so far asks, among the known pairs."""
    rows = list(rng.choice(len(fixed), 4, replace=False))
    while len(rows) < count:
        others = np.setdiff1d(np.arange(len(fixed)), rows)
        rows.append(others[most_informative(gpw.fit(fixed[rows], moving[rows]), fixed[others])[0]])
    return rows


def held_out(method, fixed, moving, rows):
    others = np.setdiff1d(np.arange(len(fixed)), rows)
    return error(method(fixed[rows], moving[rows]), fixed[others], moving[others])


if __name__ == "__main__":
    rng, errors = np.random.default_rng(0), []
    for fixed, moving, _ in cases("dirlab_copd"):
        ours = [held_out(gpw.fit, fixed, moving, suggested(fixed, moving, rng)) for _ in range(10)]
        peer = [held_out(spline, fixed, moving, rng.permutation(300)[:35]) for _ in range(100)]
        errors.append([np.mean(ours), np.mean(peer)])
    ours, peer = np.transpose(errors)
    detail = f"{ours.mean():.2f} mm, {peer.mean():.2f} mm"
    report(
        "20 suggested pairs: error / a spline's on 35 random", np.mean(ours / peer), "<=", 1, detail
    )
