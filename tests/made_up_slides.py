"""Small slides with a known warp, and limits so low that they are matched tile by tile."""

from functools import cache

import numpy as np
import tifffile
from scipy import ndimage, special

SIZE = 1024
HAEMATOXYLIN, EOSIN, DAB = np.array([[0.65, 0.7, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])


def lower_limits(monkeypatch):
    monkeypatch.setattr("itk_transforms.files.large.octaves.OVERVIEW_VOXELS", 2**16)
    monkeypatch.setattr("itk_transforms.files.large.formats._MATCHED_WHOLE", {2: 2**17, 3: 2**17})
    monkeypatch.setattr("itk_transforms.images.slides.stage._TILE", {2: 512, 3: 64})


@cache
def noise(seed, width, shape=(SIZE, SIZE)):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), width)
    return field / field.std()


def to_fixed(moving):
    """A turn of 20 degrees about the centre, and waves."""
    cos, sin = np.cos(0.35), np.sin(0.35)
    turned = (moving - SIZE / 2) @ np.array([[cos, sin], [-sin, cos]]) + SIZE / 2
    return turned + 3 * np.sin(moving[..., ::-1] / 70)


def true_pairs():
    moving = np.random.default_rng(0).uniform(250, SIZE - 250, (500, 2))
    return to_fixed(moving), moving


@cache
def tissue(is_moving, nuclei=1):
    """How much stroma, gland, nucleus and marker each pixel holds."""
    pixels = np.indices((SIZE, SIZE)).T.astype(float)
    places = to_fixed(pixels) if is_moving else pixels
    within = special.expit(430 - np.linalg.norm(places - SIZE / 2, axis=-1))
    fields = noise(0, 14), noise(nuclei, 2), noise(9, 9)
    sampled = (ndimage.map_coordinates(each, np.moveaxis(places, -1, 0)[::-1]) for each in fields)
    return within, *(within * special.expit(4 * (each - 0.5)) for each in sampled)


def stained(is_moving, nuclei=1):
    """H&E for the fixed slide, and a brown marker with a counterstain for the moving one."""
    stroma, glands, cells, marker = (each[..., None] for each in tissue(is_moving, nuclei))
    density = (0.15 * stroma + 0.4 * glands + 0.6 * cells) * HAEMATOXYLIN
    density += 0.5 * marker * DAB if is_moving else 0.4 * stroma * EOSIN
    grain = np.random.default_rng(int(is_moving)).normal(0, 2, density.shape)
    return (240 * np.exp(-density) + grain).clip(0, 255).astype(np.uint8)


def halved(colours, times=1):
    for _ in range(times):
        rows, columns, channels = colours.shape
        blocks = colours.reshape(rows // 2, 2, columns // 2, 2, channels)
        colours = blocks.mean(axis=(1, 3)).round().astype(colours.dtype)
    return colours


def write_svs(path, colours):
    """As Aperio's scanners do: levels four times apart, a thumbnail, a label and a photograph."""
    text = "Aperio Image Library v12.0.15\r\n"
    tiles = {"tile": (240, 240), "compression": "jpeg", "compressionargs": {"level": 90}}
    with tifffile.TiffWriter(path) as file:
        file.write(colours, description=f"{text}1024x1024|MPP = 0.25", metadata=None, **tiles)
        file.write(halved(colours, 3), description=text, metadata=None)
        file.write(halved(colours, 2), description=text, metadata=None, **tiles)
        for name, kind in ("label", 1), ("macro", 9):
            file.write(colours[:90, :70], description=text + name, subfiletype=kind, metadata=None)
    return path


def write_ome(path, pixels, microns=0.25, names=None):
    """Two levels of colours, or of channels with these names."""
    metadata = {"PhysicalSizeX": microns, "PhysicalSizeY": microns}
    levels, layout = [pixels, halved(pixels)], {"tile": (256, 256), "compression": "zlib"}
    if names:
        levels = [np.moveaxis(level, -1, 0) for level in levels]
        metadata |= {"axes": "CYX", "Channel": {"Name": names}}
        layout["photometric"] = "minisblack"
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(levels[0], subifds=1, metadata=metadata, **layout)
        file.write(levels[1], subfiletype=1, **layout)
    return path
