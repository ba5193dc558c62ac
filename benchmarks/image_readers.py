"""Reading images: a DICOM series beside SimpleITK's reader, and growth to ten times the size."""

import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless, generate_uid

from itk_transforms.files.images import read_image
from measure import best_time, datasets, report

LINEAR = 13  # times the time, for ten times the size


def write_series(folder: Path, slices: int, tilt: float = 0, compress: bool = False) -> Path:
    """A series of copies of one real CT slice, with its vendor's header."""
    folder.mkdir()
    file = pydicom.dcmread(datasets() / "dicom" / "ct_head_ge" / "14.dcm")
    file.ImageOrientationPatient = np.round([1, 0, 0, 0, np.cos(tilt), np.sin(tilt)], 7).tolist()
    if compress:
        file.compress(RLELossless)
    for z in range(slices):
        file.ImagePositionPatient, file.InstanceNumber = [-125, -125, z / 2], z + 1
        file.SOPInstanceUID = generate_uid()
        file.save_as(folder / f"{z}.dcm")
    return folder


def write_file(path: Path, slices: int) -> Path:
    ct = pydicom.dcmread(datasets() / "dicom" / "ct_head_ge" / "14.dcm").pixel_array
    voxels = np.tile(ct, (slices, 1, 1))
    if path.suffix in (".png", ".jpg"):
        voxels = voxels.clip(0, 255).astype(np.uint8).reshape(-1, 4096)
    sitk.WriteImage(sitk.GetImageFromArray(voxels), path)
    return path


def against_simpleitk(folder: Path) -> None:
    def peer() -> sitk.Image:
        return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(series)))

    for name, compress in (("regular", False), ("RLE", True)):
        series = write_series(folder / name, 300, compress=compress)
        ours, theirs = best_time(lambda: read_image(series)), best_time(peer)  # noqa: B023
        detail = f"{ours:.2f} s, SimpleITK {theirs:.2f} s"
        report(f"{name} series of 300 slices / SimpleITK", ours / theirs, "<=", 1.3, detail)


def growth(folder: Path) -> None:
    writers = {"DICOM": write_series, "tilted DICOM": lambda path, n: write_series(path, n, 0.05)}
    writers |= dict.fromkeys([".nii.gz", ".nrrd", ".mha", ".tif", ".png", ".jpg"], write_file)
    for name, write in writers.items():
        times, floors = [], []
        for slices in (100, 1000):
            folder.mkdir()
            path = write(folder / f"image{name}", slices)
            times.append(best_time(lambda: read_image(path), 2))  # noqa: B023
            floors.append(best_time(lambda: np.ones((slices, 512, 512), np.int16), 2))  # noqa: B023
            shutil.rmtree(folder)
        detail = f"{times[0]:.3f} s, {times[1]:.2f} s; "
        detail += f"filling as much new memory grows {floors[1] / floors[0]:.0f} times"
        what = f"{name}: 1,000 slices of 512 x 512 / 100"
        report(what, times[1] / times[0], "<=", LINEAR, detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        against_simpleitk(Path(scratch))
        if "--quick" not in sys.argv:
            growth(Path(scratch, "growth"))
