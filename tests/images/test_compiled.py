"""The compiled loops, held to their twins in SimpleITK, scipy and numpy."""

import os
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import assume, given
from hypothesis import strategies as st

import itk_transforms as gpw
from itk_transforms.images import field, sampler
from itk_transforms.points import compiled
from itk_transforms.points.transforms import samples
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.arrays import image_of
from itk_transforms.voxels.grid import Grid
from tests import made_up

array = sitk.GetArrayFromImage
seeds = st.integers(0, 2**32 - 1)


def both(work):
    """What `work` gives with the compiled loops, and without."""
    with mock.patch.object(compiled, "LARGE", 0):
        assert compiled.repays(0)
        first = work()
    with mock.patch.object(compiled, "LARGE", np.inf):
        return first, work()


def any_grid(rng, dimension):
    """Oblique or mirrored, about 10 across, and at times one voxel thick."""
    size = rng.choice([1, 2, 3, 9, 14, 23], dimension)
    direction = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    spacing = rng.uniform(7, 13, dimension) / size
    return Grid(tuple(size.tolist()), -direction @ (spacing * (size - 1) / 2), spacing, direction)


def any_spline(rng, dimension, degree=3, bounded=False, height=0.4):
    nodes = Grid(
        (7,) * dimension, np.full(dimension, -9.0), np.full(dimension, 3.0), np.eye(dimension)
    )
    matrix = np.eye(dimension + 1)
    matrix[:-1] += rng.normal(0, 0.05, matrix[:-1].shape)
    return Spline(matrix, nodes, rng.normal(0, height, (*nodes.size, dimension)), degree, bounded)


def any_values(rng, kind, shape):
    """From the type's whole range."""
    if kind[0] == "f":
        return rng.normal(0, 100, shape).astype(kind)
    return rng.integers(np.iinfo(kind).min, np.iinfo(kind).max, shape, kind, endpoint=True)


@pytest.mark.parametrize(
    ("interpolator", "kind", "dimension", "channels"),
    [("linear", kind, 3, 1) for kind in ("i1", "u2", "i2", "u4", "i4", "i8", "f4", "f8")]
    + [("linear", "u1", 2, channels) for channels in (1, 3, 4, 6)]
    + [("linear", "f4", 2, 2), ("nearest", "u1", 2, 3)]
    + [("nearest", kind, 3, 1) for kind in ("i2", "f4", "u8", "i8")]
    + [(name, "f8", 3, 1) for name in ("bspline", "lanczos")]
    + [(name, "u1", 2, 3) for name in ("bspline", "lanczos")],
)
@given(seed=seeds, frames=st.integers(1, 2), holes=st.sampled_from([None, np.nan, np.inf]))
def test_values_edges_and_fill_are_simpleitks(
    interpolator, kind, dimension, channels, seed, frames, holes
):
    rng = np.random.default_rng(seed)
    source, target = any_grid(rng, dimension), any_grid(rng, dimension)
    # Along an axis of two voxels, ITK's B-spline mirrors its last tap to outside the image.
    assume(interpolator != "bspline" or 2 not in source.size)
    shape = (frames if dimension == 3 else 1, *source.raised().size[::-1], channels)
    voxels, fill = any_values(rng, kind, shape), int(rng.integers(100))
    if kind[0] == "f" and holes:
        voxels[rng.random(shape) < 0.02], fill = holes, rng.choice([fill, np.nan])
    image, transform = image_of(voxels, source), any_spline(rng, dimension)
    with mock.patch.object(field, "_BLOCK", {2: (10, 8), 3: (10, 8, 12)}):
        ours, theirs = both(
            lambda: array(
                gpw.resample(image, transform, target, interpolator=interpolator, fill=fill)
            )
        )
    if interpolator in ("bspline", "lanczos"):  # An integer may be rounded the other way.
        np.testing.assert_allclose(ours.astype(float), theirs, 0, 1 if kind == "u1" else 1e-4)
    elif interpolator == "linear" and kind in ("f4", "f8", "i8"):
        scale = np.abs(voxels[np.isfinite(voxels)].astype(float)).max(initial=0)
        np.testing.assert_allclose(ours, theirs, 0, scale * (3e-7 if kind == "f4" else 1e-12))
    else:
        np.testing.assert_array_equal(ours, theirs)


