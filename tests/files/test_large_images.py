from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
import zarr
from scipy.ndimage import gaussian_filter

from itk_transforms.files.images import read_image
from itk_transforms.files.large import formats, ome_zarr
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.images import blocks
from itk_transforms.images.resample import resample
from itk_transforms.points.fit import fit
from itk_transforms.points.grid import Canvas
from itk_transforms.voxels.grid import Grid
from itk_transforms.workflows.large.warp import warp_large
from tests.files.scheduler import two_workers
from tests.files.warps import bent, inside


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(ome_zarr, "CHUNK", {2: 64, 3: 16})
    monkeypatch.setattr(blocks, "BLOCK_VOXELS", 2**14)
    monkeypatch.setattr(formats, "_LARGE", 50_000)


def texture(shape, sigma=3):
    noise = gaussian_filter(np.random.default_rng(0).random(shape), sigma)
    return np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(np.uint8)


def slide():
    """Tissue on white, [y, x, RGB]."""
    tissue = texture((260, 350, 3), (3, 3, 0))
    return np.pad(tissue, ((20, 20), (25, 25), (0, 0)), constant_values=250)


def save_zarr(path, array, axes, scale=None, version="0.4", **attributes):
    """An OME-Zarr image, by the specification."""
    group = zarr.create_group(path, zarr_format=2 if version == "0.4" else 3)
    group.create_array("s0", data=array, chunks=tuple(min(n, 40) for n in array.shape))
    kinds = {"t": {"type": "time"}, "c": {"type": "channel"}}
    steps = [{"type": "scale", "scale": scale or [1] * len(axes)}]
    image = {
        "axes": [{"name": a} | kinds.get(a, {"type": "space", "unit": "micrometer"}) for a in axes],
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
    }
    attributes["multiscales"] = [image | {"version": version}]
    group.attrs.update(attributes if version == "0.4" else {"ome": attributes})
    return path


def save_pyramid(path, pixels, **options):
    options = {"tile": (64, 64), "compression": "zlib", "photometric": "rgb"} | options
    with tifffile.TiffWriter(path) as file:
        file.write(pixels, subifds=1, **options)
        file.write(pixels[::4, ::4], subfiletype=1, **options)
    return path


def assert_same(path, expected, exactly=True):
    """If not exactly, then but for values that lie on a whole number and are rounded down."""
    found = read_image(path)
    assert found.GetPixelID() == expected.GetPixelID()
    assert np.allclose(Grid.of(found).corners, Grid.of(expected).corners, atol=1e-4)
    difference = sitk.GetArrayFromImage(found).astype(int) - sitk.GetArrayFromImage(expected)
    assert abs(difference).max() <= (0 if exactly else 1)
    assert np.count_nonzero(difference) < difference.size / 200


@pytest.mark.parametrize(
    ("interpolator", "inverse"),
    [("auto", False), ("auto", True), ("bspline", False), ("lanczos", False)],
)
def test_a_tiled_slide_equals_the_warp_in_memory(tmp_path, interpolator, inverse):
    path = tmp_path / "slide.tif"
    tifffile.imwrite(
        path, slide(), tile=(64, 64), compression="zlib", resolution=(4e4, 4e4), resolutionunit=3
    )
    image = sitk.GetImageFromArray(slide(), isVector=True)
    image.CopyInformation(sitk.ReadImage(path))
    options = {"interpolator": interpolator, "inverse": inverse}
    mapping, seen = bent(Grid.of(image)), []
    warp_large(path, mapping, path, tmp_path / "out.ome.zarr", progress=seen.append, **options)
    expected = resample(image, mapping, image, **options)
    assert_same(tmp_path / "out.ome.zarr", expected, exactly=interpolator == "auto" and not inverse)
    assert (seen, seen[-1]) == (sorted(seen), 1)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_every_channel_and_time_point_of_a_volume(tmp_path, version):
    voxels = texture((2, 2, 30, 40, 50), (0, 0, 3, 3, 3)).astype(
        ">u2" if version == "0.4" else "u2"
    )
    path = save_zarr(tmp_path / "in.zarr", voxels, "tczyx", [5, 1, 2, 1.5, 1], version)
    grid = Grid((50, 40, 30), np.zeros(3), np.array([1, 1.5, 2]), np.eye(3))
    mapping = bent(grid)
    warp_large(path, mapping, path, tmp_path / "out.zarr", fill=7)
    found = zarr.open_group(tmp_path / "out.zarr")
    for frame in np.ndindex(2, 2):
        expected = resample(grid.image(voxels[frame].astype("u2")), mapping, grid, fill=7)
        assert np.array_equal(found["0"][frame], sitk.GetArrayFromImage(expected))
    steps = found.attrs["multiscales"][0]["datasets"][0]["coordinateTransformations"]
    assert steps[0]["scale"] == [5, 1, 2, 1.5, 1]


