"""A small, valid file of every image format and layout, each written by another library."""

import gzip
import zlib
from functools import partial

import imagecodecs
import nibabel as nib
import numpy as np
import SimpleITK as sitk
import tifffile
import zarr
from nibabel.externals.netcdf import netcdf_file
from PIL import Image

VOLUME = np.random.default_rng(0).integers(0, 4000, (5, 18, 20), dtype="i2")  # z, y, x
RGB = np.random.default_rng(0).integers(0, 255, (36, 40, 3), dtype="u1")
AFFINE = nib.affines.from_matvec(np.diag([0.5, 1.25, 2.75]), [10.5, -20.5, 30.5])


def nibabel(path, kind=nib.Nifti1Image, order="<"):
    header = kind.header_class(endianness=order)
    kind(VOLUME.T, AFFINE, header, dtype="i2").to_filename(path)


def mgh(path):
    """With time points, as their period follows the voxels."""
    image = nib.MGHImage(np.stack([VOLUME.T] * 2, -1), AFFINE)
    image.header["tr"] = 2345.6
    image.to_filename(path)


def minc1(path):
    with netcdf_file(path, "w") as file:
        for name, length in zip(["zspace", "yspace", "xspace"], VOLUME.shape, strict=True):
            file.createDimension(name, length)
            axis = file.createVariable(name, "d", ())
            axis.spacing, axis.step, axis.start = b"regular__", 1.5, -4.5
        for name, value in {"image-min": 0, "image-max": 4000}.items():
            file.createVariable(name, "d", ("zspace",))[:] = value
        image = file.createVariable("image", "h", ("zspace", "yspace", "xspace"))
        image.signtype, image.valid_range = b"signed__", np.array([0.0, 4000])
        image[:] = VOLUME


def itk(path, compressed=False):
    image = sitk.GetImageFromArray(VOLUME)
    image.SetSpacing([0.5, 1.25, 2.75])
    image.SetOrigin([10.5, -20.5, 30.5])
    sitk.WriteImage(image, path, compressed)


def big_endian_nrrd(path, encoding="raw"):
    data = VOLUME.astype(">i2").tobytes()
    text = " ".join(map(str, VOLUME.ravel())).encode() + b"\n"
    header = "NRRD0004\ntype: short\ndimension: 3\nsizes: 20 18 5\nendian: big\n"
    encoded = {"raw": data, "gzip": gzip.compress(data), "ascii": text}[encoding]
    path.write_bytes(f"{header}encoding: {encoding}\n\n".encode() + encoded)


def big_endian_meta(path, layout="LOCAL", compressed=False):
    encode = zlib.compress if compressed else bytes
    data = encode(VOLUME.astype(">i2").tobytes())
    if layout != "LOCAL":
        data = b"".join(b"slice%d.raw\n" % z for z in range(5)) if layout == "LIST" else b""
        for z, plane in enumerate(VOLUME):
            path.with_name(f"slice{z}.raw").write_bytes(encode(plane.astype(">i2").tobytes()))
    header = (
        "ObjectType = Image\nNDims = 3\nDimSize = 20 18 5\nElementType = MET_SHORT\n"
        f"BinaryData = True\nElementByteOrderMSB = True\nCompressedData = {compressed}\n"
        f"ElementDataFile = {layout}\n"
    )
    path.write_bytes(header.encode() + data)


def pillow(path, mode="RGB", **options):
    Image.fromarray(RGB).convert(mode).save(path, dpi=(300, 300), **options)


def deep_png(path):
    path.write_bytes(imagecodecs.png_encode(RGB.astype("u2") * 200))


