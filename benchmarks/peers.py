"""greedy, ANTs, elastix and ConvexAdam, with their defaults and no mask.

Each takes two images and returns its seconds and its fixed-to-moving function. Colours are given
as their mean. The seconds leave out importing the program and converting its input and output.
"""

import contextlib
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import map_coordinates

from itk_transforms.voxels.grid import Grid


def greedy(fixed, moving, metric="NCC"):
    """NCC with a radius of 2, or NMI; 100, 50 and 10 iterations; from the images' centres."""
    import picsl_greedy

    dimension = fixed.GetDimension()
    program = getattr(picsl_greedy, f"Greedy{dimension}D")()
    radius = "x".join("2" * dimension) if metric == "NCC" else ""
    shared = f"-i fixed moving -m {metric} {radius} -n 100x50x10 -V 0"
    images = {"fixed": _grey(fixed), "moving": _grey(moving)}
    start = time.perf_counter()
    program.execute(f"{shared} -a -ia-image-centers -o affine", **images, affine=None)
    program.execute(f"{shared} -it affine -o warp", warp=None)
    seconds = time.perf_counter() - start
    program.execute("-rf fixed -r warp affine -rc whole -V 0", whole=None)
    return seconds, _function(program["whole"])


def ants(fixed, moving):
    """ANTsPy's "SyN"."""
    import ants

    with tempfile.TemporaryDirectory() as folder:
        first, second = map(ants.image_read, _written(folder, fixed, moving))
        start = time.perf_counter()
        found = ants.registration(first, second, "SyN", outprefix=f"{folder}/syn")
        seconds = time.perf_counter() - start
        field = ants.apply_transforms(
            first, second, found["fwdtransforms"], compose=f"{folder}/all"
        )
        return seconds, _function(sitk.ReadImage(field))


def elastix(fixed, moving):
    """Its default parameter maps "affine" and "bspline"."""
    import itk

    with tempfile.TemporaryDirectory() as folder:
        images = [itk.imread(file, itk.F) for file in _written(folder, fixed, moving)]
    stages = itk.ParameterObject.New()
    for stage in "affine", "bspline":
        stages.AddParameterMap(stages.GetDefaultParameterMap(stage))
    method = itk.ElastixRegistrationMethod.New(*images, parameter_object=stages)
    start = time.perf_counter()
    method.Update()
    seconds = time.perf_counter() - start

    def function(points):  # It keeps the method alive, which owns the transform.
        transform = method.GetCombinationTransform()
        return np.array([transform.TransformPoint(point) for point in points.tolist()])

    return seconds, function


def convexadam(fixed, moving):
    """For volumes. It has no affine stage, and gets the moving image centred on the fixed grid."""
    from convexAdam.convex_adam_MIND import convex_adam_pt

    grid = Grid.of(fixed)
    if grid.dimension != 3:
        raise RuntimeError("ConvexAdam takes volumes")
    shift = Grid.of(moving).corners.mean(axis=0) - grid.corners.mean(axis=0)
    centred = replace(grid, origin=grid.origin + shift).sample(_grey(moving))
    start = time.perf_counter()
    with contextlib.redirect_stdout(None):
        voxels = convex_adam_pt(_grey(fixed), centred)
    seconds = time.perf_counter() - start
    return seconds, _function(
        grid.image(voxels[..., ::-1] * grid.spacing @ grid.direction.T + shift)
    )


PEERS = {peer.__name__: peer for peer in (greedy, ants, elastix, convexadam)}


def _grey(image):
    voxels = sitk.GetArrayFromImage(image).reshape(*image.GetSize()[::-1], -1)
    return Grid.of(image).image(voxels[..., :3].mean(axis=-1, dtype=np.float32))


def _written(folder, *images):
    files = [str(Path(folder) / f"{side}.nrrd") for side in ("fixed", "moving")]
    for image, file in zip(images, files, strict=True):
        sitk.WriteImage(_grey(image), file)
    return files


def _function(field):
    grid, vectors = Grid.of(field), np.moveaxis(sitk.GetArrayFromImage(field), -1, 0)

    def function(points):
        index = grid.to_index(points).T[::-1]
        shifts = [map_coordinates(each, index, order=1, mode="nearest") for each in vectors]
        return points + np.transpose(shifts)

    return function
