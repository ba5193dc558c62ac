"""Refinement from a few clicks, measured on the landmarks that it was not given.

Name the parts to run, or none for all: kidney, brains, speed, known, others.
"""

import sys

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import image_sets
import itk_transforms as gpw
from itk_transforms.voxels.content import background, foreground_mask
from itk_transforms.voxels.grid import Grid
from measure import best_time, datasets, report
from peers import elastix
from protocol import error, spline, spoil

CHOICES = 10


def kidney_case():
    return _parts(image_sets.kidney())


def brain_case():
    return _parts(image_sets.templates())


def _parts(case):
    return case.fixed, case.moving, case.fixed_points, case.moving_points


def warped_case(first, second, largest, width, seed=0):
    """Two aligned images, the first bent by a random field with a Gaussian covariance of `width`
    and up to `largest` in tissue; and 2,000 true pairs in tissue.
    """
    rng, grid = np.random.default_rng(seed), Grid.of(first)
    nodes = Grid.around(grid.corners, width / 8)
    nodes = nodes.block([-16] * grid.dimension, np.add(nodes.size, 32))
    white = rng.normal(size=(*nodes.size[::-1], grid.dimension))
    field = ndimage.gaussian_filter(white, 8 / np.sqrt(2), axes=range(grid.dimension))

    def in_tissue(image):
        mask = foreground_mask(image)
        inside = np.flatnonzero(sitk.GetArrayViewFromImage(mask))
        return Grid.of(mask).points(rng.choice(inside, 2000))

    index = nodes.to_index(in_tissue(first)).round().astype(int)
    field *= largest / np.linalg.norm(field[*index.T[::-1]], axis=1).max()
    truth = sitk.DisplacementFieldTransform(nodes.image(field))
    fixed = sitk.Resample(first, truth, sitk.sitkLinear, background(first))
    x = in_tissue(fixed)
    y = np.array([truth.TransformPoint(point) for point in x.tolist()])
    return fixed, second, x[grid.contains(y)], y[grid.contains(y)]


def split(x, y, clicks, seed):
    chosen, held = np.split(np.random.default_rng(seed).permutation(len(x)), [clicks])
    return (x[chosen], y[chosen]), (x[held], y[held])


def trial(fixed, moving, x, y, clicks, seed, wrong=False):
    """The held-out error, the spline's from the same right clicks, and the 95% radius's share."""
    given, held = split(x, y, clicks, seed)
    clicked = spoil(*given, wrong / clicks, "slipped", np.random.default_rng(seed))[0]
    refined = gpw.refine(fixed, moving, gpw.fit(given[0], clicked))
    distances = np.linalg.norm(refined(held[0]) - held[1], axis=1)
    inside = distances <= refined.uncertainty(held[0])
    return distances.mean(), error(spline(*given), *held), inside.mean()


def trials(*case, clicks, wrong=False):
    return np.mean([trial(*case, clicks, seed, wrong) for seed in range(CHOICES)], axis=0)


def hardships(name, unit, case, clicks, plain):
    fixed, moving, x, y = case
    inverted = Grid.of(moving).image(255 - sitk.GetArrayFromImage(moving))
    report(f"{name}: held out within the 95% radius", plain[2], ">=", 0.9)
    for what, image, wrong in (
        ("contrast inverted", inverted, False),
        ("a wrong click", moving, True),
    ):
        mean, _, inside = trials(fixed, image, x, y, clicks=clicks, wrong=wrong)
        report(f"{name}, {what}: error / plain", mean / plain[0], "<=", 1.15, f"{mean:.2f} {unit}")
        report(f"{name}, {what}: within the 95% radius", inside, ">=", 0.9)


def kidney():
    case = kidney_case()
    mean, peer, _ = plain = trials(*case, clicks=6)
    splits = [split(*case[2:], 60, seed) for seed in range(200)]
    sixty = np.mean([error(spline(*given), *held) for given, held in splits])
    report(
        "kidney, 6 clicks: error / spline's", mean / peer, "<=", 0.45, f"{mean:.2f}, {peer:.2f} px"
    )
    report("kidney, 6 clicks: error / spline's from 60", mean / sixty, "<", 1, f"{sixty:.2f} px")
    hardships("kidney", "px", case, 6, plain)


def brains():
    case = brain_case()
    plain = trials(*case, clicks=8)
    report("brains, 8 clicks: error, mm", plain[0], "<=", 1.6, f"spline {plain[1]:.2f} mm")
    hardships("brains", "mm", case, 8, plain)


def speed():
    """Against one run of elastix's default affine and B-spline, which takes no clicks."""
    fixed, moving, x, y = brain_case()
    theirs, transform = elastix(fixed, moving)
    peer = error(transform, x, y)

    given, _ = split(x, y, 8, 0)
    ours = best_time(lambda: gpw.refine(fixed, moving, gpw.fit(*given)))
    detail = f"{ours:.1f} s; elastix {theirs:.1f} s, for an error of {peer:.2f} mm"
    report("brains: times faster than elastix", theirs / ours, ">=", 5, detail)


def known():
    """Colin27, with 1 mm voxels, under a new warp each time."""
    brain = brain_case()[1]
    cases = (warped_case(brain, brain, 15, 30, seed) for seed in range(CHOICES))
    mean, peer, inside = np.mean([trial(*case, 8, seed) for seed, case in enumerate(cases)], axis=0)
    report("known warp of 15 mm: error, voxels", mean, "<", 0.5, f"spline {peer:.2f}")
    report("known warp of 15 mm: within the 95% radius", inside, ">=", 0.9)


def others():
    """More kinds of image under known warps, one run each."""
    from skimage import color, data

    def picture(array):
        return sitk.GetImageFromArray(array, isVector=array.ndim == 3)

    head = gpw.read_image(datasets() / "dicom" / "ct_head_ge")
    stains = color.rgb2hed(data.immunohistochemistry())
    cases = {
        "head CT": (head, head, 15, 35),
        "haematoxylin to DAB": (picture(stains[..., 0]), picture(stains[..., 2]), 20, 80),
        "fundus, red to green": (*(picture(data.retina()[..., c]) for c in (0, 1)), 50, 200),
        "photograph, colour to blue": (
            picture(data.coffee()),
            picture(data.coffee()[..., 2]),
            25,
            90,
        ),
    }
    for name, case in cases.items():
        mean, peer, inside = trial(*warped_case(*case), 2 * case[0].GetDimension() + 2, 0)
        detail = f"{mean:.2f}, {peer:.2f}; {inside:.0%} within the radius"
        report(f"{name}: error / spline's", mean / peer, "<=", 0.45, detail)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (kidney, brains, speed, known, others)}
    for name in sys.argv[1:] or parts:
        parts[name]()
