"""Reading and writing a DICOM series, beside pydicom alone and SimpleITK."""

import tempfile
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid

from itk_transforms.files.dicom.derived import write_series
from itk_transforms.files.dicom.series import find_series
from itk_transforms.files.images import read_image
from measure import best_time, datasets, report

TARGET = 1.3
SLICES = {
    uid.ExplicitVRLittleEndian: 300,
    uid.RLELossless: 60,
    uid.JPEGLSLossless: 60,
    uid.JPEG2000Lossless: 20,
}


def real_slice(tilt: float = 0) -> pydicom.Dataset:
    """A CT slice with its vendor's header, tilted by so many radians."""
    file = pydicom.dcmread(datasets() / "dicom" / "ct_head_ge" / "14.dcm")
    file.ImageOrientationPatient = np.round([1, 0, 0, 0, np.cos(tilt), np.sin(tilt)], 7).tolist()
    return file


def write_copies(file: pydicom.Dataset, folder: Path, slices: int) -> None:
    folder.mkdir(exist_ok=True)
    for z in range(slices):
        file.ImagePositionPatient, file.SOPInstanceUID = [-125, -125, z / 2], uid.generate_uid()
        file.save_as(folder / f"{z}.dcm")


def pydicom_alone(folder: Path) -> np.ndarray:
    """Stored values in order, with pydicom's own decoders. Nothing is rescaled or checked."""
    files = sorted(map(pydicom.dcmread, folder.iterdir()), key=lambda f: f.ImagePositionPatient[2])
    return np.stack([file.pixel_array for file in files])


def simpleitk(folder: Path) -> sitk.Image:
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def compare(what: str, ours: float, theirs: float) -> None:
    report(what, ours / theirs, "<=", TARGET, f"{ours:.2f} s, {theirs:.2f} s")


def main(scratch: Path) -> None:
    for syntax, slices in SLICES.items():
        file, folder = real_slice(), scratch / syntax.keyword
        if syntax == uid.JPEG2000Lossless:
            coded = imagecodecs.jpeg2k_encode(file.pixel_array, codecformat="j2k", reversible=True)
            file.PixelData = pydicom.encaps.encapsulate([coded])
            file.file_meta.TransferSyntaxUID = syntax
        elif syntax.is_compressed:
            file.compress(syntax)
        write_copies(file, folder, slices)
        ours = best_time(partial(read_image, folder))
        for peer, read in ("pydicom", pydicom_alone), ("SimpleITK", simpleitk):
            what = f"read {slices} slices, {syntax.keyword} / {peer}"
            compare(what, ours, best_time(partial(read, folder)))

    folder = scratch / uid.ExplicitVRLittleEndian.keyword
    image, frames = read_image(folder), find_series(folder)
    ours = best_time(lambda: write_series(image, scratch / "ours", frames))
    file = real_slice()
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    theirs = best_time(lambda: write_copies(file, scratch / "theirs", len(frames)))
    compare(f"write {len(frames)} slices / pydicom", ours, theirs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
