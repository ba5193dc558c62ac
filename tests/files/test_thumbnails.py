"""Recognising that a transform was found between thumbnails of two slides."""

import numpy as np
import tifffile

from itk_transforms.inputs.image import Image
from itk_transforms.inputs.thumbnails import aligns_as_thumbnails
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.affine import Affine
from tests.made_up_slides import halved, stained, write_svs

THUMBNAIL = Grid((64, 64), np.zeros(2), np.ones(2), np.eye(2))
SHIFT = Affine(np.array([[1.0, 0, 4], [0, 1, 0], [0, 0, 1]]))  # 64 pixels of a slide


def slides():
    fixed = stained(False)
    return fixed, np.roll(fixed, 64, axis=1)


def test_a_slides_label_is_not_taken_for_its_coarsest_level(tmp_path):
    paths = [write_svs(tmp_path / f"{n}.svs", pixels) for n, pixels in enumerate(slides())]
    assert aligns_as_thumbnails(SHIFT, list(map(Image.open, paths)), [THUMBNAIL] * 2)


def test_only_the_levels_of_the_chosen_image_are_compared(tmp_path):
    path = tmp_path / "both.ome.btf"
    with tifffile.TiffWriter(path, ome=True) as file:
        for pixels in slides():
            file.write(pixels, subifds=1, tile=(256, 256))
            file.write(halved(pixels, 2), subfiletype=1, tile=(256, 256))
    images = [Image.open(path, series) for series in (0, 2)]
    assert aligns_as_thumbnails(SHIFT, images, [THUMBNAIL] * 2)
