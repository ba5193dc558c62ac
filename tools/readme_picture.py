"""Draw docs/pictures/result.png: the example's brains, with two labels swapped on purpose."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.images.grid import Grid

fixed, moving = (gpw.read_image(FOLDER / f"{side}.nii.gz") for side in ("fixed", "moving"))
x, y = (gpw.read_landmarks(FOLDER / f"{s}.mrk.json").points.copy() for s in ("fixed", "moving"))
grid = Grid.of(fixed)
index, level = grid.to_index(x), grid.size[2] // 2 + 5
near = np.argsort(np.abs(index[:, 2] - level))[:8]
y[near[:2]] = y[near[1::-1]]
mapping = gpw.fit(x, y)


def cut(image):
    return sitk.GetArrayFromImage(image)[level].astype(float)


def overlay(image):
    first, second = (np.clip(cut(each) / cut(each).max(), 0, 1) for each in (fixed, image))
    return np.stack([first, second, first], axis=-1)


panels = {
    "Before": overlay(sitk.Resample(moving, fixed)),
    "Through every pair": overlay(
        gpw.resample(moving, gpw.fit(x, y, noise=0, outliers="none"), fixed)
    ),
    "gpwarp": overlay(gpw.resample(moving, mapping, fixed)),
    "95% radius, mm": np.where(cut(fixed) > 0, cut(gpw.uncertainty_image(mapping, fixed)), np.nan),
}
figure, axes = plt.subplots(1, 4, figsize=(10, 3.1), layout="constrained")
for axis, (title, picture) in zip(axes, panels.items(), strict=True):
    shown = axis.imshow(picture, origin="lower")
    axis.set(title=title, xticks=[], yticks=[], facecolor="black")
axes[2].plot(*index[~mapping.inliers, :2].T, "x", color="red", markersize=9, markeredgewidth=2)
figure.colorbar(shown, shrink=0.8)
figure.savefig(Path(__file__).parents[1] / "docs" / "pictures" / "result.png", dpi=90)
