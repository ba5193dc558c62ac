"""Synthetic slides and volumes of any size, written tile by tile, with their true warps.

The tissue has lobes, glands and nuclei. OpenCV samples it, so gpwarp has no part in the truth.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numba
import numpy as np
import SimpleITK as sitk
import tifffile
import zarr
from scipy import ndimage, special

MICRONS, TILE, BLOCK = 0.25, 512, 2048
# Optical densities in red, green and blue.
HAEMATOXYLIN, EOSIN, DAB = [0.65, 0.7, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]
STAINS = {  # For each dye, its amount in the stroma, the glands' lining, the nuclei and a marker.
    "he": ([EOSIN, HAEMATOXYLIN], [[0.6, 0.1, -0.2, 0], [0.05, 0.3, 1.1, 0]]),
    "ihc": ([HAEMATOXYLIN, DAB], [[0.12, 0.15, 0.6, 0], [0, 0, 0, 0.9]]),
}
MAP_STEP = 16  # Pixels between the samples of the lobes and glands.


@dataclass(frozen=True)
class Warp:
    """From moving to fixed pixels: a turn about the centre, and waves of every length down to
    `shortest`. Each wave's amplitude is `strain` times its length.
    """

    size: int
    dimension: int = 2
    degrees: float = 12
    shortest: float = 500
    strain: float = 0.002

    @property
    def waves(self):
        rng = np.random.default_rng(1)
        lengths = np.geomspace(self.shortest, self.size, 24)[:, None]
        along, moved = rng.normal(size=(2, len(lengths), self.dimension))
        along, moved = (v / np.linalg.norm(v, axis=1, keepdims=True) for v in (along, moved))
        return 2 * np.pi * along / lengths, rng.uniform(0, 7, 24), self.strain * lengths * moved

    @property
    def turn(self):
        turn, angle = np.eye(self.dimension), np.radians(self.degrees)
        turn[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        return turn

    def __call__(self, points):
        frequencies, phases, amplitudes = self.waves
        turned = (points - self.size / 2) @ self.turn.T + self.size / 2
        return turned + np.sin(points @ frequencies.T + phases) @ amplitudes

    def on(self, x, y, *z):
        """The same at every pixel of a rectangle, [axis, y, x]."""
        frequencies, phases, amplitudes = self.waves
        across = np.exp(1j * np.outer(frequencies[:, 0], x))
        down = np.exp(1j * (np.outer(y, frequencies[:, 1]) + phases + frequencies[:, 2:] @ z))
        offsets = (self.turn[:, 2:] @ np.subtract(z, self.size / 2)) + self.size / 2
        ones, x, y = np.ones_like, x - self.size / 2, y - self.size / 2
        planes = []
        for amplitude, (a, b, *_), offset in zip(amplitudes.T, self.turn, offsets, strict=True):
            left = np.c_[down.real * amplitude, down.imag * amplitude, a * ones(y), b * y + offset]
            planes.append(left @ np.r_[across.imag, across.real, [x], [ones(x)]])
        return planes


def noise(seed, shape, width):
    """A smooth, periodic random field of unit variance."""
    white = np.fft.rfftn(np.random.default_rng(seed).normal(size=shape).astype(np.float32))
    smooth = ndimage.fourier_gaussian(white, width, n=shape[-1])
    field = np.fft.irfftn(smooth, shape, range(len(shape)))
    return (field / field.std()).astype(np.float32)


@cache
def anatomy(size):
    """Maps of the tissue, the lining of its glands, and a marker, [y, x, 3]."""
    shape = (size // MAP_STEP + 1,) * 2
    radius = np.linalg.norm(np.indices(shape).T / shape[0] * 2 - 1, axis=-1)
    within = special.expit((0.9 + 0.03 * noise(0, shape, shape[0] / 25) - radius) * shape[0])
    glands = 0.8 * noise(1, shape, 8) + 0.6 * noise(2, shape, 40)
    tissue = within * special.expit(8 * (1.3 - glands))
    marker = special.expit(3 * (noise(3, shape, 3) + noise(4, shape, 60) - 1))
    maps = tissue, tissue * special.expit(5 * (glands - 0.5)), tissue * marker
    return np.stack(maps, axis=-1).astype(np.float32)


@cache
def nuclei(seed):
    """Nuclei about 25 pixels wide, with some grain. They repeat, far beyond any search."""
    shape = 3000, 3125
    blobs = special.expit(8 * (noise(seed, shape, 9) - 1.1))
    return (blobs * (1 + 0.15 * noise(seed + 1, shape, 2))).astype(np.float32)


def amounts(size, x, y, seed):
    """Stroma, lining, nuclei and marker at these fixed pixels."""
    coarse = (np.float32(each / MAP_STEP) for each in (x, y))
    tissue, lining, marker = cv2.split(cv2.remap(anatomy(size), *coarse, cv2.INTER_LINEAR))
    cells = nuclei(seed)
    x, y = (
        np.float32(v - v.min() // n * n) for v, n in zip((x, y), cells.shape[::-1], strict=True)
    )
    cells = cv2.remap(cells, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return cv2.merge([tissue, lining, cells * (0.6 * tissue + 0.4 * lining), marker])


@cache
def sensor_noise(seed):
    return np.random.default_rng(seed).normal(0, 3, (2 * BLOCK, BLOCK, 3)).astype(np.float32)


def picture(stain, size, x, y, seed):
    """A stain's colours; or for a cycle of fluorescence, two markers of its own and the nuclei."""
    found = amounts(size, x, y, seed)
    if stain in STAINS:
        dyes, shares = map(np.array, STAINS[stain])
        light = 245 * cv2.exp(cv2.transform(found, -dyes.T @ shares))
    else:  # Its markers lie beside the structures of the tissue, as membranes do beside nuclei.
        beside = amounts(size, x + 12 * (-1) ** int(stain[-1]), y, seed)
        light = 10 + cv2.merge([200 * beside[..., 2], 200 * beside[..., 1], 80 * found[..., 2]])
    first = int(x[0, 0] + 7 * y[0, 0]) % BLOCK
    grain = sensor_noise(len(stain))[first : first + x.shape[0], : x.shape[1]]
    return (light + grain).clip(0, 255).astype(np.uint8)


