"""Two synthetic sections of one tissue, with cells and an outline found in the second."""

import csv
import json
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, special

import itk_transforms as gpw
from tools.recipes.common import voxels

SIZE, MICRONS = 1536, 2.0
TUMOUR, RADIUS = np.array([900, 620]), 190  # In the H&E section's pixels.
# Optical densities in red, green and blue.
HAEMATOXYLIN, EOSIN, DAB = np.array([[0.65, 0.7, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])


def to_he(pixels):
    """Where the second section's pixels lie in the first: turned by 35 degrees, and bent."""
    cos, sin = np.cos(np.radians(35)), np.sin(np.radians(35))
    turned = (pixels - SIZE / 2) @ np.array([[cos, sin], [-sin, cos]]) + SIZE / 2
    return turned + 18 * np.sin(pixels[..., ::-1] / 170)


def noise(seed, width):
    """A smooth random field of unit variance."""
    white = np.random.default_rng(seed).normal(size=(SIZE // 4, SIZE // 4))
    field = ndimage.zoom(ndimage.gaussian_filter(white, width / 4), 4, order=1)
    return field / field.std()


def section(pixels, seed):
    """The tissue, its glands and the tumour at these pixels, and nuclei of this section's own."""
    lobes, glands = (
        ndimage.map_coordinates(noise(*field), pixels.T[::-1].swapaxes(1, 2), order=1)
        for field in ((0, 90), (1, 16))
    )
    radius = np.linalg.norm((pixels - SIZE / 2) / [620, 480], axis=-1)
    tissue = special.expit(60 * (1 + 0.1 * lobes - radius)) * special.expit(8 * (1.1 - glands))
    lining = special.expit(8 * (glands - 0.5))
    tumour = np.linalg.norm(pixels - TUMOUR, axis=-1) < RADIUS
    centres = np.random.default_rng(seed).random(tissue.shape) < 0.012 * tissue * (0.2 + lining)
    nuclei = np.minimum(25 * ndimage.gaussian_filter(centres.astype(float), 1.6), 1.5)
    return tissue, tissue * lining, tumour, centres, nuclei


def write_slide(path, *stains):
    density = sum(amount[..., None] * colour for amount, colour in stains)
    picture = sitk.GetImageFromArray((245 * np.exp(-density)).astype(np.uint8), isVector=True)
    gpw.write_image(gpw.calibrate(picture, MICRONS), path)


def inputs():
    pixels = np.indices((SIZE, SIZE)).T.astype(float)  # [y, x] holds (x, y).
    tissue, lining, _, _, nuclei = section(pixels, 2)
    write_slide("he.ome.tif", (0.6 * tissue, EOSIN), (nuclei + 0.5 * lining, HAEMATOXYLIN))
    tissue, lining, tumour, centres, nuclei = section(to_he(pixels), 3)
    counterstain = 0.15 * tissue + 0.2 * lining + 0.6 * nuclei
    write_slide("ihc.ome.tif", (counterstain, HAEMATOXYLIN), (tumour * (lining + nuclei), DAB))

    Path("block").mkdir()
    small = voxels("he.ome.tif")[::8, ::8]
    for number in range(1, 4):
        turned = sitk.GetImageFromArray(np.rot90(small, number), isVector=True)
        gpw.write_image(gpw.calibrate(turned, 8 * MICRONS), f"block/section_{number}.ome.tif")

    with Path("cells.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["Classification", "Centroid X µm", "Centroid Y µm"])
        for y, x in np.argwhere(centres):
            kind = "Positive" if tumour[y, x] else "Negative"
            table.writerow([kind, (x + 0.5) * MICRONS, (y + 0.5) * MICRONS])

    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ring = np.argwhere(tumour).mean(axis=0)[::-1] + RADIUS * np.c_[np.cos(angles), np.sin(angles)]
    polygon = {"type": "Polygon", "coordinates": [np.r_[ring, ring[:1]].round(1).tolist()]}
    feature = {"type": "Feature", "geometry": polygon, "properties": {"name": "Tumour"}}
    Path("tumour.geojson").write_text(json.dumps(feature), "utf-8")


def draw(axes):
    pictures = {
        "IHC": "ihc.ome.tif",
        "IHC on the H&E's pixels": "result/warped.ome.tif",
        "H&E, with the IHC's positive cells": "he.ome.tif",
    }
    for axis, (title, path) in zip(axes, pictures.items(), strict=True):
        axis.imshow(voxels(path))
        axis.set_title(title)
    rows = csv.reader(Path("on_he/cells.csv").read_text("utf-8").splitlines())
    cells = np.array([row[1:] for row in rows if row[0] == "Positive"], float) / MICRONS
    axes[2].plot(*cells.T, ".", color="yellow", markersize=1.5)
    outline = json.loads(Path("on_he/tumour.geojson").read_text("utf-8"))["geometry"]
    axes[2].plot(*np.transpose(outline["coordinates"][0]), color="black", linewidth=1)
