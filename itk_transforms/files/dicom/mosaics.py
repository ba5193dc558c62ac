"""Mosaics: the slices of one volume as tiles of one picture, as Siemens and UIH store EPI."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydicom import Dataset

from itk_transforms.points.arrays import Floats

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame


def is_mosaic(header: Dataset) -> bool:
    return not {"MOSAIC", "VFRAME"}.isdisjoint(header.get("ImageType") or ())


def tiles(whole: Frame) -> list[Frame]:
    """The mosaic's slices, each at its own position. They fill it row by row."""
    try:
        layout = _siemens_layout if "MOSAIC" in whole.header.ImageType else _uih_layout
        size, positions = layout(whole)
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"{whole.path} is a mosaic without the private attributes that place its slices, as "
            "some anonymisers leave it: export it again with them"
        ) from None
    width, height = size
    corners = [divmod(number, whole.size[0] // width) for number in range(len(positions))]
    windows = [
        np.s_[y * height : (y + 1) * height, x * width : (x + 1) * width] for y, x in corners
    ]
    return [
        replace(whole, size=size, position=position, tile=window)
        for position, window in zip(positions, windows, strict=True)
    ]


def _siemens_layout(whole: Frame) -> tuple[tuple[int, int], Floats]:
    """The size and positions of the tiles, which form a square, from Siemens' CSA header.

    The stated position is that of the whole mosaic, centred on the first slice.
    """
    with warnings.catch_warnings(action="ignore"):  # nibabel warns of its other DICOM modules.
        from nibabel.nicom import csareader

    try:
        csa = csareader.get_csa_header(whole.header)
    except (AssertionError, csareader.CSAError) as error:
        raise ValueError(error) from None
    count = csareader.get_n_mosaic(csa)
    if not 0 < count <= math.prod(whole.size):
        raise ValueError("its tiles cannot be counted")
    side = math.ceil(math.sqrt(count))
    size = whole.size[0] // side, whole.size[1] // side
    margin = np.subtract(whole.size, size) / 2
    first = whole.grid.to_physical([*margin, 0])
    normal = whole.normal * np.sign(whole.normal @ csareader.get_slice_normal(csa))
    step = float(whole.header.get("SpacingBetweenSlices") or whole.thickness)
    return size, first + np.outer(np.arange(count) * step, normal)


def _uih_layout(whole: Frame) -> tuple[tuple[int, int], Floats]:
    """The size and positions of the tiles, which fill as many rows as they need.

    A private sequence lists the positions.
    """
    slices = whole.header.get_private_item(0x0065, 0x51, "Image Private Header").value
    columns = math.ceil(math.sqrt(len(slices)))
    size = whole.size[0] // columns, whole.size[1] // math.ceil(len(slices) / columns)
    return size, np.array([each["ImagePositionPatient"].value for each in slices], float)
