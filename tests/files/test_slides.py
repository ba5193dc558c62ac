"""Slides and volumes that stay on disk, and are matched tile by tile."""

import re
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import itk_transforms as gpw
from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.formats import open_level
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.octaves import octaves
from itk_transforms.images.slides import stage
from itk_transforms.images.slides.cells import Cells, cell_equations
from itk_transforms.images.slides.correction import tile_correction
from itk_transforms.voxels.description import Description, nuclear_channel
from itk_transforms.voxels.grid import Grid
from tests.made_up_slides import (
    SIZE,
    halved,
    lower_limits,
    noise,
    stained,
    tissue,
    true_pairs,
    write_ome,
    write_svs,
)


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    lower_limits(monkeypatch)
    monkeypatch.chdir(tmp_path)


def errors(mapping, zoom=1):
    fixed, moving = true_pairs()
    return np.linalg.norm(mapping(fixed) - ((moving + 0.5) / zoom - 0.5), axis=1) * zoom


def test_a_restained_slide_is_matched_to_a_fraction_of_a_pixel():
    fractions = []
    slides = write_svs("he.svs", stained(False)), write_ome("ihc.ome.tif", stained(True))
    mapping = gpw.register(*slides, progress=fractions.append)
    assert errors(mapping).mean() < 0.15 and errors(mapping).max() < 0.6
    radii = mapping.uncertainty(true_pairs()[0])
    assert np.mean(errors(mapping) < radii) > 0.9 and np.median(radii) < 1
    assert [canvas.grid.size for canvas in mapping.images.values()] == [(SIZE, SIZE)] * 2
    assert "overview with pixels of 1 µm" in mapping.notes[0]
    assert "tissue: pixels of 0.25 µm, 9" in mapping.notes[-1] or "100%" in mapping.notes[-1]
    assert fractions == sorted(fractions) and fractions[-1] == 1


def test_a_slide_of_half_the_magnification_sets_the_finest_level():
    slides = write_svs("he.svs", stained(False)), write_ome("a.ome.tif", halved(stained(True)), 0.5)
    mapping = gpw.register(*slides)
    assert errors(mapping, 2).mean() < 0.3
    assert "tissue: pixels of 0.5 µm" in mapping.notes[-1]


def test_neighbouring_sections_are_left_where_their_cells_differ():
    slides = write_svs("he.svs", stained(False)), write_ome("next.ome.tif", stained(True, 2))
    coarse = gpw.register(*(gpw.read_image(slides[0], 1), halved(stained(True, 2), 2)))
    fixed, moving = true_pairs()
    coarse_errors = np.linalg.norm(coarse(fixed) * 4 + 1.5 - moving, axis=1)
    mapping = gpw.register(*slides)
    assert errors(mapping).mean() < 1.05 * coarse_errors.mean()
    shares = dict(re.findall(r"of (\S+) µm, (\d+)%", mapping.notes[-1]))
    assert int(shares.get("0.25", 0)) < 25  # The outline is the same at any resolution.


def test_glass_is_not_read_at_full_resolution(monkeypatch):
    wide = [np.pad(stained(n), [(0, 0), (0, SIZE), (0, 0)], "reflect") for n in (False, True)]
    for colours in wide:
        colours[:, SIZE:] = np.random.default_rng(colours[0, 0, 0]).normal(240, 2, (SIZE, SIZE, 3))
    starts = []
    monkeypatch.setattr(
        stage, "cell_equations", lambda *a: starts.append(a[3][0][0]) or cell_equations(*a)
    )
    mapping = gpw.register(write_ome("a.ome.tif", wide[0]), write_ome("b.ome.tif", wide[1]))
    assert errors(mapping).mean() < 0.15 and 0 < max(starts) < SIZE


@pytest.mark.parametrize("is_on_disk", [True, False])
def test_fluorescence_is_matched_by_its_nuclei_alone(is_on_disk):
    for name, is_moving in ("a.ome.tif", False), ("b.ome.tif", True):
        _, glands, nuclei, marker = tissue(is_moving)
        markers = [np.roll(each, 9 * is_moving, 0) for each in (glands, marker, glands)]
        pixels = np.stack([*markers, 0.1 * nuclei * (1 + glands)], axis=-1) * 9000 + 100
        write_ome(name, pixels.astype(np.uint16), names=["CD3", "PCNA", "CK", "Hoechst 33342"])
    images = [name if is_on_disk else gpw.read_image(name) for name in ("a.ome.tif", "b.ome.tif")]
    mapping = gpw.register(*images)
    assert errors(mapping).mean() < 0.2
    assert "fixed image in channel Hoechst 33342" in mapping.notes[0]


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["CD8", "dapi"], "dapi"),
        (["DNAJB1", "nucleolin", "DNA_1", "DNA_2"], "DNA_1"),
        (["CD45", "191Ir"], "191Ir"),
        (["CK", "DAPI", "DAPI"], 2),
        (["PCNA", "mRNA"], None),
        (["DAPI"], None),
    ],
)
def test_the_nuclear_channel_is_known_by_its_name(names, chosen):
    assert nuclear_channel(Description(channels=names)) == chosen