def stack(path, **options):
    fields = {"axes": "ZYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "unit": "um"}
    tifffile.imwrite(path, VOLUME, **{"metadata": fields, "resolution": (2, 2)} | options)


def pillow_stack(path):
    """libtiff writes each directory after its pixels."""
    first, *others = (Image.fromarray(plane.astype("u2")) for plane in VOLUME)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw", dpi=(300, 300))


def slide(path, **options):
    options |= {"tile": (16, 16), "metadata": None, "description": "Aperio Image|MPP = 0.25"}
    with tifffile.TiffWriter(path) as file:
        for pixels in (RGB, RGB[::4, ::4], RGB[::2, ::2]):
            file.write(pixels, **options)


def ome_zarr(path, zarr_format=2, dtype="<i2", **options):
    group = zarr.create_group(path, zarr_format=zarr_format)
    array = group.create_array("0", shape=VOLUME.shape, dtype=dtype, chunks=(5, 9, 20), **options)
    array[:] = VOLUME
    steps = [{"type": "scale", "scale": [2.75, 1.25, 0.5]}]
    image = {
        "axes": [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"],
        "datasets": [{"path": "0", "coordinateTransformations": steps}],
    }
    attributes = {"multiscales": [image]}
    group.attrs.update(attributes if zarr_format == 2 else {"ome": attributes})


VOLUMES = {  # These hold VOLUME.
    "a.nii": nibabel,
    "a.nii.gz": nibabel,
    "big-endian.nii": partial(nibabel, order=">"),
    "big-endian-2.nii.gz": partial(nibabel, kind=nib.Nifti2Image, order=">"),
    "a.hdr": partial(nibabel, kind=nib.Nifti1Pair),
    "a.img.gz": partial(nibabel, kind=nib.Nifti1Pair),
    "big-endian-analyze.hdr": partial(nibabel, kind=nib.AnalyzeImage, order=">"),
    "a.mgh": mgh,
    "a.mgz": mgh,
    "minc1.mnc": minc1,
    **{f"a.{suffix}": itk for suffix in ("nrrd", "nhdr", "mha", "mhd", "mnc")},
    **{
        f"compressed.{suffix}": partial(itk, compressed=True)
        for suffix in ("nrrd", "nhdr", "mha", "mhd", "mnc")
    },
    **{
        f"big-endian-{encoding}.nrrd": partial(big_endian_nrrd, encoding=encoding)
        for encoding in ("raw", "gzip", "ascii")
    },
    "big-endian.mha": big_endian_meta,
    "big-endian-compressed.mha": partial(big_endian_meta, compressed=True),
    "listed.mhd": partial(big_endian_meta, layout="LIST"),
    "numbered.mhd": partial(big_endian_meta, layout="slice%d.raw 0 4 1"),
    "plain.tif": partial(stack, metadata=None),
    "big-endian-strips.tif": partial(stack, byteorder=">", compression="zlib", rowsperstrip=7),
    "bigtiff-tiles.tif": partial(stack, bigtiff=True, tile=(16, 16)),
    "big-endian-imagej.tif": partial(stack, imagej=True, byteorder=">"),
    "one-directory-imagej.tif": partial(stack, imagej=True, truncate=True),
    "a.ome.tif": stack,
    "compressed.ome.tif": partial(stack, compression="lzw", tile=(16, 16)),
    "libtiff.tif": pillow_stack,
    "blosc.zarr": ome_zarr,
    "big-endian-raw.zarr": partial(ome_zarr, dtype=">i2", compressors=None),
    "zlib.zarr": partial(ome_zarr, compressors={"id": "zlib"}),
    "zstd.zarr": partial(ome_zarr, zarr_format=3),
    "index-first.zarr": partial(
        ome_zarr,
        zarr_format=3,
        shards={"shape": (5, 18, 20), "index_location": "start"},
        compressors=zarr.codecs.BloscCodec(),
    ),
    "shard.zarr": partial(
        ome_zarr, zarr_format=3, shards=(5, 18, 20), compressors=zarr.codecs.BloscCodec()
    ),
}
PICTURES = {
    "a.png": pillow,
    "palette.png": partial(pillow, mode="P"),
    "deep.png": deep_png,
    "a.jpg": pillow,
    "progressive.jpg": partial(pillow, progressive=True),
    "jpeg.tif": partial(pillow, compression="jpeg"),
    "jpeg.svs": partial(slide, compression="jpeg"),
    "raw.svs": slide,
}
SAMPLES = VOLUMES | PICTURES