@pytest.mark.parametrize(("channels", "slices"), [(3, 1), (5, 3)])
def test_an_ome_tiff_holds_the_warp_and_its_means(tmp_path, channels, slices):
    voxels = texture((channels, slices, 150, 201), (0, 1, 3, 3))
    path = save_zarr(tmp_path / "in.zarr", voxels, "czyx")
    image, output = read_image(path), tmp_path / "out.ome.tif"
    mapping = bent(Grid.of(image))
    warp_large(path, mapping, path, output, interpolator="linear", fill=7)
    assert_same(output, resample(image, mapping, image, interpolator="linear", fill=7))
    fine, coarse = (sitk.GetArrayFromImage(read_image(output, series=n)) for n in (0, 1))
    cells = fine[..., :200, :].reshape(slices, 75, 2, 100, 2, channels)
    assert np.array_equal(coarse.ravel(), cells.mean(axis=(2, 4)).round().ravel())
    assert sorted(each.name for each in tmp_path.iterdir()) == ["in.zarr", "out.ome.tif"]


@pytest.mark.parametrize("name", ["out.ome.tif", "out.ome.zarr"])
@pytest.mark.parametrize(("shape", "labels"), [((129, 643), False), ((515, 257), True)])
def test_each_level_is_made_of_the_one_before_whatever_the_blocks(tmp_path, name, shape, labels):
    finer = texture(shape, 1).astype(np.int64 if labels else np.uint16)
    path = save_zarr(tmp_path / "in.zarr", finer, "yx")
    interpolator = "nearest" if labels else "linear"
    warp_large(path, sitk.Transform(2, 0), path, tmp_path / name, interpolator=interpolator)
    every = [level.read_all() for level in formats.levels(tmp_path / name)]
    assert len(every) > 3
    for found in map(sitk.GetArrayFromImage, every):
        (rows, columns), (down, across) = found.shape, np.floor_divide(finer.shape, found.shape)
        cells = finer[: rows * down, : columns * across].reshape(rows, down, columns, across)
        expected = cells[:, 0, :, 0] if labels else cells.mean(axis=(1, 3)).round()
        assert np.array_equal(found, expected)
        finer = found


@pytest.mark.peers
def test_the_reference_implementation_reads_the_pyramid(tmp_path):
    io, reader = pytest.importorskip("ome_zarr.io"), pytest.importorskip("ome_zarr.reader")
    path = save_zarr(tmp_path / "in.zarr", slide().transpose(2, 0, 1)[None, :, None], "tczyx")
    points = inside(Grid.of(read_image(path)))
    warp_large(path, fit(points, points), path, tmp_path / "out.ome.zarr")
    (node,) = reader.Reader(io.parse_url(tmp_path / "out.ome.zarr"))()
    assert [level.shape[1:] for level in node.data] == [(300, 400), (150, 200), (75, 100), (37, 50)]
    assert node.metadata["axes"][1] == {"name": "y", "type": "space", "unit": "micrometer"}
    assert np.allclose(np.moveaxis(node.data[0].compute(), 0, -1), slide(), atol=1)
    means = np.moveaxis(node.data[0].compute(), 0, -1).reshape(75, 4, 100, 4, 3).mean(axis=(1, 3))
    assert np.allclose(np.moveaxis(node.data[2].compute(), 0, -1), means, atol=1)
    assert node.metadata["coordinateTransformations"][2][1]["translation"] == [0, 1.5, 1.5]


def test_a_block_reads_only_what_it_needs(tmp_path, monkeypatch):
    path = save_zarr(tmp_path / "in.zarr", texture((500, 500)), "yx")
    sizes, read = [], StoredLevel.voxels

    def recording(level, start, size, **one):
        sizes.extend([np.prod(size)] * (level.path == path))
        return read(level, start, size, **one)

    monkeypatch.setattr(StoredLevel, "voxels", recording)
    mapping = bent(formats.open_level(path).grid)
    warp_large(path, mapping, path, tmp_path / "out.zarr", interpolator="linear", fill=0)
    assert max(sizes) < 2 * blocks.BLOCK_VOXELS
    assert sum(sizes) < 1.6 * 500**2


