"""Whether `evaluate` finds what is wrong with a transform, and raises no false alarm.

Each public pair with landmarks is registered with no clicks, and then spoiled: inverted, put
between RAS and LPS flips, or given a local bump. Pairs that `register` refuses are left out.
"""

from collections import Counter

import numpy as np

import itk_transforms as gpw
from image_sets import cases
from itk_transforms.points.arrays import radius
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline
from measure import report

SETS = ("lung", "liver", "glioma", "ultrasound", "templates", "stains", "kidney", "retina")
BUMPS = 3  # For each pair.
WIDTH, HEIGHT = 0.2, 0.08  # A bump's standard deviation and shift, in RMS radii of the anatomy.


def bump(grid, centre, width, shift):
    nodes = grid.at_most(2**15)
    heights = np.exp(-((nodes.points() - centre) ** 2).sum(axis=1) / (2 * width**2))
    vectors = np.outer(heights, shift).reshape(*nodes.size[::-1], -1)
    return Spline(np.eye(grid.dimension + 1), nodes, vectors, 1, bounded=True)


def trials(case, sound):
    """Each trial's name, and whether something was found."""
    images = {"fixed": case.fixed, "moving": case.moving}
    flip = gpw.Affine(np.diag([-1, -1, 1, 1][: sound.dimension + 1]))
    versions = {"sound": sound, "backwards": sound.inverted(), "flipped": flip @ sound @ flip}
    for name, transform in versions.items():
        by_points = gpw.evaluate(transform, case.fixed_points, case.moving_points).diagnosis
        yield f"{name}, diagnosed by landmarks", bool(by_points)
        yield f"{name}, diagnosed by images", bool(gpw.evaluate(transform, **images).diagnosis)

    plain, random = gpw.evaluate(sound, **images), np.random.default_rng(0)
    size = radius(plain.samples(500))
    for centre in random.choice(case.fixed_points, BUMPS, replace=False):
        shift = random.normal(size=sound.dimension)
        shift *= HEIGHT * size / np.linalg.norm(shift)
        bumped = sound @ bump(plain.domain, centre, WIDTH * size, shift)
        for name, found in ("bump", gpw.evaluate(bumped, **images)), ("no bump", plain):
            gaps = [np.linalg.norm(each.centre - centre) for each in found.disagreement.regions]
            near = np.less(gaps, 2 * WIDTH * size)
            yield f"{name}, the first region is there", near[:1].any()
            yield f"{name}, some region is there", near.any()


def registered(case):
    try:
        return chain(gpw.register(case.fixed, case.moving))
    except ValueError:
        return None


def main():
    found, tried = Counter(), Counter()
    for name in SETS:
        for case in cases(name):
            for trial, outcome in trials(case, sound) if (sound := registered(case)) else ():
                found.update({(trial, name): int(outcome), (trial, "all"): int(outcome)})
                tried.update([(trial, name), (trial, "all")])
    for trial in [trial for trial, name in tried if name == "all"]:
        counts = (f"{n} {found[trial, n]}/{tried[trial, n]}" for n in ("all", *SETS))
        if trial.startswith("sound"):
            report(trial, found[trial, "all"], "<=", 0, ", ".join(counts))
        else:
            print(f"{trial:38} {', '.join(counts)}")


if __name__ == "__main__":
    main()
