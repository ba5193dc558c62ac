"""The files that command.py times the commands on: a folder for each case, in the current one."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter

import itk_transforms as gpw
import synthetic
from itk_transforms.example import FOLDER

SIZE, PAIRS = 256, 100  # Of the case that plastimatch gets.
FILES, ROWS = 100, 10**6  # Small pictures in one call, and points in one table.


def make_inputs() -> None:
    shutil.copytree(FOLDER, "brains")
    for make in cube, photo, ct, slide, bold, masks, many:
        Path(make.__name__).mkdir()
        make()


def cube() -> None:
    """The example's brains as noisy 16-bit scans, and the pairs of a smooth warp."""
    rng = np.random.default_rng(0)
    centres = {}
    for side in ("fixed", "moving"):
        brain = sitk.ReadImage(FOLDER / f"{side}.nii.gz", sitk.sitkFloat32)
        middle = [(n - 1) / 2 for n in brain.GetSize()]
        centres[side] = np.array(brain.TransformContinuousIndexToPhysicalPoint(middle))
        origin = (centres[side] - 0.4 * SIZE).tolist()
        scan = sitk.Resample(brain, [SIZE] * 3, outputOrigin=origin, outputSpacing=[0.8] * 3)
        scan = sitk.Cast(sitk.Abs(sitk.AdditiveGaussianNoise(scan * 8, 10, seed=1)), sitk.sitkInt16)
        for suffix in ".nii.gz", ".nrrd":
            sitk.WriteImage(scan, f"cube/{side}{suffix}")
    fixed = rng.uniform(-60, 60, (PAIRS, 3))
    moving = fixed + 5 * np.sin(fixed[:, [1, 2, 0]] / 30) + rng.normal(0, 0.3, fixed.shape)
    for side, points in (("fixed", fixed), ("moving", moving)):
        np.savetxt(f"cube/{side}.txt", points + centres[side], "%.3f")


def photo() -> None:
    """A colour JPEG of 1,600 x 1,200 and a warped copy, with manifests of 1 and 12 such cases."""
    moving = _colours(1600, 1200)
    mapping = _fit("photo", moving, "px")
    sitk.WriteImage(moving, "photo/moving.jpg")
    sitk.WriteImage(gpw.resample(moving, mapping, moving), "photo/fixed.jpg")
    for count in 1, 12:
        cases = [f"{n},fixed.jpg,moving.jpg,fixed.txt,moving.txt\n" for n in range(count)]
        header = "name,fixed,moving,fixed_points,moving_points\n"
        Path(f"photo/{count}.csv").write_text(header + "".join(cases))


def ct() -> None:
    """512 x 512 x 400 in Hounsfield units, and a short and a long table of points in it."""
    scan = sitk.Cast(_head((128, 128, 100), (2.8, 2.8, 4)) * 6 - 1000, sitk.sitkInt16)
    scan = sitk.Expand(scan, [4] * 3, sitk.sitkNearestNeighbor)
    sitk.WriteImage(scan, "ct/scan.nii")
    _fit("ct", scan, "mm")
    for name, count in ("few", PAIRS), ("cells", ROWS):
        points = np.random.default_rng(0).uniform(50, 300, (count, 3))
        np.savetxt(f"ct/{name}.csv", points, "%.3f", ",", header="l,p,s", comments="")


def slide() -> None:
    """An RGB TIFF of 8,000 x 8,000."""
    picture = sitk.Tile([_colours(1000, 1000)] * 64, [8, 8])
    gpw.write_image(picture, "slide/scan.tif")
    _fit("slide", gpw.read_image("slide/scan.tif"), "px")


def bold() -> None:
    """200 frames of 80 x 80 x 48."""
    mean = _head((80, 80, 48), (2.5, 2.5, 3))
    sitk.WriteImage(mean, "bold/mean.nii")
    sitk.WriteImage(sitk.JoinSeries([mean] * 200), "bold/series.nii")
    _fit("bold", mean, "mm")


def masks() -> None:
    """Many PNGs of 256 x 256."""
    grey = sitk.VectorIndexSelectionCast(_colours(256, 256), 0)
    for number in range(FILES):
        sitk.WriteImage(grey > 80 + number, f"masks/{number}.png")
    _fit("masks", grey, "px")


def many() -> None:
    for side, points in zip(("fixed", "moving"), synthetic.pairs(2000), strict=True):
        np.savetxt(f"many/{side}.txt", points, "%.3f")


def _colours(width: int, height: int) -> sitk.Image:
    noise = np.random.default_rng(0).normal(size=(height, width, 3)).astype(np.float32)
    values = sum(sigma * gaussian_filter(noise, (sigma, sigma, 0)) for sigma in (2, 12))
    pixels = (128 + 40 * values / values.std()).clip(0, 255).astype(np.uint8)
    return sitk.GetImageFromArray(pixels, isVector=True)


def _head(size: tuple[int, ...], spacing: tuple[float, ...]) -> sitk.Image:
    """The example's brain, stretched over a grid that starts at 0."""
    brain = sitk.ReadImage(FOLDER / "fixed.nii.gz", sitk.sitkFloat32)
    brain = sitk.GetImageFromArray(sitk.GetArrayViewFromImage(brain))
    brain.SetSpacing(np.multiply(size, spacing) / brain.GetSize())
    return sitk.Resample(brain, size, outputSpacing=spacing)


def _fit(case: str, image: sitk.Image, unit: str) -> gpw.Mapping:
    """Save the pairs of a smooth warp within the image, and their mapping as `register` would."""
    grid, rng = gpw.Grid.of(image), np.random.default_rng(0)
    fixed = grid.to_physical(rng.uniform(0.15, 0.85, (PAIRS, grid.dimension)) * grid.size)
    moving = fixed + synthetic.deformation(fixed, min(grid.spacing * grid.size), rng)
    moving += rng.normal(0, 0.3, fixed.shape) * grid.spacing
    for side, points in ("fixed", fixed), ("moving", moving):
        np.savetxt(f"{case}/{side}.txt", points, "%.3f")
    images = dict.fromkeys(("fixed", "moving"), gpw.Canvas(grid, unit))
    mapping = replace(gpw.fit(fixed, moving), images=images)
    mapping.save(f"{case}/mapping.json")
    return mapping
