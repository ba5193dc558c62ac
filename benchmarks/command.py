"""Each command on a small and a large input, start-up included, beside a peer or a floor.

The peer is `plastimatch lm-warp`. A floor is a script that does the least that the job needs, so a
command takes several times as long. Give words to run only the rows whose names hold one of them.
"""

import compileall
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path

import itk_transforms
from command_inputs import FILES, PAIRS, ROWS, SIZE, make_inputs
from measure import best_time, datasets, report

GPWARP = Path(sys.executable).with_name("gpwarp")
QUICK = 1.5  # Seconds. A row that takes longer is timed once, and not as the best of three.

FLOORS = {
    "start Python": "pass",
    "SimpleITK: read, affine, write": """
import sys, SimpleITK as sitk
fixed = sitk.ReadImage(sys.argv[1])
turn = sitk.AffineTransform(fixed.GetDimension())
turn.Rotate(0, 1, 0.02)
for name in sys.argv[2:]:
    moving = sitk.ReadImage(name)
    if moving.GetDimension() == 4:
        frames = (moving[:, :, :, t] for t in range(moving.GetSize()[3]))
        warped = sitk.JoinSeries([sitk.Resample(frame, fixed, turn) for frame in frames])
    else:
        warped = sitk.Resample(moving, fixed, turn)
    sitk.WriteImage(warped, "floor_" + name.replace("/", "_"))
""",
    "SciPy: read, thin-plate spline": """
import sys, numpy as np
from scipy.interpolate import RBFInterpolator
RBFInterpolator(np.loadtxt(sys.argv[1]), np.loadtxt(sys.argv[2]))
""",
    "numpy: read, affine, write": """
import sys, numpy as np
np.savetxt("floor.csv", np.loadtxt(sys.argv[1], delimiter=",", skiprows=1) @ np.eye(3), "%.6f", ",")
""",
}
START, IMAGES, SPLINE, TABLE = FLOORS


def points(case: str) -> str:
    return f"--fixed-points {case}/fixed.txt --moving-points {case}/moving.txt --space lps"


def rows() -> list[tuple[str, str, str, str]]:
    """Each row's name, gpwarp's arguments, the floor, and the floor's arguments."""
    brains, photo = "brains/fixed.nii.gz brains/moving.nii.gz", "photo/fixed.jpg photo/moving.jpg"
    ct, slide = "ct/scan.nii ct/scan.nii", "slide/scan.tif slide/scan.tif"
    masks = " ".join(f"masks/{number}.png" for number in range(FILES))
    twelve = "photo/fixed.jpg" + " photo/moving.jpg" * 12
    sides = "--fixed {} --moving {}".format

    def apply(case: str, what: str) -> str:
        return f"apply {case}/mapping.json {what}"

    def check(case: str, images: str) -> str:
        return f"check {case}/mapping.json {sides(*images.split())} {points(case)}"

    return [
        ("--help", "register --help", START, ""),
        ("demo", "demo", IMAGES, brains),
        ("register, photo, pairs", f"register {photo} {points('photo')}", IMAGES, photo),
        ("register, CT, pairs", f"register {ct} {points('ct')}", IMAGES, ct),
        ("register, slide, pairs", f"register {slide} {points('slide')}", IMAGES, slide),
        ("register, photo, no clicks", f"register {photo}", IMAGES, photo),
        ("register, brains, no clicks", f"register {brains}", IMAGES, brains),
        (f"fit, {PAIRS} pairs", f"fit {points('ct')}", SPLINE, "ct/fixed.txt ct/moving.txt"),
        ("fit, 2,000 pairs", f"fit {points('many')}", SPLINE, "many/fixed.txt many/moving.txt"),
        ("check, photo", check("photo", photo), IMAGES, photo),
        ("check, CT", check("ct", ct), IMAGES, ct),
        ("apply, photo", apply("photo", "photo/moving.jpg"), IMAGES, photo),
        ("apply, CT", apply("ct", "ct/scan.nii"), IMAGES, ct),
        ("apply, slide", apply("slide", "slide/scan.tif"), IMAGES, slide),
        ("apply, 4D", apply("bold", "bold/series.nii"), IMAGES, "bold/mean.nii bold/series.nii"),
        (f"apply, {FILES} masks", apply("masks", masks), IMAGES, f"masks/0.png {masks}"),
        (f"apply, {PAIRS} points", apply("ct", "ct/few.csv"), TABLE, "ct/few.csv"),
        (f"apply, {ROWS:,} points", apply("ct", "ct/cells.csv"), TABLE, "ct/cells.csv"),
        ("batch, 1 photo", "batch photo/1.csv --space lps", IMAGES, photo),
        ("batch, 12 photos", "batch photo/12.csv --space lps", IMAGES, twelve),
    ]


