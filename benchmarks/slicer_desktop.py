"""The Slicer module in the application, under a real mouse.

    python benchmarks/slicer_desktop.py SLICER [drag resample pauses]

An update is a drawing of the Result view with another transform than the last, while the mouse
circles without a stop. A pause is the longest time for which the event loop does not turn, from
the press of a button to its result. The peer is Slicer's thin-plate spline through the same pairs,
in the direction that needs no inversion.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from measure import report
from synthetic import example_brains

sys.path.append(str(Path(__file__).parents[1]))
from tools.slicer_window import Window

SLICER_TESTS = Path(__file__).resolve().parents[1] / "tests" / "slicer"
SIDES, LPS = ("fixed", "moving"), np.array([-1, -1, 1])
PAUSE, MOVES = 0.3, 600  # Seconds; moves of the mouse, 5 ms apart.

ADD_POINTS = """
node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", "{side} points")
slicer.util.updateMarkupsControlPointsFromArray(node, np.array({points}))"""
COUNT_UPDATES = """
session, drawn = module().logic.session, {}
def count(*_):
    drawn.setdefault(session.parameters.transform.GetTransformFromParent(), time.perf_counter())
view("Result").sliceView().renderWindow().AddObserver("EndEvent", count)"""
THIN_PLATE = """
import sys
sys.path.append({folder!r})
import scenes
session = module().logic.session
spline = scenes.thin_plate(*map(scenes.positions, session.points.nodes))
warp = scenes.add_warp("thin-plate", spline)
fixed, moving = session.volumes
module().cleanup()
moving.SetAndObserveTransformNodeID(warp.GetID())
start = time.perf_counter()
slicer.vtkSlicerVolumesLogic.ResampleVolumeToReferenceVolume(moving, fixed)
time.perf_counter() - start"""


def load(window, size, count):
    """Choose the example's brains with so many voxels. The pairs are in two lists beside them."""
    for side, image, points in zip(SIDES, *example_brains(size, count), strict=True):
        sitk.WriteImage(image, path := window.folder / f"{side}.nrrd")
        window.ask(f"slicer.util.loadVolume({str(path)!r})")
        window.ask(ADD_POINTS.format(side=side, points=(points * LPS).tolist()))
        window.pick(f"{side}_volume", side)


def use_pairs(window):
    for side in SIDES:
        window.pick(f"{side}_points", f"{side} points")


def timed(window, button):
    """The seconds from the release of a button to its result, and the longest pause in them."""
    window.point_at(*window.ask(f"control({button!r})"))
    window.ask(
        f"marks = []; panel = module().panel\n"
        f"panel.{button}.connect('pressed()', lambda: marks.append(time.perf_counter()))"
    )
    window.do("click", 1)
    window.wait()
    times, busy = np.array(window.ask("[each for each in beats if each[0] > marks[0]]")).T
    times = [window.ask("marks[0]"), *times[: np.flatnonzero(busy)[-1] + 3]]
    return np.ptp(times), np.diff(times).max()


def drag(window):
    load(window, (256,) * 3, 1)
    window.press("register")
    window.press("place")
    window.click("in_view('Fixed', [-10, 10, 20])")
    window.press("confirm")
    window.press("place")
    start = window.ask("in_view('Moving', points('moving')[0])")
    window.point_at(*start)
    window.do("mousedown", 1)
    window.ask(COUNT_UPDATES)
    angles = np.arange(MOVES) / 10
    places = (start + 12 * np.c_[np.cos(angles), np.sin(angles)]).round().astype(int)
    moves = "".join(f"mousemove {x} {y} sleep 0.005\n" for x, y in places)
    subprocess.run(["xdotool", "-"], input=moves, text=True, check=True)
    times = window.ask("list(drawn.values())")
    window.do("mouseup", 1)
    rate = (len(times) - 1) / np.ptp(times)
    report("Slicer: updates a second, dragging on a dense result", rate, ">=", 20)


def resample(window):
    load(window, (256,) * 3, 100)
    use_pairs(window)
    (ours, _), theirs = (
        timed(window, "resample"),
        window.ask(THIN_PLATE.format(folder=str(SLICER_TESTS))),
    )
    what = "Slicer: resampling 256³, 100 pairs, times the thin-plate's"
    report(what, theirs / ours, ">=", 8, f"{ours:.2f} s and {theirs:.2f} s")


def pauses(window):
    for size in (256,) * 3, (512, 512, 400):
        window.ask("slicer.mrmlScene.Clear()")
        load(window, size, 1)
        for button in "register", "resample":
            seconds, pause = timed(window, button)
            what = f"Slicer, {size}: longest pause in {button}, s"
            report(what, pause, "<=", PAUSE, f"of {seconds:.1f} s")


if __name__ == "__main__":
    executable, *names = sys.argv[1:]
    for name in names or ["drag", "resample", "pauses"]:
        with TemporaryDirectory() as folder:
            window = Window(folder).start(executable)
            try:
                globals()[name](window)
            finally:
                window.process.kill()
