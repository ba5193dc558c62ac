"""Pairing unordered lists: each is shuffled and loses a tenth, and one is turned and scaled."""

import sys

import numpy as np
from scipy.stats import special_ortho_group

import itk_transforms as gpw
from measure import report
from protocol import cases

MISSING = 0.1
TARGETS = ("afids_hcp", "skull_mouse")


def trial(x, y, rng):
    """How many pairs are right, how many were given, and how many there are."""
    first, second = (rng.permutation(len(x))[: round((1 - MISSING) * len(x))] for _ in "xy")
    pose = special_ortho_group.rvs(x.shape[1], random_state=rng) * 2 ** rng.uniform(-1, 1)
    try:
        rows = gpw.match_points(x[first], y[second] @ pose + 100)
    except ValueError:
        rows = np.zeros((0, 2), int)
    right = (first[rows[:, 0]] == second[rows[:, 1]]).sum()
    return right, len(rows), len(np.intersect1d(first, second))


def score(name):
    rng = np.random.default_rng(0)
    counts = [trial(x, y, rng) for x, y, _ in cases(name)]
    right, given, true = np.sum(counts, axis=0)
    refused = f"{sum(not count[1] for count in counts)} of {len(counts)} refused"
    report(f"{name}: share of the true pairs found", right / true, ">=", 0.95, refused)
    report(f"{name}: share of the pairs given that are right", right / max(given, 1), ">=", 0.95)


if __name__ == "__main__":
    for name in sys.argv[1:] or TARGETS:
        score(name)
