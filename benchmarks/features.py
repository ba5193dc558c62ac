"""Each way to use a transform through the library, on a small and a large input, beside a peer.

The peers are SimpleITK's filters, given the field or the affine for nothing, and SciPy's thin-plate
spline, already fitted. Our time includes making the field. Name some jobs to run only those.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.interpolate import RBFInterpolator

import itk_transforms as gpw
import synthetic
from itk_transforms.images.interpolation import INTERPOLATORS
from measure import best_time, report

SIZES = {"small": ((70, 83, 45), 12, 1000), "large": ((301, 277, 150), 300, 300_000)}
TARGETS = {  # The most of the peer's time that a large job may take.
    **dict.fromkeys(("resample, label", "resample, bspline", "resample, lanczos"), 0.5),
    "resample, tensors (peer: unturned)": 0.5,
    "mapping.uncertainty": 0.9,
}


def shrunk(image, factor):
    """For the jobs that cost many times as much for each voxel."""
    return image[::factor, ::factor, ::factor]


def warps(image, mapping):
    """Each kind of image and interpolator, beside `sitk.Resample` through the ready field."""
    grid, rng = gpw.Grid.of(image), np.random.default_rng(0)
    field = sitk.DisplacementFieldTransform(gpw.displacement_field(mapping, image))
    half, voxels = shrunk(image, 2), sitk.GetArrayFromImage(image)
    masked = np.where(np.linalg.norm(grid.points() - 150, axis=1) < 130, voxels.ravel(), np.nan)
    labels = grid.image(voxels[::9, ::9, ::9].repeat(9, 0).repeat(9, 1).repeat(9, 2) // 20)

    def many(channels):
        shape = (*half.GetSize()[::-1], channels)
        return gpw.Grid.of(half).image(rng.random(shape, np.float32))

    def both(moving, name="linear", transform=mapping, theirs=field):
        return (
            lambda: gpw.resample(moving, transform, moving, interpolator=name),
            lambda: sitk.Resample(moving, moving, theirs, INTERPOLATORS[name]),
        )

    yield "resample, linear", *both(image)
    yield "resample, nearest", *both(labels, "nearest")
    yield "resample, label", *both(shrunk(labels, 2), "label")
    yield "resample, bspline", *both(half, "bspline")
    yield "resample, lanczos", *both(shrunk(image, 3), "lanczos")
    yield "resample, NaN around", *both(grid.image(masked.reshape(voxels.shape).astype("f4")))
    yield "resample, 20 channels", *both(many(20))
    yield "resample, tensors (peer: unturned)", *both(gpw.declare(many(6), "tensors"))
    series, (_, frame) = sitk.JoinSeries([half] * 10), both(half)
    yield (
        "resample, 10 time points",
        lambda: gpw.resample(series, mapping, half),
        lambda: [frame() for _ in range(10)],
    )
    yield "resample, ITK's field", *both(image, transform=field)
    spline = sitk.BSplineTransformInitializer(image, [9, 8, 7])
    spline.SetParameters(rng.normal(0, 4, spline.GetNumberOfParameters()))
    yield "resample, ITK's B-spline", *both(half, transform=spline, theirs=spline)
    turn = sitk.Euler3DTransform([150] * 3, 0.1, 0.2, 0.3)
    yield "resample, ITK's affine", *both(image, transform=turn, theirs=turn)
    turned = sitk.CompositeTransform([field, turn])
    yield "resample, an affine, then a field", *both(image, transform=turned, theirs=turned)
    coarse = gpw.displacement_field(mapping, half)
    inverse = sitk.DisplacementFieldTransform(sitk.Image(coarse))
    yield (
        "resample, a field's inverse",
        lambda: gpw.resample(half, inverse, half, inverse=True),
        lambda: sitk.Resample(
            half, half, sitk.DisplacementFieldTransform(sitk.InvertDisplacementField(coarse))
        ),
    )


def maps(image, mapping, folder):
    """Beside SimpleITK's filter or writer for the same image."""
    grid, field = gpw.Grid.of(image), gpw.displacement_field(mapping, image)
    turn = sitk.Euler3DTransform([150] * 3, 0.1, 0.2, 0.3)
    geometry = image.GetSize(), image.GetOrigin(), image.GetSpacing()

    def jacobian():
        return sitk.DisplacementFieldJacobianDeterminant(field)

    def write():
        sitk.WriteImage(sitk.Cast(field, sitk.sitkVectorFloat32), folder / "peer.nii")

    yield (
        "displacement_field",
        lambda: gpw.displacement_field(mapping, grid),
        lambda: sitk.TransformToDisplacementField(turn, sitk.sitkVectorFloat64, *geometry),
    )
    yield "jacobian_image", lambda: gpw.jacobian_image(mapping, grid), jacobian
    yield "find_folding", lambda: gpw.find_folding(mapping, grid), jacobian
    yield "uncertainty_image", lambda: gpw.uncertainty_image(mapping, grid), jacobian
    yield "suggest_landmarks", lambda: gpw.suggest_landmarks(mapping, image, count=3), jacobian
    yield "evaluate", lambda: gpw.evaluate(mapping, fixed=image).jacobian, jacobian
    yield "write_field", lambda: gpw.write_field(mapping, grid, folder / "field.nii"), write
    for inverse in False, True:
        yield (
            "write_transform" + ", inverse" * inverse,
            lambda i=inverse: gpw.write_transform(mapping, grid, folder / "a.h5", inverse=i),
            write,
        )


def at_points(mapping, count):
    """Beside one evaluation of the spline at the same points."""
    points = np.random.default_rng(0).uniform(0, 300, (count, 3))
    spline = RBFInterpolator(mapping.fixed, mapping.moving, kernel="linear", degree=1)
    for name in "__call__", "inverse", "jacobian", "uncertainty":
        method = getattr(mapping, name)
        yield f"mapping.{name}", lambda method=method: method(points), lambda: spline(points)


if __name__ == "__main__":
    for size, (voxels, pairs, count) in SIZES.items():
        image = synthetic.volume(voxels)
        image.SetSpacing(np.divide(300, voxels))
        mapping = gpw.fit(*synthetic.pairs(pairs, 300, seed=7))
        print(f"{size}: {voxels} voxels, {pairs} pairs, {count:,} points")
        with tempfile.TemporaryDirectory() as folder:
            jobs = *warps(image, mapping), *maps(image, mapping, Path(folder))
            for name, *both in *jobs, *at_points(mapping, count):
                if all(word in name for word in sys.argv[1:]):
                    ours, peer = (best_time(work, 2) for work in both)
                    print(f"  {name:36}{ours:7.3f} s, peer {peer:6.3f} s:{ours / peer:7.2f}")
                    if size == "large" and name in TARGETS:
                        report(f"{name} / peer", ours / peer, "<=", TARGETS[name])