def test_a_volume_with_thick_slices_and_no_levels():
    def to_fixed(points):
        return points + [3, -2, 2] + 1.5 * np.sin(np.roll(points, 1, axis=-1) / 25)

    grid = Grid((128, 128, 64), np.zeros(3), np.array([1.0, 1, 2]), np.eye(3))
    texture = noise(0, 1.5, (128,) * 3) + noise(1, 4, (128,) * 3)
    for name, points in ("a.ome.zarr", grid.points()), ("b.ome.zarr", to_fixed(grid.points())):
        voxels = ndimage.map_coordinates(texture, points.T[::-1], np.float32, mode="mirror")
        image = grid.image(voxels.reshape(64, 128, 128))
        gpw.warp_large(image, gpw.Affine(np.eye(4)), grid, name)
    mapping = gpw.register("a.ome.zarr", "b.ome.zarr")
    moving = np.random.default_rng(0).uniform(15, 110, (500, 3))
    assert np.linalg.norm(mapping(to_fixed(moving)) - moving, axis=1).mean() < 0.15
    assert "overview with voxels of 4 mm" in mapping.notes[0]
    assert len(ome_zarr.levels(Path("a.ome.zarr"))) == 1


@pytest.mark.parametrize("gain", [1, -3])
def test_cells_give_a_known_shift_whatever_the_gain(gain):
    texture = noise(0, 2, (256, 256))
    shifted = ndimage.shift(texture, [0.3, -0.2], mode="mirror")
    images = [gpw.read_image(np.float32(each)) for each in (texture, 50 + gain * shifted)]
    box, wanted = (np.zeros(2, int), np.array([256, 256])), np.ones((16, 16), bool)
    found = cell_equations(
        *map(StoredLevel.of, images), gpw.Affine(np.eye(3)), box, np.array([16, 16]), wanted
    )
    correction = tile_correction(Cells(**found), 0 * found["pull"])
    assert np.abs(correction.shifts.T - [0.3, -0.2])[2:-2, 2:-2].max() < 0.05
    assert correction.correlation.min() > 0.9


def test_octaves_are_means_that_lie_where_their_pixels_do():
    pixels = np.indices((701, 530)).sum(axis=0).astype(np.float32)
    tifffile.imwrite("ramp.tif", pixels, tile=(64, 64), compression="zlib")
    *_, coarsest = every = octaves(open_level(Path("ramp.tif")))
    assert [level.grid.size for level in every] == [(530, 701), (265, 350), (132, 175)]
    assert np.allclose(coarsest.voxels([0, 0], (132, 175)).ravel(), coarsest.grid.points().sum(1))


LAYOUTS = {
    "tiles": ((70, 90, 3), {"tile": (32, 16), "photometric": "rgb"}),
    "strips": ((70, 90), {"rowsperstrip": 8}),
    "planes": ((3, 70, 90), {"tile": (16, 32), "photometric": "rgb", "planarconfig": "separate"}),
    "pages": ((2, 5, 70, 90), {"tile": (32, 32), "metadata": {"axes": "CZYX"}}),
    "cubes": ((20, 70, 90), {"tile": (16, 16, 32), "volumetric": True}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_part_of_a_tiff_is_that_of_the_whole(layout, tmp_path):
    shape, options = LAYOUTS[layout]
    pixels = np.random.default_rng(0).integers(255, size=shape, dtype=np.uint8)
    tifffile.imwrite("a.tif", pixels, compression="zlib", **options)

    @settings(max_examples=20, deadline=None, derandomize=True, database=None)
    @given(
        st.tuples(
            *(st.lists(st.integers(0, n), min_size=2, max_size=2, unique=True) for n in shape)
        )
    )
    def check(ends):
        where = tuple(slice(*sorted(each)) for each in ends)
        with open_level(tmp_path / "a.tif").open() as array:
            assert np.array_equal(array[where], pixels[where])

    check()