def group_rows() -> list[tuple[str, str, str, str]]:
    """The same for the jobs on many images and on surfaces, mostly with the public groups."""

    def files(pattern: str) -> list[str]:
        return [str(path) for path in sorted(Path("groups").glob(pattern))]

    calcium, nissl = (" ".join(files(f"{name}/*")) for name in ("calcium", "nissl_stack"))
    subjects, labels = files("hippocampus/*[0-9].nii.gz"), files("hippocampus/*labels.nii.gz")
    atlases = " ".join(map("--atlas {} {}".format, subjects[1:], labels[1:]))
    cohort, skulls = " ".join(subjects), " ".join(files("skulls/*.ply")[:2])
    return [
        ("series, 20 pictures", f"series {calcium}", IMAGES, calcium),
        ("series, 4D", "series bold/series.nii", IMAGES, "bold/mean.nii bold/series.nii"),
        ("stack, 40 sections", f"stack {nissl}", IMAGES, nissl),
        ("template, 8 subjects", f"template {cohort}", IMAGES, cohort),
        ("label, 7 atlases", f"label {subjects[0]} {atlases}", IMAGES, cohort),
        ("register, two skulls", f"register {skulls} --space lps", START, ""),
    ]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True, capture_output=True)


@cache  # Several rows share a floor.
def seconds(*command: str | Path) -> float:
    first = best_time(lambda: run(*command), 1)
    return first if first > QUICK else min(first, best_time(lambda: run(*command), 2))


def beside_a_floor(name: str, arguments: str, floor: str, files: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours = seconds(GPWARP, *arguments.split(), "-o", f"{folder}/out", "--overwrite")
    least = seconds(sys.executable, "-c", FLOORS[floor], *files.split())
    print(f"{name:30} {ours:6.2f} s  {ours / least:5.1f} times {least:5.2f} s, {floor}", flush=True)


def beside_plastimatch(name: str, suffix: str) -> None:
    fixed, moving = f"cube/fixed{suffix}", f"cube/moving{suffix}"
    ours = f"register {fixed} {moving} {points('cube')} -o result --overwrite"
    theirs = (
        f"lm-warp --fixed {fixed} --input-image {moving} --fixed-landmarks cube/fixed.txt "
        f"--moving-landmarks cube/moving.txt --algorithm tps --output-image warped{suffix}"
    )
    own = best_time(lambda: run(GPWARP, *ours.split()))
    peer = best_time(lambda: run("plastimatch", *theirs.split()))
    detail = f"{own:.2f} s; plastimatch lm-warp {peer:.2f} s"
    report(f"{name}: times faster", peer / own, ">=", 4, detail)


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    groups = datasets().resolve() / "groups"
    compileall.compile_dir(Path(itk_transforms.__file__).parent, quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        make_inputs()
        shutil.copytree(groups, "groups")
        for suffix in ".nii.gz", ".nrrd":
            if wanted(name := f"register, {SIZE}^3 {suffix}, {PAIRS} pairs"):
                beside_plastimatch(name, suffix)
        for name, *row in rows() + group_rows():
            if wanted(name):
                beside_a_floor(name, *row)


if __name__ == "__main__":
    main(sys.argv[1:])
