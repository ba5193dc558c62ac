"""The whole `gpwarp register` command, report included, against `plastimatch lm-warp`."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from itk_transforms.example import FOLDER
from measure import best_time, report

SIZE, PAIRS = 256, 100
GPWARP = Path(sys.executable).with_name("gpwarp")


def make_case(folder: Path, suffix: str) -> None:
    """The example's brains as noisy 16-bit scans, and the pairs of a smooth warp."""
    rng = np.random.default_rng(0)
    centres = {}
    for side in ("fixed", "moving"):
        brain = sitk.ReadImage(FOLDER / f"{side}.nii.gz", sitk.sitkFloat32)
        middle = [(n - 1) / 2 for n in brain.GetSize()]
        centres[side] = np.array(brain.TransformContinuousIndexToPhysicalPoint(middle))
        origin = (centres[side] - 0.4 * SIZE).tolist()
        scan = sitk.Resample(brain, [SIZE] * 3, outputOrigin=origin, outputSpacing=[0.8] * 3)
        scan = sitk.AdditiveGaussianNoise(scan * 8, 10, seed=1)
        sitk.WriteImage(sitk.Cast(sitk.Abs(scan), sitk.sitkInt16), folder / f"{side}{suffix}")
    fixed = rng.uniform(-60, 60, (PAIRS, 3))
    moving = fixed + 5 * np.sin(fixed[:, [1, 2, 0]] / 30) + rng.normal(0, 0.3, fixed.shape)
    for side, points in (("fixed", fixed), ("moving", moving)):
        np.savetxt(folder / f"{side}.txt", points + centres[side], "%.3f")


def compare(suffix: str, repeats: int) -> None:
    ours = (
        f"register fixed{suffix} moving{suffix} --fixed-points fixed.txt "
        "--moving-points moving.txt --space lps -o result --overwrite"
    )
    theirs = (
        f"lm-warp --fixed fixed{suffix} --input-image moving{suffix} --fixed-landmarks fixed.txt "
        f"--moving-landmarks moving.txt --algorithm tps --output-image warped{suffix}"
    )
    with tempfile.TemporaryDirectory() as folder:
        make_case(Path(folder), suffix)

        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)

        seconds = best_time(lambda: run(GPWARP, *ours.split()), repeats)
        peer = best_time(lambda: run("plastimatch", *theirs.split()), repeats)
    what = f"register, {SIZE}^3 {suffix}, {PAIRS} pairs: times faster"
    report(what, peer / seconds, ">=", 4, f"{seconds:.2f} s; plastimatch lm-warp {peer:.2f} s")


if __name__ == "__main__":
    for suffix in sys.argv[1:] or (".nii.gz", ".nrrd"):
        compare(suffix, repeats=3)