def write_slide(path, stain, size, warp=None, seed=10, step=4):
    """A pyramid of JPEG tiles, whose levels are `step` times apart. `seed` picks the nuclei."""
    pixels = np.lib.format.open_memmap(f"{path}.npy", "w+", np.uint8, (size, size, 3))

    def fill(corner):
        y, x = (np.arange(first, min(first + BLOCK, size), dtype=float) for first in corner)
        places = warp.on(x, y) if warp else np.meshgrid(x, y)
        pixels[corner[0] :, corner[1] :][:BLOCK, :BLOCK] = picture(stain, size, *places, seed)

    anatomy(size), nuclei(seed)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(fill, product(range(0, size, BLOCK), repeat=2)))
    levels = [pixels]
    while (width := len(levels[-1]) // step) > 1000:
        rows = range(0, width * step, BLOCK)
        strips = (levels[-1][: width * step, : width * step][row : row + BLOCK] for row in rows)
        area = {"fx": 1 / step, "fy": 1 / step, "interpolation": cv2.INTER_AREA}
        levels.append(np.concatenate([cv2.resize(strip, None, **area) for strip in strips]))
    metadata = {"PhysicalSizeX": MICRONS, "PhysicalSizeY": MICRONS}
    layout = {"tile": (TILE, TILE), "compression": "jpeg", "photometric": "rgb"}
    if stain not in STAINS:
        metadata |= {"axes": "CYX", "Channel": {"Name": ["CD3", "PanCK", "DAPI"]}}
        layout |= {"compression": "zlib", "photometric": "minisblack"}
        levels = [np.moveaxis(level, -1, 0) for level in levels]
    with tifffile.TiffWriter(path, bigtiff=True, ome=True) as file:
        file.write(levels[0], subifds=len(levels) - 1, metadata=metadata, **layout)
        for level in levels[1:]:
            file.write(level, subfiletype=1, **layout)
    Path(f"{path}.npy").unlink()
    return path


def tissue_pairs(size, warp, count=20_000):
    """Fixed pixels all over the tissue, and their moving ones."""
    moving = np.random.default_rng(2).uniform(0, size - 1, (count, 2))
    fixed = warp(moving)
    tissue = ndimage.map_coordinates(anatomy(size)[..., 0], fixed.T[::-1] / MAP_STEP, order=1)
    return fixed[tissue > 0.5], moving[tissue > 0.5]


def laid_out(pictures, poses, shape):
    """Colour pictures on one glass. A pose is where the centre goes, and a turn in degrees.

    It also returns the matrices from each picture's pixels to the slide's.
    """
    slide, matrices = np.full((*shape, 3), 255, np.uint8), []
    for colours, (x, y, degrees) in zip(pictures, poses, strict=True):
        centre = (np.array(colours.shape[1::-1]) - 1) / 2
        matrices.append(matrix := cv2.getRotationMatrix2D(centre, degrees, 1))
        matrix[:, 2] += (x, y) - centre
        white = {"flags": cv2.INTER_CUBIC, "borderValue": (255, 255, 255)}
        slide = np.minimum(slide, cv2.warpAffine(colours, matrix, shape[::-1], **white))
    return slide, matrices


def on_white(image, width):
    """A real section of this width, on glass that is pure white; and by how much it was scaled."""
    colours = sitk.GetArrayFromImage(image)[..., :3]
    zoom = width / colours.shape[1]
    colours = cv2.resize(colours, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    glass = np.quantile(colours, 0.95, axis=(0, 1))
    stained = ndimage.gaussian_filter((colours / glass).min(axis=-1), width / 100) < 0.97
    labels = ndimage.label(ndimage.binary_fill_holes(stained))[0]
    section = labels == np.bincount(labels[labels > 0]).argmax()
    return np.uint8(np.where(section[..., None], (colours / glass * 255).clip(0, 255), 255)), zoom


@numba.njit(nogil=True)
def sampled(periodic, places):
    """A volume that repeats, interpolated linearly at places [axis, y, x], with x first."""
    out, (depth, height, width) = np.zeros(places.shape[1:], np.float32), periodic.shape
    for row, column in np.ndindex(out.shape):
        x, y, z = places[:, row, column]
        i, j, k = int(np.floor(x)), int(np.floor(y)), int(np.floor(z))
        for c in (k % depth, 1 + k - z), ((k + 1) % depth, z - k):
            for b in (j % height, 1 + j - y), ((j + 1) % height, y - j):
                for a in (i % width, 1 + i - x), ((i + 1) % width, x - i):
                    out[row, column] += periodic[c[0], b[0], a[0]] * a[1] * b[1] * c[1]
    return out


def write_volume(path, size, warp=None):
    """An OME-Zarr of nuclei that are denser in some places, with levels two times apart."""
    blobs = special.expit(6 * (noise(5, (250, 243, 256), 2.5) - 0.8))
    density = special.expit(2 * noise(6, (size // 16 + 1,) * 3, 2))
    group, sizes = zarr.open_group(path, mode="w", zarr_format=2), [size]
    while sizes[-1] > 200:
        sizes.append(sizes[-1] // 2)
    chunked = {"chunks": (128,) * 3, "dtype": "u1"}
    levels = [group.create_array(str(k), shape=(n,) * 3, **chunked) for k, n in enumerate(sizes)]
    across = np.arange(size, dtype=float)

    def plane(z):
        x, y = np.meshgrid(across, across)
        places = np.array(warp.on(across, across, z) if warp else [x, y, 0 * x + z])
        light = sampled(blobs, places) * sampled(density, places / 16)
        grain = np.random.default_rng([z, bool(warp)]).standard_normal(x.shape, np.float32)
        return (20 + 200 * light + 4 * grain).clip(0, 255).astype(np.uint8)

    with ThreadPoolExecutor(2) as pool:
        for first in range(0, size, 128):
            slab = np.array(list(pool.map(plane, range(first, min(first + 128, size)))))
            for level in levels:
                level[first : first + len(slab)] = slab
                z, y, x = np.array(slab.shape) // 2
                cubes = slab[: 2 * z, : 2 * y, : 2 * x].reshape(z, 2, y, 2, x, 2)
                slab, first = np.uint8(cubes.mean(axis=(1, 3, 5), dtype="f4") + 0.5), first // 2
    datasets = [
        {
            "path": str(k),
            "coordinateTransformations": [
                {"type": "scale", "scale": [2**k] * 3},
                {"type": "translation", "translation": [(2**k - 1) / 2] * 3},
            ],
        }
        for k in range(len(levels))
    ]
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]
    return path
