"""Warping images larger than memory: peak memory, time per voxel beside the warp in memory, and
a slide to OME-TIFF beside libvips.

The full sizes need 20 GB in the temporary folder, and minutes. `--scale 0.25` shrinks each edge.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter

import remapping
from itk_transforms.files.large import ome_zarr
from itk_transforms.files.large.formats import open_level
from itk_transforms.files.large.level import StoredLevel
from itk_transforms.images import blocks
from itk_transforms.images.interpolation import INTERPOLATORS, Interpolation
from itk_transforms.images.resample import resample
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping
from itk_transforms.voxels.grid import Grid, covering
from measure import best_time, peak_memory, report


def texture(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    noise = gaussian_filter(np.random.default_rng(0).random(shape, np.float32), 1.5, mode="wrap")
    return np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(dtype)


def write_slide(folder: Path, edge: int) -> Path:
    tile = texture((512, 512, 3), np.uint8)
    tiles = (tile for _ in range(math.ceil(edge / 512) ** 2))
    layout = {"shape": (edge, edge, 3), "dtype": np.uint8, "tile": (512, 512)}
    tifffile.imwrite(folder / "slide.btf", tiles, **layout, compression="jpeg", bigtiff=True)
    return folder / "slide.btf"


def write_volume(folder: Path, edge: int) -> Path:
    grid = Grid((edge,) * 3, np.zeros(3), np.ones(3), np.eye(3))
    like = StoredLevel(folder, open, "", (), np.dtype(np.uint16), grid)
    (level,) = ome_zarr.create(folder / "volume.ome.zarr", like, [grid])
    block = texture((256,) * 3, np.uint16)[None, ..., None]
    for start, (x, y, z) in blocks.blocks(level):
        level.write(block[:, :z, :y, :x], start)
    return level.path


def bent(grid: Grid) -> Mapping:
    """100 pairs under a turn of 7 degrees and a wave of 2% of the width."""
    width, axes = grid.size[0], grid.dimension
    centred, turn = np.random.default_rng(0).uniform(-0.5, 0.5, (100, axes)), np.eye(axes)
    turn[:2, :2] = [[0.99, -0.12], [0.12, 0.99]]
    moved = centred @ turn + 0.02 * np.sin(7 * np.roll(centred, 1, axis=1))
    return fit((centred + 0.5) * width, (moved + 0.5) * width)


def memory(name: str, path: Path, mapping: Mapping) -> None:
    saved, output = str(path.with_name("mapping.json")), str(path.with_name("warped.ome.zarr"))
    mapping.save(saved)
    start = time.perf_counter()
    peak = peak_memory(
        "import itk_transforms as gpw\n"
        f"gpw.warp_large({str(path)!r}, gpw.Mapping.load({saved!r}), {str(path)!r}, {output!r})"
    )
    detail = f"{time.perf_counter() - start:.0f} s with storage and the pyramid"
    report(f"{name}: peak memory, MB", peak, "<", 2000, detail)


def libvips(name: str, path: Path, mapping: Mapping) -> None:
    """JPEG tiles to a pyramid of deflated ones, each in a process of its own, start included.

    libvips is given our field at every 64th pixel, and the same tiles, effort and predictor.
    """
    saved, coarse, output = (str(path.with_name(n)) for n in ("m.json", "m.npy", "out.ome.tif"))
    mapping.save(saved)
    np.save(coarse, remapping.coarse_positions(mapping, open_level(path).grid.size[0]))
    ours = f"""
import itk_transforms as gpw
gpw.warp_large({str(path)!r}, gpw.Mapping.load({saved!r}), {str(path)!r}, {output!r})
"""
    theirs = f"""
import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
import numpy, pyvips, remapping
remapping.libvips(pyvips.Image.new_from_file({str(path)!r}), numpy.load({coarse!r})).tiffsave(
    {output!r}, tile=True, tile_width=512, tile_height=512, pyramid=True, subifd=True,
    bigtiff=True, compression="deflate", level=1, predictor="horizontal")
"""
    runs = []
    for code in ours, theirs:
        start = time.perf_counter()
        peak = peak_memory(code)
        runs.append((time.perf_counter() - start, peak, Path(output).stat().st_size / 1e6))
        Path(output).unlink()
    detail = "; libvips ".join("{:.1f} s, {:.0f} MB, a file of {:.0f} MB".format(*r) for r in runs)
    report(f"{name}, to OME-TIFF / libvips", runs[0][0] / runs[1][0], "<", 1, detail)
    report(f"{name}, to OME-TIFF: peak memory, MB", runs[0][1], "<", 2000)


def speed(name: str, path: Path, mapping: Mapping) -> None:
    """All of the blocks' work but reading and writing, on blocks across the image."""
    level, storage = open_level(path), []

    class Unclocked(StoredLevel):
        def voxels(self, *box, **one):
            start = time.perf_counter()
            block = super().voxels(*box, **one)
            storage.append(time.perf_counter() - start)
            return block

    linear = Interpolation(INTERPOLATORS["linear"], fill=0, is_oriented=False)
    warp = blocks.BlockWarp(Unclocked(**vars(level)), level.grid, mapping, linear)
    boxes = list(blocks.blocks(level))
    boxes = [boxes[n] for n in np.random.default_rng(0).permutation(len(boxes))[:16]]
    elapsed = best_time(lambda: [warp(box, 0) for box in boxes], 1) - sum(storage)
    ours = elapsed / sum(size.prod() for _, size in boxes) * 1e9

    size = np.minimum(level.grid.size, 8000 if level.grid.dimension == 2 else 400)
    image = covering(level.grid, tuple(size.tolist())).place(level.read(0 * size, size))
    whole = best_time(lambda: resample(image, mapping, image, interpolator="linear", fill=0))
    whole *= 1e9 / size.prod()
    detail = f"{ours:.1f} ns a voxel, in memory {whole:.1f} ns"
    report(f"{name}: time a voxel / in memory", ours / whole, "<=", 2, detail)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--only", choices=["libvips", "memory", "speed"])
    arguments = parser.parse_args()
    for name, write, edge in (("RGB slide", write_slide, 40_000), ("volume", write_volume, 1500)):
        edge = round(edge * arguments.scale)
        measures = [memory, speed, libvips] if write is write_slide else [memory, speed]
        if not (measures := [m for m in measures if arguments.only in (None, m.__name__)]):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = write(Path(folder), edge)
            mapping = bent(open_level(path).grid)
            for measure in measures:
                measure(f"{name}, {edge:,} an edge", path, mapping)
