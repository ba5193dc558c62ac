"""How accuracy is measured: public pairs, seeded splits, wrong pairs, and the spline to beat."""

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.linalg import null_space
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from measure import datasets

SIZES = {
    "afids_hcp": (8, 24),
    "afids_pd": (8, 24),
    "dirlab_copd": (8, 20, 50, 200),
    "lung250m": (8, 20, 50),
    "cima": (15, 50),
    "retina": (12,),
    "skull_mouse": (40,),
}
CELLS = [(name, size) for name, sizes in SIZES.items() for size in sizes]


def cases(name):
    """Each case of a set as (fixed, moving, inlier labels or None), in the order of their names."""
    found = []
    for path in sorted((datasets() / "pairs" / name).glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        dimension = table.shape[1] // 2
        labels = table[:, -1] > 0 if table.shape[1] % 2 else None
        found.append((table[:, :dimension], table[:, dimension : 2 * dimension], labels))
    return found


def splits(name, size, count=None, seed=0):
    """(fixed, moving) to fit and (fixed, moving) held out, for each case equally often."""
    pairs = cases(name)
    count = count or (600 if size <= 15 else 200 if size <= 50 else 30)
    rng = np.random.default_rng(seed)
    for fixed, moving, _ in pairs * -(-count // len(pairs)):
        fitted, held = np.split(rng.permutation(len(fixed)), [size])
        yield fixed[fitted], moving[fitted], fixed[held], moving[held]


def spline(fixed, moving, smoothing=0.0):
    """The thin-plate spline."""
    kernel = "linear" if fixed.shape[1] == 3 else "thin_plate_spline"
    return RBFInterpolator(*_once(fixed, moving), kernel=kernel, degree=1, smoothing=smoothing)


def smoothed_spline(fixed, moving):
    """The spline with the smoothing, of 25 over six decades or none, that leave-one-out prefers."""
    x, y = _once(fixed, moving)
    distances = cdist(x, x)
    kernel = -distances if x.shape[1] == 3 else xlogy(distances**2, distances)
    free = null_space(np.c_[np.ones(len(x)), x - x.mean(axis=0)].T)
    values, vectors = np.linalg.eigh(free.T @ kernel @ free)
    modes = free @ vectors

    def leave_one_out(smoothing):  # Rippa's formula.
        inverse = modes / (values + smoothing) @ modes.T
        return np.linalg.norm(inverse @ y / inverse.diagonal()[:, None], axis=1).mean()

    return spline(x, y, min([0, *np.median(values) * np.logspace(-3, 3, 25)], key=leave_one_out))


def _once(fixed, moving):
    """The first pair at each fixed point, since a spline cannot take one twice."""
    first = np.sort(np.unique(fixed, axis=0, return_index=True)[1])
    return fixed[first], moving[first]


def error(warp, fixed, moving):
    return np.linalg.norm(warp(fixed) - moving, axis=1).mean()


def spoil(fixed, moving, share, how, rng):
    """The moving points with this share of them "swapped" or "slipped", and which are right."""
    count, moving = len(fixed), moving.copy()
    wrong = rng.choice(count, round(share * count), replace=False)
    if how == "swapped":
        moving[wrong] = moving[np.roll(wrong, 1)]
    else:
        directions = rng.normal(size=moving[wrong].shape)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        size = np.sqrt(moving.var(axis=0).sum())
        moving[wrong] += directions * rng.uniform(0.2, 0.6, (len(wrong), 1)) * size
    return moving, ~np.isin(np.arange(count), wrong)
