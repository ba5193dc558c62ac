"""Draw docs/pictures/result.png: the example's brains with no clicks, and with two wrong ones."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER

fixed, moving = (gpw.read_image(FOLDER / f"{side}.nii.gz") for side in ("fixed", "moving"))
x, y = (gpw.read_landmarks(FOLDER / f"{s}.mrk.json").points.copy() for s in ("fixed", "moving"))
grid = gpw.Grid.of(fixed)
index, level = grid.to_index(x), grid.size[2] // 2 + 5
near = np.argsort(np.abs(index[:, 2] - level))
y[near[:2]] = y[near[1::-1]]  # The two wrong clicks: a swap, close to the slice that is shown.
clicked, automatic = gpw.fit(x, y), gpw.register(fixed, moving)


def cut(image):
    return sitk.GetArrayFromImage(image)[level].astype(float)


def overlay(image):
    first, second = (np.clip(cut(each) / cut(each).max(), 0, 1) for each in (fixed, image))
    return np.stack([first, second, first], axis=-1)


radii = cut(gpw.uncertainty_image(automatic, fixed))
panels = {
    "Before": overlay(sitk.Resample(moving, fixed)),
    "No clicks": overlay(gpw.resample(moving, automatic, fixed)),
    "Its 95% radius, mm": np.where(cut(fixed) > 0, radii, np.nan),
    f"{len(x)} pairs alone, {(~clicked.inliers).sum()} rejected": overlay(
        gpw.resample(moving, clicked, fixed)
    ),
}
figure, axes = plt.subplots(1, 4, figsize=(10, 3.1), layout="constrained")
for axis, (title, picture) in zip(axes, panels.items(), strict=True):
    axis.imshow(picture, origin="lower")
    axis.set(title=title, xticks=[], yticks=[], facecolor="black")
axes[3].plot(*index[~clicked.inliers, :2].T, "x", color="red", markersize=9, markeredgewidth=2)
figure.colorbar(axes[2].images[0], shrink=0.8)
figure.savefig(Path(__file__).parents[1] / "docs" / "pictures" / "result.png", dpi=90)
