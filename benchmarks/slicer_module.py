"""The Slicer module beside Slicer's own thin-plate transform, on real MRML and slice views.

A drag is timed from the mouse's move in the Moving view to the rendered Result view, 512 pixels
square. The thin-plate gets the same views and mouse, in the direction that needs no inversion.
A pause is the longest turn of the event loop, from the press of a button to its result.
"""

import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from itk_transforms.example import FOLDER
from measure import best_time, report

sys.path.append(str(Path(__file__).parents[1]))
from tests.slicer import scenes
from tests.slicer.desktop.application import Desktop, install
from tests.slicer.desktop.user import User

SIZE, VIEW, MOVES = 256, 512, 20


def start(count):
    """The module, open on two 256³ volumes with this many noisy pairs."""
    desktop = Desktop((VIEW, VIEW))
    desktop.start()
    user, random = User(desktop), np.random.default_rng(count)
    for role in ("fixed_volume", "moving_volume"):
        volume = desktop.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", role)
        slicer.util.updateVolumeFromArray(volume, random.integers(0, 999, (SIZE,) * 3, np.int16))
        volume.SetOrigin([-SIZE / 2] * 3)
        volume.CreateDefaultDisplayNodes()
        user.pick(role, role)
    fixed = random.uniform(-100, 100, (count, 3))
    moving = scenes.truth(fixed) + random.normal(0, 0.5, fixed.shape)
    for role, points in (("fixed_points", fixed), ("moving_points", moving)):
        user.pick(role, scenes.add_points(role, points).GetName())
    return user


def drag(user, transform, views=("Result",)):
    """Updates a second while the first pair's moving point is dragged, and seconds to let go."""
    origin = scenes.positions(user.session.parameters.moving_points)[0]
    user.select(0)
    user.drag("Moving", origin, origin + np.array([1, 0, 0]), release=False)
    steps = iter(range(3 * MOVES))

    def moves():
        for _, step in zip(range(MOVES), steps, strict=False):
            before = transform.GetTransformFromParent()
            user.view("Moving").hover(origin + 3 * np.array([np.cos(step), np.sin(step), 0]))
            user.desktop.idle(1)
            assert transform.GetTransformFromParent() is not before
            for view in views:
                user.view(view).render()

    rate = MOVES / best_time(moves)
    begun = time.perf_counter()
    user.let_go("Moving")
    user.view("Result").render()
    return rate, time.perf_counter() - begun


def use_thin_plate(user):
    """Close the module, and warp the moving volume by a thin-plate that follows the points."""
    parameters, scene = user.session.parameters, user.desktop.scene
    user.desktop.widget.cleanup()
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")

    def fit(*_):
        spline, sides = vtk.vtkThinPlateSplineTransform(), (vtk.vtkPoints(), vtk.vtkPoints())
        for points, markups in zip(sides, user.session.points.nodes, strict=True):
            points.SetData(numpy_to_vtk(scenes.positions(markups), deep=True))
        spline.SetBasisToR()
        spline.SetSourceLandmarks(sides[0])
        spline.SetTargetLandmarks(sides[1])
        node.SetAndObserveTransformFromParent(spline)

    fit()
    parameters.moving_points.AddObserver(slicer.vtkMRMLMarkupsNode.PointModifiedEvent, fit)
    parameters.moving_volume.SetAndObserveTransformNodeID(node.GetID())
    composite = user.view("Result").logic.GetSliceCompositeNode()
    composite.SetForegroundVolumeID(parameters.moving_volume.GetID())
    return node


def dragging(count, target, ratio=None):
    user = start(count)
    transform = user.session.parameters.transform
    ours, release = drag(user, transform)
    three, _ = drag(user, transform, ("Fixed", "Moving", "Result"))
    theirs, _ = drag(user, use_thin_plate(user))
    detail = f"thin-plate {theirs:.1f}; all three views {three:.1f}; release {release:.2f} s"
    report(f"Slicer: updates a second, dragging one of {count} pairs", ours, ">=", target, detail)
    if ratio:
        report("Slicer: the same, times the thin-plate's", ours / theirs, ">=", ratio)
    user.desktop.quit()


def resampling():
    user = start(100)
    fixed, moving = user.session.volumes
    ours = best_time(lambda: user.press("resample"))
    use_thin_plate(user)
    resample = slicer.vtkSlicerVolumesLogic.ResampleVolumeToReferenceVolume
    theirs = best_time(lambda: resample(moving, fixed))
    what = "Slicer: resampling 256³, 100 pairs, times the thin-plate's"
    report(what, theirs / ours, ">=", 8, f"{ours:.2f} s and {theirs:.2f} s")
    user.desktop.quit()


def brains(size):
    """The module, open on the example's two images with so many voxels, and no pairs."""
    desktop = Desktop((VIEW, VIEW))
    desktop.start()
    user = User(desktop)
    from GPWarpLib.scene import volumes

    for side in ("fixed", "moving"):
        image = sitk.Cast(sitk.ReadImage(FOLDER / f"{side}.nii.gz"), sitk.sitkInt16)
        spacing = np.multiply(image.GetSpacing(), image.GetSize()) / size
        geometry = image.GetOrigin(), spacing.tolist(), image.GetDirection()
        volume = desktop.scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", side)
        volumes.set_image(
            volume, sitk.Resample(image, size, sitk.Transform(), sitk.sitkLinear, *geometry)
        )
        volume.CreateDefaultDisplayNodes()
        user.pick(f"{side}_volume", side)
    user.view("Result").render()
    return user


def correcting():
    user = brains((SIZE,) * 3)
    user.press("register")
    user.press("place")
    for offset in ((0, 0, 0), (30, 20, 0), (-30, -20, 0)):
        user.click("Fixed", np.add(user.view("Fixed").centre, offset))
        user.press("confirm")
    user.press("place")
    rate, release = drag(user, user.session.parameters.transform)
    what = "Slicer: updates a second, dragging on a dense result"
    report(what, rate, ">=", 15, f"release {release:.2f} s")
    user.desktop.quit()


def pauses():
    user = brains((512, 512, 400))
    for button in ("register", "resample"):
        times = [time.perf_counter()]
        user.press(button, wait=False)
        times.append(time.perf_counter())
        while user.is_waiting:
            user.desktop.idle(1)
            times.append(time.perf_counter())
        assert user.session.mapping and user.told(button) in ("", "Made moving warped.")
        what, detail = (
            f"Slicer: longest pause in {button}, 512 x 512 x 400, s",
            f"of {np.ptp(times):.1f} s",
        )
        report(what, np.diff(times).max(), "<=", 0.3, detail)
    user.desktop.quit()


if __name__ == "__main__":
    sys.modules["threadpoolctl"] = None  # Slicer does not bundle it.
    install()
    parts = {
        "30": lambda: dragging(30, 20),
        "300": lambda: dragging(300, 10, 5),
        "resample": resampling,
        "correct": correcting,
        "pauses": pauses,
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
