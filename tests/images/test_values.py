"""Which values a warped image holds: labels, the fill, rounding, NaN, vectors and tensors."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.linalg import polar
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import itk_transforms as gpw
from itk_transforms.voxels.content import background, default_fill
from itk_transforms.voxels.grid import Grid
from itk_transforms.voxels.labels import choose_interpolator
from itk_transforms.voxels.reorient import polar_rotation

array = sitk.GetArrayFromImage
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
SMOOTH = ["linear", "bspline", "lanczos"]
X, Y, Z = np.indices((32, 32, 32))[::-1]


def image(voxels, dimension=None):
    return sitk.GetImageFromArray(voxels, isVector=voxels.ndim > (dimension or voxels.ndim))


def shift(*by):
    return gpw.fit([[0] * len(by)], [by])


def noise(*shape, blur=2, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return values / values.std()


def regions(style, shape, count, rng):
    """Region numbers from 1 to `count`, in order of position, and 0 between them."""
    voxels = np.indices(shape).reshape(len(shape), -1).T
    seeds = np.sort(rng.choice(len(voxels), count, replace=False))
    distance, nearest = KDTree(voxels[seeds]).query(voxels)
    radius = np.linalg.norm(voxels - voxels[rng.choice(seeds)], axis=1)
    numbers = {
        "parcels": nearest + 1,
        "blobs": (nearest + 1) * (distance <= rng.uniform(1, 5)),
        "hollow blobs": (nearest + 1) * (abs(distance - rng.uniform(1, 4)) < 0.6),
        "single voxels": (nearest + 1) * (distance == 0),
        "shells": (radius / rng.uniform(1, 3)).astype(int) % count + 1,
        "cortex": (nearest + 1) * (abs(radius - 12) < rng.uniform(0.5, 2)),
        "confetti": rng.integers(0, count + 1, len(voxels)),
    }
    return numbers[style].reshape(shape)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.sampled_from(
        ["parcels", "blobs", "hollow blobs", "single voxels", "shells", "cortex", "confetti"]
    ),
    st.sampled_from([(24, 26, 28), (6, 50, 40), (90, 110)]),
    st.sampled_from([2, 5, 33, 100, 400, 1500, 5000]),
    st.sampled_from(INTEGERS),
    st.sampled_from(["counted", "rising", "any"]),
    st.integers(0, 2**31),
)
def test_a_label_map_never_gains_a_value(style, shape, count, dtype, numbering, seed):
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    count = min(count, limits.max)
    names = rng.integers(limits.min, limits.max, count, dtype, endpoint=True)
    names = {"counted": np.arange(count) + 1, "rising": np.sort(names), "any": names}[numbering]
    labels = np.insert(names.astype(dtype), 0, 0)[regions(style, shape, count, rng)]
    moving = image(labels)
    assert choose_interpolator(moving) == "nearest"
    warped = array(gpw.resample(moving, shift(*[2.3, -0.6, 0.4][: len(shape)]), moving))
    assert set(np.unique(warped).tolist()) <= {0, *np.unique(labels).tolist()}


@pytest.mark.filterwarnings("ignore:The slices")
def test_real_scans_are_linear_and_real_labels_are_not(datasets):
    patterns = "images/*/*/*g*", "images/*/*/*.nii.gz", "brain/*.nii.gz", "histology/*.jpg"
    paths = {path for pattern in patterns for path in datasets.glob(pattern)}
    paths |= {datasets / "dicom" / name for name in ("ct_head_ge", "rt_lung")}
    assert len(paths) > 80
    for path in paths:
        scan = gpw.read_image(path)
        bare = image(sitk.GetArrayViewFromImage(scan), scan.GetDimension())
        assert choose_interpolator(bare) == ("nearest" if "labels" in path.name else "linear"), path
        folders = set(path.parts)
        is_ct = folders & {"lung", "neck", "dicom"} or path.match("abdomen_ct_mr/*/fixed.nii.gz")
        fills = [-1000] if is_ct and "labels" not in path.name else [0]
        if folders & {"stains", "histology"}:
            fills = [255]
        elif "harmonic" in folders:  # Its bright-field pictures lie on glass.
            fills += range(240, 256)
        assert default_fill(scan) == default_fill(bare) in fills, path


@pytest.mark.parametrize(
    "voxels",
    [
        np.repeat(np.linspace(0, 1, 9), 4)[X],
        np.pad((128 + 25 * noise(12, 12, 12, blur=1)).astype("u1"), 100),
        (30000 + 6000 * noise(40, 40, 40)).astype("u2"),
        (500 + 100 * noise(80, 80, 1)).round(),
    ],
    ids=["coarse ramp", "small subject", "16 bits", "one sagittal slice"],
)
def test_intensities_are_linear(voxels):
    assert choose_interpolator(image(voxels)) == "linear"


def test_a_declaration_is_believed_and_passed_on():
    scan = image((500 + 100 * noise(20, 20, 20)).astype("i2"))
    warped = gpw.resample(gpw.declare(scan, "labels"), shift(0.3, 0, 0), scan)
    assert np.array_equal(array(warped), array(scan))
    assert choose_interpolator(warped) == "nearest"
    assert choose_interpolator(gpw.declare(image(X.astype("u1")), "intensities")) == "linear"
    for kind, message in ("tensors", "cannot hold"), ("mask", "must be one of"):
        with pytest.raises(ValueError, match=message):
            gpw.declare(scan, kind)


FILLS = {
    "dose": (60 * np.exp(-((X - 16) ** 2 + (Y - 16) ** 2) / 900), 3, 0),
    "dose in one plane": (60 * np.exp(-((X[0] - 16) ** 2) / 9000), 2, 0),
    "z-map": (noise(32, 32, 32), 3, 0),
    "field map": (900 * noise(32, 32, 32), 3, 0),
    "phase": (np.random.default_rng(0).integers(-4096, 4096, X.shape).astype("i2"), 3, 0),
    "labels with no zero": ((1 + Y // 8).astype("u1"), 3, 0),
    "mask": (np.where(abs(X[0] - Y[0]) < 2, 0, 255).astype("u1"), 2, 0),
    "eight channels": ((3000 + 200 * noise(32, 32, 8)).astype("u2"), 2, 0),
    "NaN outside": (np.where(X < 20, noise(32, 32, 32), np.nan), 3, np.nan),
    "CT": (np.where(Y < 20, 40, -1000) + (20 * noise(32, 32, 32)).astype("i2"), 3, -1000),
    "CT without air": (np.where(Y < 20, (60 * noise(32, 32, 32)).astype("i2"), -3024), 3, -1000),
    "masked z-map": (np.where(Y < 20, noise(32, 32, 32), -9999), 3, 0),
    "masked field map": (np.where(Y < 20, 1500 * noise(32, 32, 32), -9999), 3, 0),
    "CT phantom": (np.where(Y < 20, 0, -1000).astype("i2"), 3, -1000),
    "grey slide": ((250 + 40 * noise(90, 90)).clip(0, 255).astype("u1"), 2, 255),
    "colour slide": ((250 + 40 * noise(90, 90, 3)).clip(0, 255).astype("u1"), 2, 255),
}


@pytest.mark.parametrize(("voxels", "dimension", "fill"), FILLS.values(), ids=FILLS)
def test_the_fill_invents_nothing(voxels, dimension, fill):
    moving = image(voxels, dimension)
    warped = array(gpw.resample(moving, shift(*[500] * dimension), moving, check=False))
    np.testing.assert_array_equal(warped, fill)


def test_the_background_is_found_in_crops_too(datasets):
    brain = gpw.read_image(datasets / "brain" / "moving.nii.gz")
    slide = gpw.read_image(datasets / "histology" / "Rat-Kidney_HE.jpg")
    assert background(brain) == 0
    assert background(brain[60:120, 60:150, 60:120]) < 40
    assert background(slide) > 230
    assert background(slide[400:700, 200:500]) > 200
    assert default_fill(slide[400:700, 200:500]) > 230


@pytest.mark.parametrize("interpolator", SMOOTH)
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_rounded(interpolator, dtype):
    counts = np.random.default_rng(0).poisson(5, (30, 30)) - 5 * ("i" in dtype)
    ours, exact = (
        array(gpw.resample(each, shift(0.31, 0.43), each, interpolator=interpolator))
        for each in (image(counts.astype(dtype)), image(counts.astype(float)))
    )
    assert abs(ours - exact.clip(np.iinfo(dtype).min)).max() <= 0.5001


@pytest.mark.parametrize("dtype", INTEGERS)
def test_an_overshoot_does_not_wrap_round(dtype):
    step = image(np.array([0, np.iinfo(dtype).max], dtype)[X[0] // 16])
    warped = array(gpw.resample(step, shift(0.4, 0), step, interpolator="bspline"))
    assert warped[:, 16:-1].min() > 0.8 * np.iinfo(dtype).max


@pytest.mark.parametrize("interpolator", ["auto", "label"])
def test_64_bit_labels_stay_apart(interpolator):
    labels = np.array([2**63 + 7, 2**63 + 21, 2**64 - 1, 1], "u8")[Z // 8]
    warped = gpw.resample(image(labels), shift(0, 0, 8.2), image(labels), interpolator=interpolator)
    assert np.array_equal(array(warped), np.pad(labels[8:], [(0, 8), (0, 0), (0, 0)]))


@pytest.mark.parametrize("interpolator", ["nearest", *SMOOTH])
def test_nan_neither_spreads_nor_vanishes(interpolator):
    voxels = np.where((X[0] - 16) ** 2 + (Y[0] - 16) ** 2 < 80, 5, np.nan).astype("f4")
    warped = gpw.resample(image(voxels), shift(0.3, 0.2), image(voxels), interpolator=interpolator)
    np.testing.assert_allclose(array(warped), voxels, atol=1e-3)


def test_each_block_reads_all_that_it_needs():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 600, (100, 2))
    rough = gpw.fit(points, points + rng.normal(0, 15, points.shape), noise=0, outliers="none")
    moving = image(noise(600, 600))
    field = sitk.DisplacementFieldTransform(gpw.displacement_field(rough, moving))
    expected = array(sitk.Resample(moving, field))
    assert np.allclose(array(gpw.resample(moving, rough, moving)), expected, atol=1e-6)


def test_vectors_turn_by_the_polar_rotation_of_a_bent_warp_on_an_oblique_grid():
    rng = np.random.default_rng(0)
    direction = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    grid = Grid((20, 24, 12), np.zeros(3), np.array([1, 1, 2.0]), direction)
    points = grid.to_physical(rng.uniform(0, 1, (12, 3)) * grid.size)
    mapping = gpw.fit(points, points + 2 * np.sin(np.roll(points, 1, axis=1) / 6), noise=0)
    vector = np.array([1.0, 2, -2]) / 3
    image = gpw.declare(grid.image(np.tile(vector, (*grid.size[::-1], 1))), "vectors")
    warped = array(gpw.resample(image, mapping, image)).reshape(-1, 3)
    rows = np.flatnonzero(warped.any(axis=1))[::20]
    expected = [polar(each)[0].T @ vector for each in mapping.jacobian(grid.points(rows))]
    assert np.abs(expected - vector).max() > 0.1
    np.testing.assert_allclose(warped[rows], expected, atol=0.005)


@pytest.mark.parametrize("inverse", [False, True])
def test_radial_vectors_and_tensors_stay_radial_under_a_rotation(inverse):
    grid = Grid((16,) * 3, np.full(3, -7.5), np.ones(3), np.eye(3))
    points = np.random.default_rng(0).uniform(-8, 8, (10, 3))
    mapping = gpw.fit(points, Rotation.from_rotvec([0.3, -0.5, 1.2]).apply(points))
    radial = grid.points().reshape(16, 16, 16, 3)
    outer = (radial[..., :, None] * radial[..., None, :])[..., *np.triu_indices(3)]
    inside = np.linalg.norm(radial, axis=-1) < 7
    for values, kind, slack in (radial, "vectors", 0.02), (outer, "tensors", 0.4):
        warped = gpw.resample(gpw.declare(grid.image(values), kind), mapping, grid, inverse=inverse)
        assert abs(array(warped) - values)[inside].max() < slack
    channels = gpw.resample(grid.image(np.ones_like(radial)), mapping, grid, inverse=inverse)
    assert np.allclose(array(channels)[inside], 1)


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("strain", [0.05, 3])
def test_the_rotation_is_that_of_scipys_polar_decomposition(dimension, strain):
    rng = np.random.default_rng(0)
    slopes = 40 * (np.eye(dimension) + rng.normal(0, strain, (200, dimension, dimension)))
    slopes[::2, 0] *= -1
    assert np.allclose(polar_rotation(slopes.T).T, [polar(each)[0] for each in slopes], 0, 1e-7)
    collapsed = polar_rotation(np.diag([1.0, 0, 1][:dimension]))
    assert np.allclose(collapsed @ collapsed.T, np.eye(dimension))
