"""Made-up inputs of any size, for timing."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.voxels.grid import covering


def deformation(points, extent, rng):
    """Waves of all lengths, weaker as they get shorter, as real deformations are."""
    waves = 2 * np.pi / extent * np.geomspace(0.4, 12, 40)[:, None]
    directions = rng.normal(size=(40, points.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    heights = rng.normal(size=directions.shape) * 0.01 * extent * (waves[0] / waves)
    return np.sin(points @ (waves * directions).T + rng.uniform(0, 7, 40)) @ heights


def pairs(count, extent=256.0, dimension=3, wrong=0.0, seed=0):
    """Landmarks in a cube, under a turn, a deformation and clicks half a unit off."""
    rng = np.random.default_rng(seed)
    fixed = rng.uniform(0.05, 0.95, (count, dimension)) * extent
    turn = Rotation.from_rotvec([0.1, 0.1, 0.1] if dimension == 3 else [0, 0, 0.1]).as_matrix()
    turn = turn[:dimension, :dimension]
    moving = (fixed - extent / 2) @ turn.T + extent / 2 + deformation(fixed, extent, rng)
    moving += rng.normal(0, 0.5, moving.shape)
    swapped = round(wrong * count)
    moving[:swapped] = np.roll(moving[:swapped], 1, axis=0)
    return fixed, moving


def volume(size):
    """Noise of this size (x, y, z) in 16 bits, made without a second copy."""
    image = sitk.Image(size, sitk.sitkInt16)
    rng = np.random.default_rng(0)
    for z in range(size[2]):
        noise = rng.integers(0, 1000, (1, size[1], size[0]), dtype=np.int16)
        image[:, :, z : z + 1] = sitk.GetImageFromArray(noise)
    return image


def example_brains(size, count):
    """The example's images with so many voxels, and noisy pairs that follow its landmarks."""
    sides = "fixed", "moving"
    images = [sitk.Cast(gpw.read_image(FOLDER / f"{s}.nii.gz"), sitk.sitkInt16) for s in sides]
    images = [covering(gpw.Grid.of(image), size).sample(image) for image in images]
    truth = gpw.fit(*(gpw.read_landmarks(FOLDER / f"{side}.mrk.json") for side in sides))
    random = np.random.default_rng(count)
    fixed = truth.fixed.mean(axis=0) + random.uniform(-50, 50, (count, 3))
    return images, (fixed, truth(fixed) + random.normal(0, 0.5, fixed.shape))
