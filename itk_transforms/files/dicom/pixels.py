"""The stored values of a DICOM file."""

import copy
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array

from itk_transforms.files.dicom import codecs
from itk_transforms.files.dicom.damage import damaged
from itk_transforms.files.dicom.frames import frame_count
from itk_transforms.files.dicom.scaling import has_modality_table
from itk_transforms.files.limits import check_size


def stored_values(path: Path, header: Dataset) -> np.ndarray:
    """The pixels, through any look-up table but not rescaled: [frame, y, x] or [.., x, RGB]."""
    syntax = header.file_meta.TransferSyntaxUID
    file = copy.copy(header)  # Only the copy loads the pixels, so the header stays small.
    plugin = codecs.NAME if syntax in codecs.SYNTAXES else ""
    shape, samples = (frame_count(file), file.Rows, file.Columns), file.SamplesPerPixel
    check_size(path, shape[::-1], samples * max(file.BitsAllocated // 8, 1))
    try:
        values = pixel_array(file, decoding_plugin=plugin, allow_excess_frames=True)
    except NotImplementedError:
        raise ValueError(f"{path} has pixels of a kind that is not read: {syntax.name}") from None
    except (AttributeError, RuntimeError, ValueError) as error:
        raise damaged(path, error) from None
    if values.size != np.prod(shape) * samples:
        raise damaged(path, f"it holds more pixels than the {shape[0]} frames that it declares")
    if file.PhotometricInterpretation == "PALETTE COLOR" and file.get("Modality") != "SEG":
        colours = apply_color_lut(values, file)[..., :3]
        if not syntax.is_little_endian and "RedPaletteColorLookupTableData" in file:
            colours = colours.byteswap()  # pydicom takes such a table for little-endian.
        # The colours are reduced to the bit depth of the indices.
        excess = 8 * max(colours.itemsize - values.itemsize, 0)
        values = (colours >> excess).astype(values.dtype)
    elif has_modality_table(file):
        values = apply_modality_lut(values.astype(np.int32), file)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    return values.reshape(shape if values.size == np.prod(shape) else (*shape, -1))
