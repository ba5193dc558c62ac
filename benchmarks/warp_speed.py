"""Warping a slide beside OpenCV and libvips, and a volume beside ITK.

Each time is the best of three, so the compiler's start is not in it. `--many` adds 1,000 pairs,
for which ITK's thin-plate spline takes most of a minute.
"""

import argparse
from pathlib import Path

import cv2
import itk
import numpy as np
import pyvips
import SimpleITK as sitk

import itk_transforms as gpw
import remapping
from itk_transforms.example import FOLDER
from itk_transforms.images.spline import to_sitk
from itk_transforms.voxels.grid import Grid, covering
from measure import best_time, peak_memory, report
from synthetic import pairs, volume


def ratio(what, ours, peer, target, name):
    report(what, ours / peer, "<=", target, f"{ours:.3f} s, {name} {peer:.3f} s")


def warp_time(image, fixed, moving, **options):
    fresh = [gpw.fit(fixed, moving) for _ in range(3)]  # A used mapping remembers its smoothness.
    return best_time(
        lambda: gpw.resample(image, fresh.pop(), image, interpolator="linear", **options)
    )


def opencv_map(coarse, edge):
    n = remapping.STRIDE
    return cv2.resize(coarse, None, fx=n, fy=n)[n : n + edge, n : n + edge]


def slide(edge=6000):
    pixels = np.random.default_rng(0).integers(0, 256, (edge, edge, 3), np.uint8)
    sides = pairs(100, edge, 2)
    coarse = remapping.coarse_positions(gpw.fit(*sides), edge)
    ours = warp_time(sitk.GetImageFromArray(pixels, isVector=True), *sides)
    opencv = best_time(lambda: cv2.remap(pixels, opencv_map(coarse, edge), None, cv2.INTER_LINEAR))
    positions = opencv_map(coarse, edge)
    alone = best_time(lambda: cv2.remap(pixels, positions, None, cv2.INTER_LINEAR))
    image = pyvips.Image.new_from_array(pixels)
    libvips = best_time(lambda: remapping.libvips(image, coarse).write_to_memory())
    name = f"given every pixel's position {alone:.3f} s, else"
    ratio(f"{edge:,}^2 RGB, 100 pairs / cv2.remap", ours, opencv, 1.2, name)
    ratio("the same / libvips", ours, libvips, 0.5, "libvips")


def thin_plate(fixed, moving):
    transform = itk.ThinPlateSplineKernelTransform[itk.D, 3].New()
    sides = transform.GetSourceLandmarks(), transform.GetTargetLandmarks()
    for landmarks, points in zip(sides, (fixed, moving), strict=True):
        for index, point in enumerate(points):
            landmarks.SetPoint(index, point.tolist())
    transform.ComputeWMatrix()
    return transform


def beside_the_spline(image, count, target):
    """ITK's fit, which is slow, is not counted. Its warp is timed once, after a small one."""
    sides, view = pairs(count), itk.image_view_from_array(sitk.GetArrayFromImage(image))
    ours, transform = warp_time(image, *sides), thin_plate(*sides)
    itk.resample_image_filter(view, transform=transform, size=[2] * 3)
    settings = {"reference_image": view, "use_reference_image": True}
    peer = best_time(lambda: itk.resample_image_filter(view, transform=transform, **settings), 1)
    detail = f"{ours:.3f} s, ITK {peer:.1f} s"
    report(
        f"256^3, {count} pairs: times the speed of ITK's spline", peer / ours, ">=", target, detail
    )


def beside_an_affine(image):
    sides = pairs(100)
    mapping, turn = gpw.fit(*sides), to_sitk(list(gpw.fit(*sides, model="affine").parts))
    affine, forward = best_time(lambda: sitk.Resample(image, image, turn)), warp_time(image, *sides)
    ratio("256^3, 100 pairs / an affine Resample", forward, affine, 2, "affine")
    ratio("the inverse / forward", warp_time(image, *sides, inverse=True), forward, 1.3, "forward")
    through_itk = best_time(
        lambda: sitk.Resample(image, image, gpw.GaussianProcessTransform(mapping, image))
    )
    ratio("GaussianProcessTransform, then Resample / affine", through_itk, affine, 7, "affine")
    jacobian = best_time(lambda: gpw.jacobian_image(mapping, image))
    ratio("jacobian_image / affine", jacobian, affine, 3, "affine")
    return forward


def dense_result(image, forward):
    """The example's two brains, registered without clicks, with 256^3 voxels in their place."""
    fixed, moving = (gpw.read_image(FOLDER / f"{side}.nii.gz") for side in ("fixed", "moving"))
    dense = gpw.register(fixed, moving)
    first, second = (
        covering(Grid.of(each), image.GetSize()).place(sitk.Image(image))
        for each in (fixed, moving)
    )
    there = best_time(lambda: gpw.resample(second, dense, first, interpolator="linear"))
    ratio("256^3, a dense result / 100 pairs", there, forward, 1.3, "100 pairs")
    back = best_time(
        lambda: gpw.resample(first, dense, second, interpolator="linear", inverse=True), 2
    )
    ratio("its inverse / forward", back, there, 2, "forward")


def memory():
    setup = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
import synthetic, SimpleITK as sitk
image = synthetic.volume((512, 512, 400))
"""
    images = peak_memory(setup + "other = sitk.Image(image.GetSize(), sitk.sitkInt16)")
    warping = peak_memory(
        setup + "import itk_transforms as gpw\n"
        "gpw.resample(image, gpw.fit(*synthetic.pairs(100, 512)), image)"
    )
    report("512 x 512 x 400: MB beyond the two images", warping - images, "<=", 300)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--many", action="store_true")
    many, image = parser.parse_args().many, volume((256, 256, 256))
    slide()
    dense_result(image, beside_an_affine(image))
    for count, target in [(100, 16), (1000, 60)][: 1 + many]:
        beside_the_spline(image, count, target)
    memory()