@given(seeds, st.sampled_from([2, 3]))
def test_labels_are_chosen_as_simpleitk_chooses_them(seed, dimension):
    rng = np.random.default_rng(seed)
    source, target = any_grid(rng, dimension), any_grid(rng, dimension)
    labels = source.image(rng.integers(-2, 3, source.size[::-1], np.int16))
    transform = any_spline(rng, dimension)
    ours, theirs = both(
        lambda: array(gpw.resample(labels, transform, target, interpolator="label", fill=7))
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("interpolator", ["nearest", "linear"])
def test_halves_are_settled_alike_and_without_simpleitk(interpolator):
    voxels = any_values(np.random.default_rng(0), "u1", (40, 50, 3))
    grid = Grid((50, 40), np.array([0.1, 7.7]), np.array([0.3, 0.7]), made_up.turn(2))
    image, between = grid.image(voxels), grid.block([0.5, 0], [49, 40])
    left, right = voxels[:, :-1], voxels[:, 1:]
    expected = right if interpolator == "nearest" else np.rint(left / 2 + right / 2)
    read = sampler._ItkSampler.read
    with mock.patch.object(sampler._ItkSampler, "read", autospec=True, side_effect=read) as slow:
        for warped in both(
            lambda: gpw.resample(image, Affine(np.eye(3)), between, interpolator=interpolator)
        ):
            np.testing.assert_array_equal(array(warped), expected)
    assert slow.call_count == 1


@given(seeds, st.sampled_from([2, 3]), st.sampled_from([1, 3]), st.booleans())
def test_a_spline_maps_and_inverts_alike(seed, dimension, degree, bounded):
    rng = np.random.default_rng(seed)
    spline = any_spline(rng, dimension, degree, bounded, height=0.25)
    points = rng.uniform(-20, 20, (300, dimension))
    ours, theirs = both(lambda: spline(points))
    np.testing.assert_allclose(ours, theirs, 0, 1e-12)
    for found, reached in both(lambda: spline.solve(theirs)):
        assert reached.mean() > 0.95  # A bounded spline jumps at its edge.
        np.testing.assert_allclose(spline(found)[reached], theirs[reached], 0, 1e-5)


@given(seeds, st.sampled_from([2, 3]), st.sampled_from(["f4", "f8"]))
def test_newtons_steps_alone_invert_a_spline_on_an_oblique_grid(seed, dimension, kind):
    rng = np.random.default_rng(seed)
    spline, turned = any_spline(rng, dimension, height=0.25), any_grid(rng, dimension).direction
    grid = replace(spline.grid, direction=turned, spacing=rng.uniform(2, 4, dimension))
    spline = replace(spline, grid=grid, coefficients=spline.coefficients.astype(kind))
    points = grid.to_physical(rng.uniform(-2, 8, (300, dimension)))
    targets = both(lambda: spline(points))[1]
    with mock.patch.object(compiled, "LARGE", 0), mock.patch.object(Spline, "_nearer_starts", None):
        np.testing.assert_allclose(spline.inverse(targets), points, 0, 1e-5)


@pytest.mark.parametrize("dimension", [2, 3])
def test_fields_that_are_refined_block_by_block_follow_the_transform(dimension, monkeypatch):
    monkeypatch.setattr(samples, "_MOST_AT_ONCE", 0)
    monkeypatch.setattr(field, "_BLOCK", {2: (130, 90), 3: (30, 25, 20)})
    grid, mapping = made_up.grid(dimension, "oblique"), gpw.fit(*made_up.pairs(40, dimension))
    bump = any_spline(np.random.default_rng(0), dimension)
    inner = np.pad(bump.coefficients[(slice(2, 5),) * dimension], [(2, 2)] * dimension + [(0, 0)])
    bump = replace(bump, grid=replace(bump.grid, origin=bump.grid.origin + 50), coefficients=inner)
    rows = np.random.default_rng(0).choice(np.prod(grid.size), 5000)
    points = grid.points(rows)
    for transform in mapping, mapping.inverted(), bump @ mapping, (mapping @ bump).inverted():
        exact, volumes = transform(points) - points, np.linalg.det(transform.jacobian(points))
        for vectors in both(lambda t=transform: array(gpw.displacement_field(t, grid))):
            misses = np.linalg.norm(vectors.reshape(-1, dimension)[rows] - exact, axis=1)
            assert misses.max() < 0.05 * grid.spacing.min()
        for image in both(lambda t=transform: array(gpw.jacobian_image(t, grid))):
            assert np.quantile(np.abs(image.ravel()[rows] - volumes), 0.99) < 0.02


def run(code, folder, **environment):
    subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=os.environ | environment, check=True
    )


def test_the_demo_does_not_start_the_compiler(tmp_path):
    run(
        "import atexit, os, sys; from itk_transforms.cli.main import main\n"
        "atexit.register(lambda: 'numba' in sys.modules and os._exit(1))\n"
        "sys.argv = ['gpwarp', 'demo', '-o', 'demo']; main()",
        tmp_path,
    )


LARGE_JOB = """
import SimpleITK as sitk, itk_transforms as gpw
image = sitk.Image(4096, 2048, sitk.sitkUInt8) + 5
warped = gpw.resample(image, sitk.TranslationTransform(2, [9, 0]), image, fill=1)
assert (warped[0, 0], warped[4095, 0]) == (5, 1)
"""


def test_a_large_job_runs_where_nothing_can_be_cached(tmp_path):
    """Tests may run as root, who can write anywhere, so numba is left one place that is none."""
    (tmp_path / "file").touch()
    run(
        LARGE_JOB + "from itk_transforms.points.compiled.voxels import nearest\n"
        "assert nearest.signatures and nearest.stats.cache_path is None",
        tmp_path,
        NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator",
        NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache"),
    )


def test_a_large_job_runs_without_numba(tmp_path):
    run("import sys; sys.modules['numba'] = None" + LARGE_JOB, tmp_path)
