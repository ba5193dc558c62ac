"""Reading and writing each format beside its library alone, and growth to ten times the size."""

import shutil
import tempfile
import warnings
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
import tifffile
from PIL import Image

from dicom_speed import real_slice, write_copies
from itk_transforms.files.images import read_image, write_image
from measure import best_time, report

LINEAR = 13  # times the time, for ten times the size


def write_series(folder: Path, slices: int, tilt: float = 0) -> Path:
    write_copies(real_slice(tilt), folder, slices)
    return folder


def write_file(path: Path, slices: int) -> Path:
    ct = real_slice().pixel_array
    voxels = np.tile(ct, (slices, 1, 1))
    if path.suffix in (".png", ".jpg"):
        voxels = voxels.clip(0, 255).astype(np.uint8).reshape(-1, 4096)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path)
    return path


def against_libraries(folder: Path) -> None:
    """The library gives or takes a bare array, where gpwarp gives or takes a SimpleITK image."""
    ct = real_slice().pixel_array
    stack = np.stack([np.roll(ct, z, 1) for z in range(100)])
    colour = (stack[:48].clip(0, 2040) // 8).astype(np.uint8).reshape(3, 2048, 2048)
    colour = np.ascontiguousarray(np.moveaxis(colour, 0, -1))
    volume, picture = sitk.GetImageFromArray(stack), sitk.GetImageFromArray(colour, isVector=True)
    tiled = {"tile": (512, 512), "compression": "zlib", "compressionargs": {"level": 1}}

    def by_nibabel(path: Path) -> np.ndarray:
        return np.asarray(nib.load(path, mmap=False).dataobj)

    def by_pillow(path: Path) -> np.ndarray:
        return np.asarray(Image.open(path))

    itk = "SimpleITK", volume, sitk.ReadImage, lambda path: sitk.WriteImage(volume, path)
    neuro = "nibabel", volume, by_nibabel, lambda p: nib.save(nib.Nifti1Image(stack.T, None), p)
    pillow = "Pillow", picture, by_pillow, lambda p: Image.fromarray(colour).save(p, quality=95)
    tiff = "tifffile", volume, tifffile.imread
    peers = {
        **dict.fromkeys([".nii", ".nii.gz", ".mgz"], neuro),
        ".mnc": ("its library", volume, by_nibabel, itk[-1]),
        **dict.fromkeys([".nrrd", ".mha"], itk),
        **dict.fromkeys([".png", ".jpg"], pillow),
        ".tif": (*tiff, lambda path: tifffile.imwrite(path, stack)),
        ".ome.tif": (*tiff, lambda path: tifffile.imwrite(path, stack, **tiled)),
    }
    floor = best_time(lambda: sitk.Image(volume.GetSize(), volume.GetPixelID()))
    print(f"An empty SimpleITK image of the volume's size takes {floor:.3f} s to make.")
    for suffix, (name, image, read, write) in peers.items():
        path = folder / f"image{suffix}"
        for verb, ours, theirs in (
            ("write", partial(write_image, image, path), partial(write, path)),
            ("read", partial(read_image, path), partial(read, path)),
        ):
            peer, own = best_time(theirs), best_time(ours)
            report(f"{verb} {suffix} / {name}", own / peer, "<=", 1.3, f"{own:.3f} s, {peer:.3f} s")
        path.unlink()


def growth(folder: Path) -> None:
    writers = {"DICOM": write_series, "tilted DICOM": lambda path, n: write_series(path, n, 0.05)}
    writers |= dict.fromkeys([".nii.gz", ".nrrd", ".mha", ".tif", ".png", ".jpg"], write_file)
    for name, write in writers.items():
        times, floors = [], []
        for slices in (70, 700):
            folder.mkdir()
            path = write(folder / f"image{name}", slices)
            times.append(best_time(lambda: read_image(path), 2))  # noqa: B023
            floors.append(best_time(lambda: np.ones((slices, 512, 512), np.int16), 2))  # noqa: B023
            shutil.rmtree(folder)
        detail = f"{times[0]:.3f} s, {times[1]:.2f} s; "
        detail += f"filling as much new memory grows {floors[1] / floors[0]:.0f} times"
        what = f"{name}: 700 slices of 512 x 512 / 70"
        report(what, times[1] / times[0], "<=", LINEAR, detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        against_libraries(Path(scratch))
        growth(Path(scratch, "growth"))
