"""`gpwarp register` on the example's brains, with no clicks: its time beside the library's, the
size of its files, and how far ITK's reading of each transform lies from the mapping.
"""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.voxels.content import foreground_mask
from measure import best_time, report

GPWARP = Path(sys.executable).with_name("gpwarp")
FIXED, MOVING = FOLDER / "fixed.nii.gz", FOLDER / "moving.nii.gz"
SCRIPT = """
import sys, itk_transforms as gpw
fixed, moving = map(gpw.read_image, sys.argv[1:])
gpw.resample(moving, gpw.register(fixed, moving), fixed)
"""


def seconds(*command: str | Path) -> float:
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), 2)


def times(folder: Path) -> None:
    command = seconds(GPWARP, "register", FIXED, MOVING, "-o", folder, "--overwrite")
    images = gpw.read_image(FIXED), gpw.read_image(MOVING)
    libraries = {
        "gpw.register alone": best_time(lambda: gpw.register(*images), 2),
        "a script that reads and resamples": seconds(sys.executable, "-c", SCRIPT, FIXED, MOVING),
    }
    for name, library in libraries.items():
        detail = f"{command:.2f} s; {library:.2f} s"
        report(f"the command, in times {name}", command / library, "<=", 1.3, detail)


def sizes(folder: Path) -> None:
    each = {path.name: path.stat().st_size / 1e6 for path in sorted(folder.iterdir())}
    detail = ", ".join(f"{name} {size:.1f}" for name, size in each.items())
    report("all files, MB", sum(each.values()), "<", 40, detail)


def errors(path: Path, exact: gpw.Transform, image: sitk.Image) -> None:
    """At every voxel of the anatomy, and at a random point within each of them."""
    grid, transform = gpw.Grid.of(image), sitk.ReadTransform(path)
    anatomy = sitk.GetArrayFromImage(grid.sample(foreground_mask(image), sitk.sitkNearestNeighbor))
    voxels = grid.points(np.flatnonzero(anatomy))
    offsets = np.random.default_rng(0).uniform(-0.5, 0.5, voxels.shape) * grid.spacing
    for where, points in ("at", voxels), ("between", voxels + offsets @ grid.direction.T):
        found = [transform.TransformPoint(point) for point in points.tolist()]
        off = np.linalg.norm(found - exact(points), axis=1) / grid.spacing.min()
        detail = f"mean {off.mean():.4f}; {np.mean(off > 0.5):.3%} of {len(off):,} are over 0.5"
        report(f"{path.name}: worst error {where} the voxels", off.max(), "<=", 0.5, detail)


def main() -> None:
    compileall.compile_dir(Path(gpw.__file__).parent, quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as name:
        times(folder := Path(name))
        sizes(folder)
        mapping = gpw.Mapping.load(folder / "mapping.json")
        errors(folder / "transform.h5", mapping, gpw.read_image(FIXED))
        errors(folder / "inverse.h5", mapping.inverted(), gpw.read_image(MOVING))


if __name__ == "__main__":
    main()
