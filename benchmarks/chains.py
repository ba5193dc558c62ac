"""Corrections on top of an initial transform, and the cost of warping with more than one part."""

import numpy as np

import itk_transforms as gpw
import synthetic
from measure import best_time, report


def correction(dimension, rng):
    """Three clicks on a bump 5 high and of sigma 15: the share of the error that is left within one
    sigma of its centre, and the largest movement 80 from there.
    """
    initial = gpw.fit(*synthetic.pairs(40, dimension=dimension))
    directions = rng.normal(size=(400, dimension))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    inside = 128 + 15 * directions * rng.random((400, 1)) ** (1 / dimension)
    bump = 5 * np.exp(-((inside - 128) ** 2).sum(axis=1, keepdims=True) / 450) * directions[0]
    truth, far = initial(inside) + bump, 128 + 80 * directions
    mapping = gpw.fit(inside[:3], rng.normal(truth[:3], 0.25), initial=initial)
    left = (
        np.linalg.norm(mapping(inside) - truth, axis=1).sum() / np.linalg.norm(bump, axis=1).sum()
    )
    return left, np.linalg.norm(mapping(far) - initial(far), axis=1).max()


def transforms():
    fixed, moving = synthetic.pairs(100)
    plain, other = gpw.fit(fixed, moving), gpw.fit(*synthetic.pairs(100, seed=1))
    centre = np.linalg.norm(fixed - 128, axis=1).argmin()
    second = np.argsort(np.linalg.norm(fixed - fixed[centre], axis=1))[2]
    pushed = moving.copy()
    pushed[centre] += 1.2 * (moving[second] - moving[centre]) + [0, 0, 8]
    unfolded = gpw.fit(fixed, pushed, trusted=[centre])
    assert len(unfolded.steps) > 1
    return plain, {
        "two mappings": other @ plain,
        "a mapping after an affine": plain @ gpw.fit(fixed, moving, model="affine"),
        "one click on a mapping": gpw.fit([[128] * 3], plain([[128] * 3]) + 3, initial=plain),
        "an unfolded fit": unfolded,
    }


if __name__ == "__main__":
    for dimension in 2, 3:
        runs = [correction(dimension, np.random.default_rng(seed)) for seed in range(40)]
        left, moved = np.transpose(runs)
        report(f"{dimension}D bump: share of the error left", left.mean(), "<", 0.4)
        report(f"{dimension}D bump: largest movement 80 away", moved.max(), "<", 0.2)
    image, (plain, others) = synthetic.volume((256, 256, 256)), transforms()
    base = best_time(lambda: gpw.resample(image, plain, image))
    for name, transform in others.items():
        time = best_time(lambda transform=transform: gpw.resample(image, transform, image))
        report(f"256^3, {name} / one mapping", time / base, "<=", 2, f"{time:.2f} s, {base:.2f} s")
