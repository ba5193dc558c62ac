"""Public DICOM files, beside independent readers.

    python benchmarks/dicom_public.py FOLDER...

Each FOLDER is a clone of pydicom/pydicom-data or of a neurolabusc/dcm_qa repository, with any .gz
files unpacked. Every volume that gpwarp finds there must equal, in voxels and in position, a volume
of the repository's own references, of dcm2niix (`pip install dcm2niix`) or of SimpleITK. Each
refusal is listed.
"""

import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nibabel
import numpy as np
import SimpleITK as sitk

from itk_transforms.files.dicom import is_dicom
from itk_transforms.files.dicom.frames import Frame
from itk_transforms.files.dicom.series import survey
from itk_transforms.files.dicom.volume import read_volume
from itk_transforms.voxels.grid import Grid
from measure import report

Volume = tuple[np.ndarray, np.ndarray]  # voxels [x, y, z] nearest to RAS, and their corners' places


def canonical(voxels: np.ndarray, affine: np.ndarray) -> Volume:
    turn = nibabel.io_orientation(affine)
    affine = affine @ nibabel.orientations.inv_ornt_aff(turn, voxels.shape)
    voxels = nibabel.apply_orientation(voxels, turn)
    corners = np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(voxels.shape[:3]) - 1)
    return voxels, nibabel.affines.apply_affine(affine, corners)


def from_itk(image: sitk.Image) -> Volume:
    grid = Grid.of(image)
    lps = nibabel.affines.from_matvec(grid.direction * grid.spacing, grid.origin)
    return canonical(sitk.GetArrayFromImage(image).swapaxes(0, 2), np.diag([-1, -1, 1, 1]) @ lps)


def from_nifti(folder: Path) -> Iterator[Volume]:
    for path in sorted(folder.glob("*.nii*")):
        image = nibabel.load(path)
        if image.get_data_dtype().kind in "iuf":
            voxels = image.get_fdata(dtype=np.float32).reshape(*(*image.shape, 1)[:3], -1)
            yield from (canonical(each, image.affine) for each in np.moveaxis(voxels, 3, 0))


def from_simpleitk(frames: list[Frame]) -> Iterator[Volume]:
    files = list(dict.fromkeys(str(frame.path) for frame in frames))
    try:
        voxels, corners = from_itk(sitk.ReadImage(files if len(files) > 1 else files[0]))
    except RuntimeError:
        return
    yield voxels * float(frames[0].header.get("DoseGridScaling", 1)), corners  # ITK leaves it out.


def same(ours: Volume, theirs: Volume, frame: Frame) -> bool:
    """To a twentieth of a pixel. Decoders of lossy data may round differently."""
    if ours[0].shape != theirs[0].shape:
        return False
    if frame.position is not None and abs(ours[1] - theirs[1]).max() > 0.05 * frame.spacing.min():
        return False
    lossy = frame.header.get("LossyImageCompression") == "01"
    middle = len(ours[0]) // 2  # first, as most candidates differ
    return all(
        np.allclose(ours[0][part], theirs[0][part], rtol=1e-5, atol=1.01 if lossy else 1e-3)
        for part in (middle, ...)
    )


def follows_each_slice(image: sitk.Image, frames: list[Frame]) -> bool:
    """For a tilted CT, which each reader interpolates its own way: it is nearest to each slice,
    as SimpleITK reads that, when it is not shifted by half a pixel along any axis."""
    shifts = [np.zeros(3), *np.r_[np.eye(3), -np.eye(3)] * frames[0].spacing.min() / 2]
    for frame in frames[1:-1:4]:
        theirs = sitk.ReadImage(frame.path, sitk.sitkFloat32)
        moved = (sitk.TranslationTransform(3, shift.tolist()) for shift in shifts)
        ours = (sitk.Resample(image, theirs, t, outputPixelType=sitk.sitkFloat32) for t in moved)
        if np.argmin([abs(sitk.GetArrayFromImage(each - theirs)).mean() for each in ours]):
            return False
    return True


def compare(source: Path, references: dict[str, list[Volume]], tally: Counter) -> None:
    try:
        volumes, faults, others = survey(source)
    except ValueError as error:
        volumes, faults, others = {}, {None: str(error)}, set()
    for reason in (*faults.values(), *(f"{source}: {kind}, not an image" for kind in others)):
        tally["refused"] += 1
        print("  refused:", reason)
    for name, frames in volumes.items():
        try:
            ours = from_itk(image := read_volume(frames))
        except ValueError as error:
            tally["refused"] += 1
            print("  refused:", error)
            continue
        readers = references | {"SimpleITK": from_simpleitk(frames)}
        agree = (
            r for r, theirs in readers.items() if any(same(ours, v, frames[0]) for v in theirs)
        )
        verdict = next(agree, "unmatched" if frames[0].position is not None else "unplaced")
        if verdict == "unmatched" and image.GetHeight() > frames[0].size[1]:
            verdict = "tilted, in place" if follows_each_slice(image, frames) else verdict
        tally[verdict] += 1
        if verdict not in readers:
            print(f"  {verdict}: {name} {frames[0].path} {ours[0].shape}")


def main(folders: list[Path]) -> None:
    total: Counter = Counter()
    for folder in folders:
        tally: Counter = Counter()
        inputs = folder / "In" if (folder / "In").is_dir() else folder
        with tempfile.TemporaryDirectory() as scratch:
            # Philips' values as the standard rescales them.
            command = ["dcm2niix", "-p", "n", "-b", "n", "-f", "%s", "-o", scratch, inputs]
            subprocess.run(command, capture_output=True, check=False)
            references = {
                "the repository's reference": list(from_nifti(folder / "Ref")),
                "dcm2niix": list(from_nifti(Path(scratch))),
            }
        singly = sorted(filter(is_dicom, inputs.rglob("*.dcm")))  # unrelated files that share UIDs
        for source in [inputs] if folder.name.startswith("dcm_qa") else singly:
            compare(source, references, tally)
        print(folder.name, dict(tally), flush=True)
        total += tally
    report("volumes that no other reader confirms", total["unmatched"], "<=", 0, str(dict(total)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    main([Path(name) for name in sys.argv[1:]])
