"""Registration without clicks where the truth is exact, or is the result on other terms.

Name the parts to run, or none for all: warps, symmetry, lesion, shrinkage.
"""

import sys
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import image_sets
import itk_transforms as gpw
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid
from measure import report
from refine import warped_case

SEEDS = 3


def brains(shrink=2):
    """MNI152 and Colin27, in voxels of so many mm."""
    case = image_sets.templates()
    images = (sitk.Cast(image, sitk.sitkFloat32) for image in (case.fixed, case.moving))
    return [sitk.BinShrink(image, [shrink] * 3) for image in images]


def bent_brain(seed, shrink=1):
    """Colin27 against itself under a random warp of up to 15 mm."""
    brain = brains(shrink)[1]
    return image_sets.Case(f"known/{seed}", *warped_case(brain, brain, 15, 30, seed))


def in_other_contrast(case):
    """The moving image's values, folded so that they rise and fall, with noise."""
    values = sitk.GetArrayFromImage(case.moving)
    noise = np.random.default_rng(0).normal(0, 0.02, values.shape)
    folded = np.abs(np.sin(4 * values / values.max())) + noise
    return replace(case, moving=Grid.of(case.moving).image(folded.astype(np.float32)))


def distances(first, second):
    return np.linalg.norm(first - second, axis=1)


def warps():
    plain = [bent_brain(seed) for seed in range(SEEDS)]
    for name, cases in (
        ("a known warp", plain),
        ("in another contrast", [in_other_contrast(plain[0])]),
    ):
        found = [(case, gpw.register(case.fixed, case.moving)) for case in cases]
        errors = np.concatenate([case.errors(mapping) for case, mapping in found])
        radii = np.concatenate([mapping.uncertainty(case.fixed_points) for case, mapping in found])
        if cases is plain:
            report(f"{name}: error, voxels", errors.mean(), "<=", 0.1)
        radius, inside = np.median(radii), np.mean(errors < radii)
        detail = f"error {errors.mean():.2f}, radius {radius:.2f} voxel; {inside:.0%} inside"
        most = max(10, 0.5 / np.median(errors))  # Half a voxel is always allowed.
        report(
            f"{name}: median radius / median error", radius / np.median(errors), "<", most, detail
        )


def symmetry():
    """There and back, with the images exchanged, at every voxel of the tissue."""
    pairs = {"templates at 2 mm": brains()}
    for name in "lung", "liver", "heart", "hippocampus", "abdomen_mr", "stains", "cephalogram":
        case = image_sets.cases(name)[0]
        pairs[name] = case.fixed, case.moving
    for name, (fixed, moving) in pairs.items():
        mask, grid = foreground_mask(fixed), Grid.of(fixed)
        points = Grid.of(mask).points(np.flatnonzero(sitk.GetArrayViewFromImage(mask)))
        there = gpw.register(fixed, moving)(points)
        seen = Grid.of(moving).contains(there)
        misses = distances(gpw.register(moving, fixed)(there[seen]), points[seen])
        voxels = misses / grid.spacing.prod() ** (1 / grid.dimension)
        report(
            f"{name}: there and back, voxels",
            voxels.mean(),
            "<=",
            0.2,
            f"{voxels.max():.1f} at worst",
        )


def lesion():
    """A dark ball of 44 mm in one hemisphere of the moving template, against the healthy result."""
    fixed, moving = brains()
    grid, values = Grid.of(moving), sitk.GetArrayFromImage(moving)
    healthy, points = gpw.register(fixed, moving), Grid.of(fixed).points()
    centre = np.array([28, 20, 22])
    ball = distances(grid.points(), centre).reshape(values.shape) < 22
    ill = grid.image(np.where(ball, 0.1 * values.max(), values))
    points = points[distances(healthy(points), centre) < 22]
    for name, mask, most in ("unmasked", None, 3), ("masked", grid.image(np.uint8(~ball)), 1.5):
        misses = distances(gpw.register(fixed, ill, moving_mask=mask)(points), healthy(points))
        report(f"a lesion, {name}: mm", misses.mean(), "<=", most, f"{misses.max():.1f} at worst")


def shrinkage():
    """A ball of 30 mm loses some of its volume, and is scanned at 2 mm in another pose."""
    brain, rng = brains(1)[1], np.random.default_rng(0)
    grid, centre = Grid.of(brain).coarsened(2), np.array([28, 20, 22])
    values = ndimage.gaussian_filter(sitk.GetArrayFromImage(brain), 0.8)

    def scan(points):
        voxels = ndimage.map_coordinates(values, Grid.of(brain).to_index(points).T[::-1])
        noisy = rng.normal(voxels, 0.01 * values.max()).astype(np.float32)
        return grid.image(noisy.reshape(grid.size[::-1]))

    points, turn = grid.points(), Rotation.from_rotvec([0.1, 0.05, -0.12])
    radii = distances(points, centre)
    fading = np.exp(-((radii - 15).clip(0) ** 2) / 200)[:, None]
    for lost in 0.03, 0.09:
        grown = points + (points - centre) * fading * ((1 - lost) ** (-1 / 3) - 1)
        mapping = gpw.register(scan(turn.apply(grown)), scan(points))
        found = 1 - 1 / np.linalg.det(mapping.jacobian(points[radii < 15])).mean()
        report(f"a shrinkage of {lost:.0%}: the share that is found", found / lost, ">=", 0.9)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (warps, symmetry, lesion, shrinkage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
