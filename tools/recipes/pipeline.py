"""The example's template at 4 mm, and its other brain in two poses and sizes."""

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from tools.recipes.common import brain, voxels

SUBJECTS = {"sub-01": (35, 0.9), "sub-02": (-50, 1.1)}  # Degrees, and a scale.


def inputs():
    gpw.write_image(brain("fixed", 4), "template.nii.gz")
    image = sitk.ConstantPad(brain("moving", 4), [4, 4, 0], [4, 4, 0])
    centre = gpw.Grid.of(image).corners.mean(axis=0)
    for name, (degrees, scale) in SUBJECTS.items():
        pose = sitk.Similarity3DTransform(scale, (0, 0, 1), np.radians(degrees), (0, 0, 0), centre)
        gpw.write_image(gpw.resample(image, pose, image), f"{name}.nii.gz")


def draw(axes):
    template = gpw.read_image("template.nii.gz")
    before = [sitk.Resample(gpw.read_image(f"{name}.nii.gz"), template) for name in SUBJECTS]
    volumes = {
        "The subjects' mean, before": np.mean([sitk.GetArrayFromImage(i) for i in before], axis=0),
        "After": np.mean([voxels(f"results/{name}/warped.nii.gz") for name in SUBJECTS], axis=0),
        "The template": sitk.GetArrayFromImage(template),
    }
    for axis, (title, volume) in zip(axes, volumes.items(), strict=True):
        axis.imshow(volume[len(volume) // 2 + 1], "gray", origin="lower", interpolation="bicubic")
        axis.set_title(title)
