"""Whole slides: restained ones, pieces of tissue, neighbouring sections, fluorescence, a volume.

Name the parts to run, or none for all. The full sizes need 10 GB in the temporary folder, and a
quarter of an hour to make. `--keep FOLDER` makes them once.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
import slide_sets
from image_sets import cases, kidney
from measure import peak_memory, report
from slide_sets import Warp, laid_out, on_white, tissue_pairs, write_slide, write_volume


def made(path, write, *arguments):
    return path if path.exists() else write(path, *arguments)


def timed(fixed, moving):
    """The mapping; the seconds and peak memory in MB of a process of its own; the file's MB."""
    saved = fixed.with_name("mapping.json")
    code = f"import itk_transforms as gpw\ngpw.register({str(fixed)!r}, {str(moving)!r})"
    start = time.perf_counter()
    memory = peak_memory(f"{code}.save({str(saved)!r})")
    seconds = time.perf_counter() - start
    return gpw.Mapping.load(saved), seconds, memory, saved.stat().st_size / 1e6


def accuracy(name, mapping, fixed, moving, mean):
    errors = np.linalg.norm(mapping(fixed) - moving, axis=1)
    radii = mapping.uncertainty(fixed)
    detail = f"the radius is {np.median(radii):.2f}, and holds {np.mean(errors < radii):.0%}"
    report(f"{name}: mean error", errors.mean(), "<=", mean, detail)
    return errors