def test_a_fine_source_onto_a_coarse_oblique_file_in_pieces(tmp_path):
    path = save_zarr(tmp_path / "in.zarr", texture((60, 70, 80)), "zyx")
    image, turned = read_image(path), np.array([[0.8, -0.6, 0], [0.6, 0.8, 0], [0, 0, -1]])
    atlas = Grid((15, 14, 12), np.array([30.0, -5, 58]), np.full(3, 5.0), turned)
    sitk.WriteImage(atlas.image(np.zeros(atlas.size[::-1])), tmp_path / "atlas.nrrd")
    mapping = bent(Grid.of(image))
    warp_large(path, mapping, tmp_path / "atlas.nrrd", tmp_path / "out.nrrd", fill=0)
    assert_same(tmp_path / "out.nrrd", resample(image, mapping, atlas, fill=0))
    with pytest.warns(UserWarning, match="flipped or turned"):
        warp_large(path, mapping, tmp_path / "atlas.nrrd", tmp_path / "out.zarr", fill=0)
    assert_same(tmp_path / "out.zarr", resample(image, mapping, atlas, fill=0))


def test_a_small_label_map_onto_a_large_reference_gains_no_values(tmp_path):
    labels = np.array([0, 1, 7, 614454277], np.uint32)[texture((75, 100), 6) // 64]
    atlas = Grid((100, 75), np.full(2, 1.5), np.full(2, 4.0), np.eye(2))
    sitk.WriteImage(atlas.image(labels), tmp_path / "atlas.nrrd")
    reference = save_zarr(tmp_path / "in.zarr", slide()[..., 0], "yx")
    warp_large(tmp_path / "atlas.nrrd", bent(atlas), reference, tmp_path / "out.zarr")
    for _, level in zarr.open_group(tmp_path / "out.zarr").arrays():
        assert set(np.unique(level[:])) == set(np.unique(labels))
    assert {path.name for path in tmp_path.iterdir()} == {"atlas.nrrd", "in.zarr", "out.zarr"}


@pytest.mark.parametrize("inverse", [False, True])
def test_a_mapping_from_thumbnails_applies_at_full_resolution(tmp_path, inverse):
    sides = {"fixed": (slide()[:280, :360], 4), "moving": (slide(), 5)}
    for name, (pixels, factor) in sides.items():
        save_pyramid(tmp_path / f"{name}.tif", pixels)
        sitk.WriteImage(
            sitk.GetImageFromArray(pixels[::factor, ::factor], True), tmp_path / f"{name}.png"
        )
    full = [sitk.GetImageFromArray(pixels, True) for pixels, _ in sides.values()]
    points = inside(Grid.of(full[0]))
    matches = points @ [[0.9, 0.1], [-0.1, 1]] + [30, -8]
    small = fit((points + 0.5) / 4 - 0.5, (matches + 0.5) / 5 - 0.5)
    order = 1 if inverse else -1
    source, reference = [tmp_path / f"{name}.tif" for name in sides][::order]
    output, thumbnails = tmp_path / "out.zarr", (tmp_path / "fixed.png", tmp_path / "moving.png")
    with pytest.raises(ValueError, match=r"one corner.*thumbnails"):
        warp_large(source, small, reference, output, inverse=inverse)
    with pytest.raises(ValueError, match="not a whole copy"):
        warp_large(source, small, reference, output, inverse=inverse, thumbnails=thumbnails[::-1])
    warp_large(source, small, reference, output, inverse=inverse, thumbnails=thumbnails, fill=9)
    image, grid = full[::order]
    assert_same(
        output, resample(image, fit(points, matches), grid, inverse=inverse, fill=9), exactly=False
    )


def test_a_level_of_a_pyramid_covers_the_full_image(tmp_path):
    path = save_pyramid(tmp_path / "slide.svs", slide(), compression="jpeg")
    level = read_image(path, series=1)
    assert (level.GetSize(), level.GetSpacing(), level.GetOrigin()) == (
        (100, 75),
        (4, 4),
        (1.5, 1.5),
    )
    assert np.array_equal(sitk.GetArrayFromImage(level), tifffile.imread(path, level=1))
    with pytest.raises(ValueError, match=r"0 \(400 x 300\); 1 \(100 x 75\)"):
        read_image(path, series=2)


def test_a_plain_tiff_stack_is_read_in_parts(tmp_path):
    voxels = texture((30, 40, 50)).astype("u2")
    tifffile.imwrite(tmp_path / "stack.tif", voxels, byteorder=">")
    block = formats.open_level(tmp_path / "stack.tif").read([5, 6, 7], [8, 9, 10])
    assert np.array_equal(sitk.GetArrayFromImage(block), voxels[7:17, 6:15, 5:13])


@pytest.mark.parametrize("layout", [{"tile": (16, 16)}, {"planarconfig": "separate"}])
def test_a_small_tiff_in_tiles_or_planes_keeps_its_depth(tmp_path, layout):
    pixels = texture((40, 50, 3)).astype("u2") * 200 + 1
    stored = pixels if "tile" in layout else pixels.transpose(2, 0, 1)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", **layout)
    assert np.array_equal(sitk.GetArrayFromImage(read_image(tmp_path / "a.tif")), pixels)


def test_damage_is_named_and_leaves_nothing(tmp_path):
    path = save_zarr(tmp_path / "in.zarr", slide()[..., 0], "yx")
    mapping, cut = bent(formats.open_level(path).grid), tmp_path / "cut.tif"
    (path / "s0" / "5.5").write_bytes((path / "s0" / "5.5").read_bytes()[:100])
    tifffile.imwrite(cut, slide(), tile=(64, 64))
    cut.write_bytes(cut.read_bytes()[:-5000])
    for source in (path, cut):
        with pytest.raises(ValueError, match="truncated"):
            warp_large(
                source, mapping, source, tmp_path / "out.zarr", interpolator="linear", fill=0
            )
    with pytest.raises(ValueError, match="not an OME-Zarr"):
        read_image(zarr.create_group(tmp_path / "plain.zarr").store.root)
    with pytest.raises(FileExistsError, match="is an input"):
        warp_large(path, mapping, path, path)
    assert {p.name for p in tmp_path.iterdir()} == {"in.zarr", "cut.tif", "plain.zarr"}


def test_a_scheduler_that_loses_a_worker_gives_the_same_image(tmp_path):
    path = save_pyramid(tmp_path / "slide.tif", slide())
    mapping = bent(formats.open_level(path).grid)
    warp_large(path, mapping, path, tmp_path / "here.zarr")
    with two_workers() as (address, kill_one):
        warp_large(
            path, mapping, path, tmp_path / "there.zarr", scheduler=address, progress=kill_one
        )
    for level in (0, 2):
        here, there = (read_image(tmp_path / name, level) for name in ("here.zarr", "there.zarr"))
        assert sitk.Hash(here) == sitk.Hash(there)


@pytest.mark.parametrize("samples", [3, 4])
def test_a_colour_slide_is_shown_in_its_colours_as_ome_zarr(tmp_path, samples):
    """Whether its one channel has a name, or it has opacity, as slides that libvips wrote do."""
    pixels = np.dstack([slide(), np.full((300, 400), 255, np.uint8)])[..., :samples]
    source, output = tmp_path / "a.ome.tif", tmp_path / "b.ome.zarr"
    tifffile.imwrite(source, pixels, photometric="rgb", metadata={"Channel": {"Name": ["TL"]}})
    warp_large(source, sitk.Transform(2, sitk.sitkIdentity), source, output)
    shown = zarr.open_group(output).attrs["omero"]["channels"]
    assert np.sum([list(bytes.fromhex(c["color"])) for c in shown], axis=0).tolist() == [255] * 3
    assert formats.open_level(output).is_rgb
    assert np.array_equal(sitk.GetArrayFromImage(read_image(output)), slide())


def test_every_image_of_a_bioformats2raw_folder_is_a_series(tmp_path):
    path = tmp_path / "a.zarr"
    zarr.create_group(path, zarr_format=2).attrs["bioformats2raw.layout"] = 3
    for number, name in enumerate(["macro image", "left", "right"]):
        image = save_zarr(path / str(number), np.full((4, 4), number, np.uint8), "yx")
        attributes = zarr.open_group(image).attrs
        attributes["multiscales"] = [attributes["multiscales"][0] | {"name": name}]
    with pytest.raises(ValueError, match="holds several images"):
        read_image(path)
    assert [read_image(path, series)[0, 0] for series in range(3)] == [1, 2, 0]


@pytest.mark.parametrize("name", ["b.ome.zarr", "b.ome.tif"])
def test_a_film_goes_through_the_3d_mapping_that_its_one_slice_gave(tmp_path, name):
    film = texture((2, 150, 170))
    source, shift = save_zarr(tmp_path / "a.zarr", film, "tyx"), (3, 2, 0)
    warp_large(source, sitk.TranslationTransform(3, shift), source, tmp_path / name, fill=0)
    expected = np.pad(film[:, 2:, 3:], [(0, 0), (0, 2), (0, 3)])
    assert np.array_equal(sitk.GetArrayFromImage(read_image(tmp_path / name))[:, 0], expected)


def edit_zarr(path, edit):
    attributes = zarr.open_group(path).attrs
    edit(images := attributes["multiscales"])
    attributes["multiscales"] = images
    return path


def save_in_mixed_units(path, voxels, unit="nanometer"):
    """Voxels of 500 x 500 nm x 2 µm."""

    def edit(images):
        images[0]["axes"][1]["unit"] = images[0]["axes"][2]["unit"] = unit

    return edit_zarr(save_zarr(path, voxels, "zyx", [2, 500, 500]), edit)


def test_axes_in_different_units_have_their_true_proportions(tmp_path):
    grid = Grid.of(read_image(save_in_mixed_units(tmp_path / "a.zarr", texture((4, 8, 8)))))
    assert grid.spacing == pytest.approx([500, 500, 2000])
    assert (grid.pixel_size, grid.units) == (pytest.approx([500, 500, 2]), ("nm", "nm", "µm"))
    with pytest.raises(ValueError, match="furlong, furlong, micrometer: give them one unit"):
        read_image(save_in_mixed_units(tmp_path / "b.zarr", texture((4, 8, 8)), "furlong"))


def test_a_mapping_that_counts_each_axis_in_its_own_unit_still_applies(tmp_path):
    voxels = texture((6, 8, 8), 1)
    path = save_in_mixed_units(tmp_path / "a.zarr", voxels)
    grid = Grid((8, 8, 6), np.zeros(3), np.array([500.0, 500, 2]), np.eye(3))
    canvas = Canvas(grid.calibrated(grid.spacing, ("nm", "nm", "µm")), "mm")
    mapping = fit(grid.corners, np.add(grid.corners, [0, 0, 4]), model="rigid")
    mapping = replace(mapping, images={"fixed": canvas, "moving": canvas})
    warp_large(path, mapping, path, tmp_path / "b.zarr", interpolator="nearest", fill=0)
    assert np.array_equal(zarr.open_group(tmp_path / "b.zarr")["0"][:4], voxels[2:])


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"type": "scale", "path": "sizes"}, "expected a listed scale"),
        ({"type": "affine", "affine": [[0, 1, 0], [1, 0, 0]]}, "expected a listed scale"),
        ({"type": "scale", "scale": [0, 1]}, "on no grid"),
    ],
)
def test_a_placement_that_is_not_read_is_refused(tmp_path, step, message):
    path = save_zarr(tmp_path / "a.zarr", texture((8, 8)), "yx")
    edit_zarr(path, lambda images: images[0].update(coordinateTransformations=[step]))
    with pytest.raises(ValueError, match=message):
        read_image(path)


def test_nothing_in_an_ome_zarr_is_left_behind_in_silence(tmp_path):
    path = save_zarr(tmp_path / "a.zarr", texture((8, 8)), "yx")
    save_zarr(path / "labels" / "cells", texture((8, 8)), "yx")
    with pytest.warns(UserWarning, match="labels inside a.zarr are not warped"):
        warp_large(path, sitk.Transform(2, 0), path, tmp_path / "b.zarr")
    steps = [{"type": "translation", "translation": [3, 4]}]
    edit_zarr(path, lambda images: images.append(images[0] | {"coordinateTransformations": steps}))
    with pytest.raises(ValueError, match="holds several images"):
        read_image(path)
    assert read_image(path, series=1).GetOrigin() == (4, 3)
