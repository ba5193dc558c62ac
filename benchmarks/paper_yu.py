"""Figures 2 and 3 of Yu et al.: random warps of a template, and two brains' mid-sagittal slices."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.voxels.grid import Grid
from measure import datasets
from protocol import spline

DEGREES = [0.02, 0.04, 0.06, 0.08, 0.10]
METHODS = {
    "thin-plate spline": spline,
    "paper's kernel": lambda *pairs: gpw.fit(*pairs, kernel="ard", outliers="none"),
    "default": gpw.fit,
}


def random_warps(trials=150):
    """Mean squared error on the 70 points not fitted, [degree, trial, method]. A warp is a 4 x 4
    grid of Gaussians of width 0.25 over the template's unit square, with normal coefficients.
    """
    template = np.loadtxt(datasets() / "templates" / "chinese_fu.csv", delimiter=",", skiprows=1)
    template = (template - template.min(axis=0)) / np.ptp(template, axis=0).max()
    centres = np.indices((4, 4)).reshape(2, -1).T / 3
    bumps = np.exp(-((template[:, None] - centres) ** 2).sum(axis=-1) / (2 * 0.25**2))
    rng, errors = np.random.default_rng(0), np.empty((len(DEGREES), trials, len(METHODS)))
    for degree, trial in np.ndindex(errors.shape[:2]):
        target = template + bumps @ rng.normal(0, DEGREES[degree], centres.shape)
        fitted, held = np.split(rng.permutation(len(template)), [35])
        for column, method in enumerate(METHODS.values()):
            offsets = method(template[fitted], target[fitted])(template[held]) - target[held]
            errors[degree, trial, column] = (offsets**2).sum(axis=1).mean()
    return errors


def figure_2(path):
    errors = random_warps()
    _, axis = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for name, each in zip(METHODS, np.moveaxis(errors, -1, 0), strict=True):
        print(f"{name}: mean squared error", *(f"{value:.2g}" for value in each.mean(axis=1)))
        axis.plot(DEGREES, each.mean(axis=1), marker="o", label=name)
        axis.fill_between(DEGREES, *np.quantile(each, [0.1, 0.9], axis=1), alpha=0.15)
    axis.set(xlabel="standard deviation of the warp's coefficients", xticks=DEGREES, yscale="log")
    axis.set_ylabel("held-out mean squared error")
    axis.legend()
    plt.savefig(path, dpi=90)


def mid_sagittal():
    """The example's two brains, cut at the template's midline, and the six pairs nearest to it."""
    fixed, moving = (gpw.read_image(FOLDER / f"{side}.nii.gz") for side in ("fixed", "moving"))
    points = [gpw.read_landmarks(FOLDER / f"{side}.mrk.json") for side in ("fixed", "moving")]
    pose = gpw.ransac(*points, model="rigid").matrix
    rigid = sitk.AffineTransform(pose[:3, :3].ravel().tolist(), pose[:3, 3].tolist())
    middle = round(Grid.of(fixed).to_index([0, 0, 0])[0])
    volumes = fixed, sitk.Resample(moving, fixed, rigid)
    slices = [sitk.GetImageFromArray(sitk.GetArrayFromImage(v)[:, :, middle]) for v in volumes]
    posed = points[0].points, (points[1].points - pose[:3, 3]) @ pose[:3, :3]
    nearest = np.argsort(np.abs(posed[0][:, 0]))[:6]
    return *slices, [Grid.of(fixed).to_index(side[nearest])[:, 1:] for side in posed]


def figure_3(path):
    """35 well-spread pairs, found automatically as the paper allows."""
    fixed, moving, rough = mid_sagittal()
    found = gpw.refine(fixed, moving, gpw.fit(*rough))
    x, y = (side[found.inliers & found.automatic] for side in (found.fixed, found.moving))
    chosen = [0]
    while len(chosen) < 35:
        chosen.append(np.linalg.norm(x[:, None] - x[chosen], axis=-1).min(axis=1).argmax())
    x, y = x[chosen], y[chosen]
    for noise in None, 0:
        mapping = gpw.fit(x, y, kernel="ard", outliers="none", noise=noise)
        residual = np.linalg.norm(mapping(x) - y, axis=1).mean()
        left_out = mapping.leave_one_out.mean()
        print(f"noise={noise}: {residual:.2g} px at the landmarks, {left_out:.2g} px left out")
    warped = gpw.resample(moving, gpw.fit(x, y, kernel="ard", outliers="none"), fixed)
    _, axes = plt.subplots(1, 3, figsize=(10, 3.1), layout="constrained")
    panels = {"sensed": (moving, y), "reference": (fixed, x), "registered": (warped, x)}
    for axis, (title, (image, points)) in zip(axes, panels.items(), strict=True):
        axis.imshow(sitk.GetArrayFromImage(image), cmap="gray", origin="lower")
        axis.plot(*points.T, "+", color="orange")
        axis.set(title=title, xticks=[], yticks=[])
    plt.savefig(path, dpi=90)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    figure_2(folder / "random-warps.png")
    figure_3(folder / "sagittal.png")