def restained(folder):
    seconds = {}
    for size in 20_000, 40_000:
        fixed = made(folder / f"he{size}.ome.tif", write_slide, "he", size)
        moving = made(folder / f"ihc{size}.ome.tif", write_slide, "ihc", size, Warp(size))
        mapping, seconds[size], memory, stored = timed(fixed, moving)
    errors = accuracy("40,000² slide", mapping, *tissue_pairs(size, Warp(size)), 0.3)
    report("its 99th percentile", np.quantile(errors, 0.99), "<=", 1, f"at most {errors.max():.1f}")
    report("its seconds", seconds[size], "<=", 90)
    report("those over a quarter of the area's", seconds[size] / seconds[size // 2], "<=", 4.4)
    report("its peak memory, MB", memory, "<=", 2000)
    report("its mapping, MB", stored, "<=", 100)


def cycles(folder, size=10_000):
    fixed = made(folder / f"c1{size}.ome.tif", write_slide, "cycle1", size)
    moving = made(folder / f"c2{size}.ome.tif", write_slide, "cycle2", size, Warp(size))
    stained = made(folder / f"he{size}.ome.tif", write_slide, "he", size)
    pairs = tissue_pairs(size, Warp(size))
    accuracy("cycles of fluorescence", gpw.register(fixed, moving), *pairs, 0.5)
    accuracy("H&E against fluorescence", gpw.register(stained, moving), *pairs, 0.5)


def volume(folder, size=1500):
    warp = Warp(size, 3, degrees=5, shortest=200)
    fixed = made(folder / f"fixed{size}.ome.zarr", write_volume, size)
    moving = made(folder / f"moving{size}.ome.zarr", write_volume, size, warp)
    mapping, seconds, memory, _ = timed(fixed, moving)
    there = np.random.default_rng(0).uniform(0, size - 1, (20_000, 3))
    inside = (abs(warp(there) - size / 2) < size / 2).all(axis=1)
    accuracy("1,500³ volume", mapping, warp(there)[inside], there[inside], 0.5)
    report("its peak memory, MB", memory, "<=", 2000, f"in {seconds:.0f} s")


def neighbours(folder, zoom=8):
    """Real neighbouring sections, enlarged and given unrelated nuclei."""
    for case in kidney(), *cases("stains"):
        paths = [folder / f"{side}.ome.tif" for side in ("fixed", "moving")]
        for seed, (image, path) in enumerate(zip((case.fixed, case.moving), paths, strict=True)):
            colours = sitk.GetArrayFromImage(image)[..., :3]
            colours = cv2.resize(colours, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
            nuclei = slide_sets.nuclei(10 * seed)
            nuclei = np.tile(nuclei, (4, 4))[: len(colours), : colours.shape[1]]
            nuclei *= (colours.min(axis=-1) < 200) * 0.5
            colours = colours * np.exp(-nuclei[..., None] * np.float32(slide_sets.HAEMATOXYLIN))
            gpw.write_image(np.uint8(colours), path)
        fixed, moving = ((p + 0.5) * zoom - 0.5 for p in (case.fixed_points, case.moving_points))
        full, coarse = (
            np.linalg.norm(mapping(fixed) - moving, axis=1).mean() / zoom
            for mapping in (
                gpw.register(*paths),
                gpw.register(*(gpw.read_image(path, series=2) for path in paths)),
            )
        )
        detail = f"{full:.2f} against {coarse:.2f} px before they were enlarged"
        report(f"{case.name}: error over that of a coarse level", full / coarse, "<=", 1, detail)


def pieces(_, layouts=6, width=500):
    """Three real sections, each against its neighbour. The third is the second's mirror image."""
    sections, rng = [], np.random.default_rng(0)
    for case, is_mirrored in (
        (kidney(), False),
        *zip(cases("stains")[:2], (False, True), strict=True),
    ):
        sides = []
        for image, points in (case.fixed, case.fixed_points), (case.moving, case.moving_points):
            colours, zoom = on_white(image, width)
            points = (points + 0.5) * zoom - 0.5
            if is_mirrored:
                colours, points = colours[:, ::-1].copy(), [width - 1, 0] + points * [-1, 1]
            sides.append((colours, np.c_[points, np.ones(len(points))]))
        sections.append(sides)
    shape, homes = (4 * width, 4 * width), width * np.array([[1.2, 1.3], [2.8, 1.3], [2, 2.7]])
    ratios, returns, flagged, seconds = [], [], 0, []
    while len(seconds) < layouts:
        ways = rng.uniform(0, width / 2, 3) * np.exp(1j * rng.uniform(0, 2 * np.pi, 3))
        places = homes + np.c_[ways.real, ways.imag]
        if min(np.linalg.norm(places - np.roll(places, 1, axis=0), axis=1)) < 1.1 * width:
            continue  # They might touch.
        poses = np.c_[homes, np.zeros(3)], np.c_[places, rng.uniform(-90, 90, 3)]

        def errors(rows, poses=poses):
            slides, points = [], []
            for side in 0, 1:
                own = [sections[row][side] for row in rows]
                slide, matrices = laid_out([each[0] for each in own], poses[side][rows], shape)
                slides.append(slide)
                points.append([each[1] @ m.T for each, m in zip(own, matrices, strict=True)])
            mapping = gpw.register(*slides)
            misses = [
                np.linalg.norm(mapping(a) - b, axis=1).mean() for a, b in zip(*points, strict=True)
            ]
            fixed = np.concatenate(points[0])
            return mapping, misses, abs(mapping.inverse(mapping(fixed)) - fixed).max()

        start = time.perf_counter()
        mapping, together, back = errors([0, 1, 2])
        seconds.append(time.perf_counter() - start)
        ratios += [miss / errors([row])[1][0] for row, miss in enumerate(together)]
        returns.append(back)
        flagged += any(finding.serious for finding in mapping.findings)
    detail = f"median {np.median(ratios):.2f}, in {np.median(seconds):.1f} s; {flagged} flagged"
    report("three pieces: the worst error over that alone", max(ratios), "<=", 1.2, detail)
    report("their landmarks there and back, px", np.max(returns), "<=", 0.01)


def main():
    parts = {part.__name__: part for part in (pieces, neighbours, cycles, restained, volume)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.parts or parts:
            parts[name](arguments.keep or Path(folder))


if __name__ == "__main__":
    main()
