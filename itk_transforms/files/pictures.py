"""PNG and JPEG, through Pillow. The spacing is the one that ITK and Slicer give them."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import ExifTags, Image, ImageFile, ImageOps, JpegImagePlugin, PngImagePlugin

from itk_transforms.files import itk_io, png
from itk_transforms.files.errors import as_damage
from itk_transforms.files.limits import check_geometry, check_length, check_size
from itk_transforms.files.orientation import BACKWARDS, SIDEWAYS
from itk_transforms.points.arrays import Floats
from itk_transforms.points.units import MILLIMETRES
from itk_transforms.voxels import palettes
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.description import Description, describe, described
from itk_transforms.voxels.grid import Grid

# These are used in place of Image.open, which refuses large pictures. `check_size` sets the limit.
_OPENERS = {"PNG": PngImagePlugin.PngImageFile, "JPEG": JpegImagePlugin.JpegImageFile}
_CONVERSIONS = {"1": "L", "CMYK": "RGB"}
_HOLDS = {  # The types, the numbers of channels and the longest edge that each format allows.
    "PNG": (("uint8", "uint16"), (1, 2, 3, 4), 2**31 - 1),
    "JPEG": (("uint8",), (1, 3), 65500),
}
_STRIP = 2**16  # bytes
_JPEG_QUALITY = 95
_JFIF_UNIT = 13  # The offset of the byte that is 1 for inches and 2 for centimetres.
_JFIF_LENGTHS = {1: MILLIMETRES["inch"], 2: MILLIMETRES["cm"]}


def read(path: Path, kind: str) -> sitk.Image:
    """The picture upright, as viewers show it, and without an alpha channel that hides nothing."""
    with as_damage(path, kind), _OPENERS[kind](path) as picture:
        pixels, palette, sideways = _decode(picture, path)
        spacing = itk_spacing(path, kind)
    if sideways:
        spacing = spacing[::-1]
    check_geometry(path, np.zeros(2), spacing, np.eye(2))
    pixels = palettes.without_opaque_alpha(pixels)
    grid = Grid(pixels.shape[1::-1], np.zeros(2), spacing, np.eye(2))
    grid = grid.calibrated([1, 1], ("px", "px"), measured=False)  # ImageJ ignores their DPI.
    description = Description(rgb=pixels.shape[-1] > 2, palette=palette)
    return palettes.with_palette_resolved(describe(image_of(pixels[None, None], grid), description))


def itk_spacing(path: Path, kind: str) -> Floats:
    """The spacing that ITK gives the file: from JPEG's density or PNG's sCAL, or else 1.

    ITK's own readers are not asked, because they print warnings.
    """
    if kind == "PNG":
        return png.scal_spacing(path)
    with JpegImagePlugin.JpegImageFile(path) as picture:
        length = _JFIF_LENGTHS.get(picture.info.get("jfif_unit", 0))
        density = np.array(picture.info.get("jfif_density", (0, 0)), float)
    return length / density if length and density.all() else np.ones(2)


def _decode(picture: ImageFile.ImageFile, path: Path) -> tuple[np.ndarray, list[list[int]], bool]:
    """The pixels [y, x, channel], the colour table, and whether the file has them sideways."""
    is_16_bit = ";16" in str(picture.tile[0][3])
    check_size(path, picture.size, len(picture.getbands()) * (2 if is_16_bit else 1))
    if picture.format == "PNG":  # A pixel takes one bit at least.
        check_length(path, 0, picture.width * picture.height // 8, is_compressed=True)
    if (frames := getattr(picture, "n_frames", 1)) > 1:
        raise ValueError(f"{path} is an animation of {frames} frames: save them as a TIFF stack")
    if picture.format == "PNG":  # Pillow leaves the rows that are missing at zero.
        last_row = picture.crop((0, picture.height - 1, *picture.size))
        if picture.info.get("interlace") or not any(last_row.tobytes()):
            png.check_rows(path)
    orientation = picture.getexif().get(ExifTags.Base.Orientation)
    sideways = orientation in SIDEWAYS
    if is_16_bit and len(picture.getbands()) > 1:  # Pillow would keep 8 of the 16 bits.
        import imagecodecs

        picture.load()
        stored = imagecodecs.png_decode(path.read_bytes())
        pixels = np.flip(stored, tuple(map("YX".index, BACKWARDS.get(orientation or 1, ""))))
        return pixels.swapaxes(0, 1) if sideways else pixels, [], sideways
    ImageOps.exif_transpose(picture, in_place=True)
    palette = []
    if picture.mode == "P":
        picture.apply_transparency()
        colours = np.reshape(picture.getpalette("RGBA") or [], (-1, 4))
        palette = (colours[:, :3] if (colours[:, 3] == 255).all() else colours).tolist()
    plain = picture.convert(_CONVERSIONS[picture.mode]) if picture.mode in _CONVERSIONS else picture
    return _pixels(plain), palette, sideways


def _pixels(picture: Image.Image) -> np.ndarray:
    """[y, x, channel], in strips: Pillow would make two more copies of a whole picture."""
    width, height = picture.size
    first = np.atleast_3d(np.asarray(picture.crop((0, 0, width, 1))))
    pixels, rows = np.empty((height, *first.shape[1:]), first.dtype), _STRIP // first.nbytes + 1
    for top in range(0, height, rows):
        strip = picture.crop((0, top, width, min(top + rows, height)))
        pixels[top : top + rows] = np.atleast_3d(np.asarray(strip))
    return pixels


def write(image: sitk.Image, path: Path, kind: str) -> None:
    palette = described(image).palette
    if palette and (kind == "JPEG" or voxels_of(image).dtype != np.uint8):
        image, palette = palettes.in_colour(image), []
    voxels, (types, channels, longest) = voxels_of(image), _HOLDS[kind]
    fits = voxels.shape[:2] == (1, 1) and max(voxels.shape) <= longest
    if not (fits and voxels.dtype.name in types and voxels.shape[-1] in channels):
        raise ValueError(
            f"{kind} does not hold {' x '.join(map(str, image.GetSize()))} pixels of "
            f"{voxels.shape[-1]} x {voxels.dtype}; use .ome.tif, .nrrd or .nii.gz"
        )
    spacing = np.array(image.GetSpacing()[:2])
    has_spacing = (spacing != 1).any()
    is_16_bit_colour = voxels.itemsize > 1 and voxels.shape[-1] > 1
    if kind == "PNG" and not palette and (has_spacing or is_16_bit_colour):
        itk_io.write(image, path, kind)  # Pillow writes neither as ITK reads it.
        return
    picture = Image.fromarray(voxels[0, 0] if voxels.shape[-1] > 1 else voxels[0, 0, ..., 0])
    if palette:
        picture.putpalette(np.array(palette, np.uint8).tobytes(), "RGBA"[: len(palette[0])])
    if kind == "PNG":
        picture.save(path, kind)
    else:
        _save_jpeg(picture, path, spacing if has_spacing else None)


def _save_jpeg(picture: Image.Image, path: Path, spacing: Floats | None) -> None:
    """Save with whole dots per inch or per centimetre, whichever is nearer to the spacing.

    Pillow and ITK can write only the inch, so the unit's byte is changed afterwards.
    """
    if spacing is None:
        picture.save(path, "JPEG", quality=_JPEG_QUALITY)
        return
    exact = np.array([[MILLIMETRES["inch"]], [10]]) / spacing
    rounded = exact.round().clip(1, 2**16 - 1)
    dots_per_inch, dots_per_cm = rounded
    inch_error, cm_error = abs(rounded / exact - 1).max(axis=1).round(9)
    is_per_cm = cm_error < inch_error
    dots = dots_per_cm if is_per_cm else dots_per_inch
    picture.save(path, "JPEG", quality=_JPEG_QUALITY, dpi=tuple(dots))
    if is_per_cm:
        with path.open("r+b") as file:
            file.seek(_JFIF_UNIT)
            file.write(b"\2")
