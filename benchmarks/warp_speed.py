"""Warping a volume, beside ITK's thin-plate spline and an affine resampling."""

from pathlib import Path

import itk
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.images.spline import affine_transform
from itk_transforms.points.linear import least_squares
from measure import best_time, peak_memory, report
from synthetic import pairs, volume


def thin_plate(fixed, moving):
    transform = itk.ThinPlateSplineKernelTransform[itk.D, 3].New()
    sides = transform.GetSourceLandmarks(), transform.GetTargetLandmarks()
    for landmarks, points in zip(sides, (fixed, moving), strict=True):
        for index, point in enumerate(points):
            landmarks.SetPoint(index, point.tolist())
    transform.ComputeWMatrix()
    return transform


def compare(count, image, repeats):
    """Seconds for our fit, our warp and ITK's warp. ITK's fit, which is slow, is not counted."""
    fixed, moving = pairs(count)
    fit = best_time(lambda: gpw.fit(fixed, moving))
    fresh = [gpw.fit(fixed, moving) for _ in range(3)]  # A used mapping remembers its smoothness.
    warp = best_time(lambda: gpw.resample(image, fresh.pop(), image))
    view = itk.image_view_from_array(sitk.GetArrayFromImage(image))
    settings = {"reference_image": view, "use_reference_image": True}
    transform = thin_plate(fixed, moving)
    peer = best_time(
        lambda: itk.resample_image_filter(view, transform=transform, **settings), repeats
    )
    return fit, warp, peer


if __name__ == "__main__":
    image = volume((256, 256, 256))
    turn = affine_transform(least_squares(*pairs(100), "affine"))
    for count, target, repeats in (100, 12, 3), (1000, 60, 1):
        fit, warp, peer = compare(count, image, repeats)
        affine = best_time(lambda: sitk.Resample(image, image, turn))
        detail = f"{warp:.2f} s (fit {fit:.3f} s), ITK {peer:.1f} s, affine {affine:.2f} s"
        report(f"256^3, {count} landmarks: times ITK's speed", peer / warp, ">=", target, detail)
        if count == 100:
            report("the same: times an affine Resample's time", warp / affine, "<=", 2.5)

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
