"""What several recipes' inputs and pictures share."""

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER


def brain(side, spacing):
    """The example's fixed or moving brain, in voxels of so many mm."""
    image = gpw.read_image(FOLDER / f"{side}.nii.gz")
    smooth = sitk.SmoothingRecursiveGaussian(image, spacing / 3)
    coarse = gpw.Grid.of(image).coarsened(spacing / np.array(image.GetSpacing())).sample(smooth)
    return sitk.Cast(sitk.Clamp(coarse, lowerBound=0, upperBound=255), sitk.sitkUInt8)


def voxels(path):
    return sitk.GetArrayFromImage(gpw.read_image(path))
