"""The Slicer module at its panel, on real MRML and slice views, without numba, which Slicer lacks.

    python benchmarks/slicer_module.py [small ct picture pairs mesh drag]

A feature is timed once, from the press of its button until nothing goes on in the background. Its
peer does the same work in the same run: bare calls of the library, Slicer's own thin-plate spline,
or Slicer on the scene without a registration. The ratio adds `PAUSE` to the peer's time, because
the panel needs a moment however small the job is.

A drag is timed from the mouse's move in the Moving view to the rendered Result view, 512 pixels
square. The thin-plate gets the same views and mouse, in the direction that needs no inversion.
It is that of Bookstein (1989), with the kernel r that suits three dimensions.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
import slicer
from skimage.data import immunohistochemistry

import itk_transforms as gpw
from itk_transforms.images.spline import exported, to_sitk
from itk_transforms.voxels.grid import covering
from measure import best_time, report
from synthetic import example_brains

sys.path.append(str(Path(__file__).parents[1]))
from tests.slicer import scenes
from tests.slicer.desktop.application import Desktop, install
from tests.slicer.desktop.user import User
from tests.slicer.scenes import LPS

VIEW, MOVES = 512, 10
PAUSE = 0.3  # Seconds that a user hardly notices.
SIDES = "fixed", "moving"


def once(work):
    return best_time(work, repeats=1)


def pictures(size, count):
    """A stained section, enlarged, and a bent copy of it; each as Slicer holds it, in one slice."""
    small = sitk.GetImageFromArray(immunohistochemistry()[None], isVector=True)
    small.SetSpacing([size / small.GetWidth()] * 2 + [1])
    moving = covering(gpw.Grid.of(small), (size, size, 1)).sample(small)
    fixed = np.random.default_rng(count).uniform(0.1, 0.9, (count, 3)) * (size, size, 0)
    bent = fixed + size / 100 * np.sin(7 * fixed[:, [1, 0, 2]] / size)
    return [gpw.resample(moving, gpw.fit(fixed, bent), moving), moving], (fixed, bent)


def spheres(count):
    """No images, so that `Case` takes two meshes of a million points, and pairs on them."""
    fixed = np.random.default_rng(count).normal(size=(count, 3))
    fixed *= 80 / np.linalg.norm(fixed, axis=1, keepdims=True)
    return [], (fixed, scenes.truth(fixed))


class Case:
    """The module, open on two images or meshes. The pairs, in LPS, are in two lists beside them."""

    def __init__(self, name, images, pairs, folder):
        from GPWarpLib.scene import filling

        self.name, self.images, self.pairs, self.folder = name, images, pairs, folder
        self.desktop = Desktop((VIEW, VIEW))
        self.desktop.start()
        self.user = User(self.desktop)
        self.session = self.user.session
        for number, side in enumerate(SIDES):
            scenes.add_points(f"{side} points", pairs[number] * LPS)
            if not images:
                scenes.add_sphere(side, 80, resolution=1000)
                continue
            kind = "Vector" if images[number].GetNumberOfComponentsPerPixel() > 1 else "Scalar"
            volume = self.desktop.scene.AddNewNodeByClass(f"vtkMRML{kind}VolumeNode", side)
            filling.set_image(volume, images[number])
            volume.CreateDefaultDisplayNodes()
        self.choose("volume", "{}")

    def choose(self, role, name):
        for side in SIDES:
            self.user.pick(f"{side}_{role}", name.format(side))

    def compare(self, feature, ours, peer, theirs):
        detail = f"{ours:.2f} s; {peer} {theirs:.2f} s"
        what = f"Slicer, {self.name}: {feature}, times as long"
        report(what, ours / (theirs + PAUSE), "<=", 1.5, detail)

    def press(self, feature, button, library):
        """Time a button beside the library."""
        ours = once(lambda: self.user.press(button))
        assert self.session.mapping and self.user.told(button)[:4] in ("", "Made")
        self.compare(feature, ours, "library", once(library))

    def save(self, feature, button, name, library):
        ours = once(lambda: self.user.save(button, self.folder / name))
        assert self.user.told(button).startswith("Saved")
        self.compare(feature, ours, "library", once(lambda: library(f"{self.folder}/bare-{name}")))

    def fitted(self, fixed, moving, **options):
        """All that the module asks of the library for a fit: the mapping, B-splines and checks."""
        mapping = gpw.fit(fixed, moving, **options)
        exported(mapping, self.session.output.domain)
        gpw.find_folding(mapping, self.session.region)
        if self.images:
            gpw.diagnose(mapping, *self.images)

    def fit(self):
        ours = once(lambda: self.choose("points", "{} points"))
        self.compare("fit", ours, "library", once(lambda: self.fitted(*self.pairs)))
        self.user.select(0)
        self.user.press("delete")
        self.press("undo", "undo", lambda: self.fitted(*self.pairs))

    def maps(self):
        mapping, (fixed, moving) = self.session.mapping, self.images
        coarse = gpw.Grid.of(fixed).at_most(100_000)
        self.press(
            "uncertainty", "show_uncertainty", lambda: gpw.uncertainty_image(mapping, coarse)
        )
        self.user.press("show_uncertainty")
        self.press(
            "doubtful places",
            "next_doubt",
            lambda: gpw.suggest_landmarks(mapping, fixed, count=10, moving=moving),
        )

    def resample(self):
        mapping, (fixed, moving) = self.session.mapping, self.images
        self.press("resample", "resample", lambda: gpw.resample(moving, mapping, fixed))
        self.desktop.scene.RemoveNode(self.session.resampled[0])

    def files(self):
        mapping, images = self.session.mapping, dict(zip(SIDES, self.images, strict=False))
        write_transform = to_sitk(exported(mapping, self.session.output.domain)).WriteTransform

        def write_report(path):
            gpw.write_report(gpw.evaluate(mapping, **images), path)

        self.save("save transform", "save_transform", "warp.h5", write_transform)
        self.save("save mapping", "export_mapping", "mapping.json", mapping.save)
        self.save("save report", "save_report", "report.html", write_report)

    def register(self):
        """Time Register with no pairs."""
        self.choose("points", "New {} list")
        self.press("Register", "register", lambda: gpw.register(*self.images))

    def correct(self):
        start, fixed = self.session.mapping, self.pairs[0][:1]
        moving = start(fixed) + 3 * self.session.region.spacing * (1, 1, 0)
        self.user.press("place")
        self.user.click("Fixed", fixed[0] * LPS)
        ours = once(lambda: (self.user.click("Moving", moving[0] * LPS), self.user.wait()))
        self.user.press("place")
        assert self.user.statuses == ["Pinned"]
        theirs = once(lambda: gpw.fit(fixed, moving, initial=start, trusted=[0]))
        self.compare("correct with a click", ours, "library", theirs)

    def reopen(self):
        """The seconds to save the scene and open it again."""
        path = self.folder / "scene.mrb"
        return once(lambda: (self.desktop.save(path), self.desktop.load(path), self.user.wait()))

    def harden(self):
        """Harden copies of the moving data. The thin-plate goes the way that needs no inversion."""
        scene, parameters = self.desktop.scene, self.session.parameters
        fixed, moving = (side * LPS for side in self.pairs)
        spline = scenes.thin_plate(*((fixed, moving) if self.images else (moving, fixed)))
        thin_plate = scenes.add_warp("thin-plate", spline if self.images else spline.GetInverse())
        times = []
        for transform in (parameters.transform, thin_plate):
            copy = scene.AddNewNodeByClass(parameters.moving_volume.GetClassName())
            copy.CopyContent(parameters.moving_volume)
            copy.SetAndObserveTransformNodeID(transform.GetID())
            times.append(once(copy.HardenTransform))
            scene.RemoveNode(copy)
        scene.RemoveNode(thin_plate)
        self.compare("harden", times[0], "thin-plate", times[1])

    def drag(self, transform=None, views=("Result",)):
        """Updates a second while the first moving point is dragged, and the seconds to let go."""
        user, parameters = self.user, self.session.parameters
        transform = transform or parameters.transform
        origin = scenes.positions(parameters.moving_points)[0]
        user.select(0)
        user.drag("Moving", origin, np.add(origin, (1, 0, 0)), release=False)
        angles = iter(range(2 * MOVES))

        def moves():
            for _, angle in zip(range(MOVES), angles, strict=False):
                before = transform.GetTransformFromParent()
                user.view("Moving").hover(origin + 3 * np.array([np.cos(angle), np.sin(angle), 0]))
                self.desktop.idle(1)
                assert transform.GetTransformFromParent() is not before
                for view in views:
                    user.view(view).render()

        rate = MOVES / best_time(moves, repeats=2)
        release = once(lambda: (user.let_go("Moving"), user.view("Result").render()))
        user.wait()
        return rate, release

    def use_thin_plate(self):
        """Close the module, and warp the moving volume by a thin-plate that follows the points."""
        lists, moving = self.session.points.nodes, self.session.volumes[1]
        self.desktop.widget.cleanup()

        def fit():
            return scenes.thin_plate(*map(scenes.positions, lists))

        node = scenes.add_warp("thin-plate", fit(), moving)
        event = slicer.vtkMRMLMarkupsNode.PointModifiedEvent
        lists[1].AddObserver(event, lambda *_: node.SetAndObserveTransformFromParent(fit()))
        self.user.view("Result").logic.GetSliceCompositeNode().SetForegroundVolumeID(moving.GetID())
        return node


def every_feature(case, many_pairs=False):
    """With `many_pairs`, the thin-plate takes too long to harden, and Register is no different."""
    bare = case.reopen()
    case.fit()
    if case.images:
        case.maps()
        case.resample()
    case.files()
    if not many_pairs:
        case.harden()
    case.compare("save and reopen", case.reopen(), "unregistered", bare)
    if case.images and not many_pairs:
        case.register()
        case.correct()
    case.desktop.quit()


def large_ct(case):
    """Slicer itself would take most of the time to harden this, or to save it in a scene."""
    case.fit()
    case.maps()
    case.resample()
    case.files()
    case.register()
    case.correct()
    case.desktop.quit()


def beside_thin_plate(folder):
    for count, target in ((30, 20), (300, 10)):
        case = Case("256³", *example_brains((256,) * 3, count), folder)
        case.choose("points", "{} points")
        ours, release = case.drag()
        three, _ = case.drag(views=("Fixed", "Moving", "Result"))
        theirs, _ = case.drag(case.use_thin_plate())
        detail = f"thin-plate {theirs:.1f}; all three views {three:.1f}; release {release:.2f} s"
        report(
            f"Slicer: updates a second, dragging one of {count} pairs", ours, ">=", target, detail
        )
        case.desktop.quit()
    report("Slicer: the same, times the thin-plate's", ours / theirs, ">=", 5)


PARTS = {
    "small": lambda folder: every_feature(Case("64³", *example_brains((64,) * 3, 20), folder)),
    "ct": lambda folder: large_ct(
        Case("512 x 512 x 400", *example_brains((512, 512, 400), 100), folder)
    ),
    "picture": lambda folder: every_feature(Case("4,000² RGB", *pictures(4000, 30), folder)),
    "pairs": lambda folder: every_feature(
        Case("1,000 pairs", *example_brains((64,) * 3, 1000), folder), many_pairs=True
    ),
    "mesh": lambda folder: every_feature(Case("million-point mesh", *spheres(100), folder)),
    "drag": beside_thin_plate,
}

if __name__ == "__main__":
    sys.modules.update(numba=None, threadpoolctl=None)  # Slicer bundles neither.
    install()
    for name in sys.argv[1:] or PARTS:
        with TemporaryDirectory() as folder:
            PARTS[name](Path(folder))
