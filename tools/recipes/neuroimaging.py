"""The example's brains at 2.5 mm, with a toy atlas and a surface made from the template."""

from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk
from nibabel.gifti import GiftiDataArray, GiftiImage
from scipy import ndimage
from skimage.measure import marching_cubes

import itk_transforms as gpw
from tools.recipes.common import brain, voxels

LPS_TO_RAS = np.array([-1, -1, 1])


def inputs():
    template = brain("fixed", 2.5)
    gpw.write_image(template, "template.nii.gz")
    gpw.write_image(brain("moving", 2.5), "t1.nii.gz")

    Path("cohort").mkdir()
    for number, side in enumerate(("fixed", "moving"), 1):
        gpw.write_image(small := brain(side, 5), f"cohort/sub-{number}.nii.gz")
    nods = (sitk.Euler3DTransform([0, 0, 0], 0.01 * n, 0, 0, [0, 0, 0.3 * n]) for n in range(6))
    gpw.write_image(sitk.JoinSeries([sitk.Resample(small, nod) for nod in nods]), "bold.nii.gz")

    grid, values = gpw.Grid.of(template), sitk.GetArrayFromImage(template)
    white = np.percentile(values[values > 10], 68)
    x, y, _ = grid.points().T.reshape(3, *values.shape)
    parcels = 1 + (x > 0) + 2 * np.digitize(y, [-15, 20, 55])
    atlas = np.where((values > 0.6 * white) & (values < white), parcels, 0).astype(np.uint8)
    gpw.write_image(gpw.declare(grid.image(atlas), "labels"), "atlas.nii.gz")

    index, faces, *_ = marching_cubes(ndimage.gaussian_filter(values.astype(float), 0.4), white)
    vertices = (grid.to_physical(index[:, ::-1]) * LPS_TO_RAS).astype(np.float32)
    arrays = [GiftiDataArray(vertices, "pointset"), GiftiDataArray(faces, "triangle")]
    nibabel.save(GiftiImage(darrays=arrays), "white.surf.gii")


def draw(axes):
    template, t1, atlas = map(voxels, ("template.nii.gz", "t1.nii.gz", "native/atlas.nii.gz"))
    z, level = len(template) // 2 + 3, len(t1) // 2 + 3
    pictures = {
        "The template and its atlas": (template[z], voxels("atlas.nii.gz")[z]),
        "The atlas on the subject": (t1[level], atlas[level]),
        "The surface on the subject": (t1[level], 0 * atlas[level]),
    }
    for axis, (title, (picture, labels)) in zip(axes, pictures.items(), strict=True):
        axis.imshow(picture, "gray", origin="lower", interpolation="bilinear")
        axis.imshow(np.ma.masked_equal(labels, 0), "tab10", origin="lower", alpha=0.6, clim=(1, 10))
        axis.set_title(title)
    vertices, faces = nibabel.load("native/white.surf.gii").agg_data(("pointset", "triangle"))
    index = gpw.Grid.of(gpw.read_image("t1.nii.gz")).to_index(vertices * LPS_TO_RAS)
    axes[2].tricontour(*index[:, :2].T, faces, index[:, 2], [level], colors="red", linewidths=0.8)
