"""Inputs that must cost no more than their size asks: many frames, and a CT's padding."""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import tifffile

import itk_transforms as gpw
from measure import best_time, peak_memory, report
from no_clicks import large_chests


def frames(folder: Path) -> None:
    """A compressed OME-TIFF of 256² pixels a frame, warped block by block."""
    shift, path = sitk.TranslationTransform(2, [3, 0]), folder / "frames.ome.tif"

    def seconds(count: int) -> float:
        pixels = np.random.default_rng(0).integers(0, 256, (count, 256, 256), np.uint8)
        tifffile.imwrite(path, pixels, metadata={"axes": "TYX"}, compression="zlib")
        output = folder / f"{count}.ome.zarr"
        return best_time(lambda: gpw.warp_large(path, shift, path, output, interpolator="linear"))

    few, many = seconds(200), seconds(800)
    report("800 frames / 200", many / few, "<=", 4.4, f"{many:.1f} s, {few:.1f} s")


def padding(folder: Path) -> None:
    """A chest CT of 512 x 512 x 400 and a bent copy, registered in a process of their own."""
    fixed, moving = (sitk.Clamp(each, sitk.sitkInt16, -1000) for each in large_chests())
    grid = gpw.Grid.of(fixed)
    files = [str(folder / f"{side}.mha") for side in ("fixed", "moving")]
    beyond_circle = np.hypot(*np.indices(grid.size[:2]) - 255.5) > 256

    def cost(is_padded: bool) -> tuple[float, float]:
        for image, file in zip((fixed, moving), files, strict=True):
            voxels = sitk.GetArrayFromImage(image)
            if is_padded:
                voxels[:, beyond_circle] = -3024
            sitk.WriteImage(grid.image(voxels), file)
        code, peaks = f"import itk_transforms as gpw\ngpw.register(*{files})", []
        return best_time(lambda: peaks.append(peak_memory(code)), 2), min(peaks)

    for name, plain, padded in zip(("seconds", "MB"), cost(False), cost(True), strict=True):
        report(
            f"a padded CT / a plain one: {name}",
            padded / plain,
            "<=",
            1,
            f"{padded:.1f}, {plain:.1f}",
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        frames(Path(scratch))
        padding(Path(scratch))
