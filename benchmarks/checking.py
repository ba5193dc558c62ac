"""Whether `evaluate` finds what is wrong with a transform, and how large and quick its report is.

`finding`: each public pair with landmarks is registered with no clicks, and then spoiled: inverted,
put between RAS and LPS flips, given a local bump, or given a lesion whose two copies do not meet.
Pairs that `register` refuses are left out.

`report`: the two brain templates, resampled to 256³ and given noise, are registered. Their report
is written, and opened in Chromium with no GPU.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from image_sets import cases
from itk_transforms.points.arrays import rms_radius
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import Grid, covering
from measure import best_time, report

sys.path.append(str(Path(__file__).parents[1]))
from tools.browser import Page, launch

SETS = ("lung", "liver", "glioma", "ultrasound", "templates", "stains", "kidney", "retina")
PLACES = 3  # For each pair.
# In RMS radii of the anatomy:
BUMPS = {"bump": (0.2, 0.08), "large bump": (0.25, 0.33)}  # Standard deviation, and shift.
LESION, APART = 0.1, 0.33  # Its radius, and the distance between its copies.
NOISE = 0.02  # Of the brightest value. Templates are smoother than scans, and would pack better.
FRAMES = 60

# Move the pointer once in every frame, during a drag that the driver has begun.
DRAG = """
const [canvas, frames, done] = arguments;
const { left, top, width, height } = canvas.getBoundingClientRect();
const start = performance.now();
(function move(n) {
  if (n === frames) return done(performance.now() - start);
  const clientX = left + width / 2 + 60 * Math.sin(n / 5);
  const clientY = top + height / 2 + 60 * Math.cos(n / 5);
  canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, isPrimary: true }));
  requestAnimationFrame(() => move(n + 1));
})(0);
"""


def bump(grid, centre, width, shift):
    nodes = grid.at_most(2**15)
    heights = np.exp(-((nodes.points() - centre) ** 2).sum(axis=1) / (2 * width**2))
    vectors = np.outer(heights, shift).reshape(*nodes.size[::-1], -1)
    return Spline(np.eye(grid.dimension + 1), nodes, vectors, 1, bounded=True)


def with_lesion(image, centre, size):
    """With a ball of its darkest or its brightest value, whichever is farther from its median."""
    grid, voxels = Grid.of(image), sitk.GetArrayFromImage(image)
    low, middle, high = np.percentile(voxels, [0.5, 50, 99.5])
    ball = np.linalg.norm(grid.points() - centre, axis=1).reshape(grid.size[::-1]) < size
    voxels[ball] = low if middle - low > high - middle else high
    return grid.image(voxels)


def found_at(name, evaluation, places, tolerance):
    regions = evaluation.disagreement.regions
    near = [np.linalg.norm(each.centre - places, axis=1).min() < tolerance for each in regions]
    yield f"{name}, the first region is there", any(near[:1])
    yield f"{name}, some region is there", any(near)


def trials(case, sound):
    """Each trial's name, and whether something was found."""
    images = {"fixed": case.fixed, "moving": case.moving}
    flip = gpw.Affine(np.diag([-1, -1, 1, 1][: sound.dimension + 1]))
    versions = {"sound": sound, "backwards": sound.inverted(), "flipped": flip @ sound @ flip}
    for name, transform in versions.items():
        by_points = gpw.evaluate(transform, case.fixed_points, case.moving_points).diagnosis
        yield f"{name}, diagnosed by landmarks", bool(by_points)
        yield f"{name}, diagnosed by images", bool(gpw.evaluate(transform, **images).diagnosis)

    plain, random = gpw.evaluate(sound, **images), np.random.default_rng(0)
    size, middle = rms_radius(plain.samples(500)), plain.samples(500).mean(axis=0)
    for centre in random.choice(case.fixed_points, PLACES, replace=False):
        way = random.normal(size=sound.dimension)
        way *= size / np.linalg.norm(way)
        for name, (width, height) in BUMPS.items():
            bumped = sound @ bump(plain.domain, centre, width * size, height * way)
            yield from found_at(name, gpw.evaluate(bumped, **images), [centre], 2 * width * size)
            yield from found_at(f"no {name}", plain, [centre], 2 * width * size)

        other = centre + APART * way * np.sign(way @ (middle - centre))  # It stays in the anatomy.
        fixed = with_lesion(case.fixed, centre, LESION * size)
        moving = with_lesion(case.moving, sound(other), LESION * size * sound.stretch)
        lesioned = gpw.evaluate(sound, fixed=fixed, moving=moving)
        for name, found in ("lesion", lesioned), ("no lesion", plain):
            yield from found_at(name, found, [centre, other], 2 * LESION * size)


def registered(case):
    try:
        return chain(gpw.register(case.fixed, case.moving))
    except ValueError:
        return None


def finding():
    found, tried = Counter(), Counter()
    for name in SETS:
        for case in cases(name):
            for trial, outcome in trials(case, sound) if (sound := registered(case)) else ():
                found.update({(trial, name): int(outcome), (trial, "all"): int(outcome)})
                tried.update([(trial, name), (trial, "all")])
    for trial in [trial for trial, name in tried if name == "all"]:
        counts = (f"{n} {found[trial, n]}/{tried[trial, n]}" for n in ("all", *SETS))
        if trial.startswith("sound"):
            report(trial, found[trial, "all"], "<=", 0, ", ".join(counts))
        else:
            print(f"{trial:42} {', '.join(counts)}")


def as_a_scan(image, random):
    grid = covering(Grid.of(image), (256,) * 3)
    voxels = sitk.GetArrayFromImage(grid.sample(image, pixel_type=sitk.sitkFloat32))
    noise = random.standard_normal(voxels.shape, np.float32) * NOISE * voxels.max()
    return grid.image(voxels + noise)


def size_and_speed():
    (case,), random = cases("templates"), np.random.default_rng(0)
    images = {side: as_a_scan(getattr(case, side), random) for side in ("fixed", "moving")}
    mapping = gpw.register(*images.values())
    start = time.perf_counter()
    found = gpw.evaluate(mapping, case.fixed_points, case.moving_points, **images)
    found.to_json(), found.summary()
    measuring = f"after {time.perf_counter() - start:.2f} s for the measures that it shows"
    with tempfile.TemporaryDirectory() as folder, launch("chromium", Path(folder)) as browser:
        path = Path(folder, "report.html")
        seconds = best_time(lambda: gpw.write_report(found, path))
        report("report of a 256³ pair, MB", path.stat().st_size / 1e6, "<=", 15)
        report("writing it, s", seconds, "<=", 1.5, measuring)
        report(
            "from opening it to six drawn panels, s",
            best_time(lambda: Page(browser, path)),
            "<=",
            1,
        )
        page = Page(browser, path)
        page.press("tr.landmark a")
        page.actions.click_and_hold(page.find("#after")).perform()
        seconds = browser.execute_async_script(DRAG, page.find("#after"), FRAMES) / 1000
        report("frames a second in a drag", FRAMES / seconds, ">=", 30)


if __name__ == "__main__":
    parts = {"finding": finding, "report": size_and_speed}
    for name in sys.argv[1:] or parts:
        parts[name]()
