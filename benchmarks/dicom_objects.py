"""A real structure through known warps, judged by plastimatch and SimpleITK."""

import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.files.dicom.series import find_series
from itk_transforms.files.images import read_image
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, as_transform
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.carry.structure_set import carry_structure_set
from measure import datasets, report

WARPS = 5


def known_warp(image: sitk.Image, seed: int) -> sitk.Transform:
    """Turns of some 5 degrees, a shift of some 8 mm, and a B-spline of some 5 mm."""
    random = np.random.default_rng(seed)
    spline = sitk.BSplineTransformInitializer(image, [4, 4, 4])
    spline.SetParameters(random.normal(0, 8, spline.GetNumberOfParameters()))
    centre = Grid.of(image).corners.mean(axis=0)
    rigid = sitk.Euler3DTransform(centre, *random.normal(0, 0.08, 3), random.normal(0, 5, 3))
    return sitk.CompositeTransform([rigid, spline])


def plastimatch_mask(structures: Path, scratch: Path) -> sitk.Image:
    command = ["plastimatch", "convert", "--input", structures, "--fixed", "ct.mha"]
    subprocess.run([*command, "--output-prefix", "m"], cwd=scratch, check=True, capture_output=True)
    return sitk.ReadImage(scratch / "m" / "GTV-1.mha", sitk.sitkFloat32)


def dice(first: sitk.Image, second: sitk.Image) -> float:
    a, b = (sitk.GetArrayFromImage(mask) > 0.5 for mask in (first, second))
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def along_contours(path: Path) -> np.ndarray:
    """Points every 0.01 mm along the closed contours."""
    points = []
    for contour in pydicom.dcmread(path).ROIContourSequence[0].ContourSequence:
        ring = np.reshape(contour.ContourData, (-1, 3))[[*range(contour.NumberOfContourPoints), 0]]
        length = np.r_[0, np.linalg.norm(np.diff(ring, axis=0), axis=1).cumsum()]
        even = np.arange(0, length[-1], 0.01)
        points.append(np.transpose([np.interp(even, length, axis) for axis in ring.T]))
    return np.concatenate(points)


def main(scratch: Path) -> None:
    folder = datasets() / "dicom" / "rt_lung"
    source, ct, frames = folder / "DCM_RS_00060.dcm", read_image(folder), find_series(folder)
    there, back = scratch / "there.dcm", scratch / "back.dcm"
    sitk.WriteImage(ct, scratch / "ct.mha")
    mask, drawn = plastimatch_mask(source, scratch), KDTree(along_contours(source))

    def round_trip(transform: Transform) -> float:
        """The mean distance of the returned contours from the drawn ones, in pixels."""
        carry_structure_set(source, transform, frames, there)
        carry_structure_set(there, transform.inverted(), frames, back)
        return drawn.query(along_contours(back)[::50])[0].mean() / ct.GetSpacing()[0]

    warped, returned, distances = [], [], []
    for seed in range(WARPS):
        warp = known_warp(ct, seed)
        distances.append(round_trip(as_transform(warp)))
        warped.append(dice(plastimatch_mask(there, scratch), sitk.Resample(mask, warp)))
        returned.append(dice(plastimatch_mask(back, scratch), mask))
    detail = f"the least of {WARPS} warps; mean {np.mean(warped):.3f}"
    report("tumour against its warped mask, Dice", min(warped), ">=", 0.97, detail)
    in_plane = Affine([[1.05, 0.1, 0, 3], [-0.1, 0.97, 0, -4], [0, 0, 1, 0], [0, 0, 0, 1]])
    report("there and back within the slices, pixels", round_trip(in_plane), "<=", 0.05)
    detail = f"sliced twice; Dice {np.mean(returned):.3f}"
    report("there and back across the slices, pixels", np.mean(distances), "<=", 0.05, detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
