"""The public pairs of images, and the score of any fixed-to-moving function on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.voxels.grid import Grid
from measure import datasets

FOLDERS = (
    *("lung", "liver", "brains", "brain_slices", "stains", "retina", "glioma", "ultrasound"),
    *("abdomen_mr", "abdomen_ct_mr", "neck", "heart", "hippocampus", "head_ct_mr", "flair_t1"),
    *("chest_xray", "cephalogram", "ct_mr_slices", "pet_mr_slices", "harmonic", "em_sections"),
)
SETS = (*FOLDERS, "templates", "kidney", "ct_other_mr")


@dataclass(frozen=True)
class Case:
    """Two images and the truth: landmarks, (N, D) on each side, or a label map on each side."""

    name: str
    fixed: sitk.Image
    moving: sitk.Image
    fixed_points: np.ndarray | None = None
    moving_points: np.ndarray | None = None
    fixed_labels: sitk.Image | None = None
    moving_labels: sitk.Image | None = None

    @property
    def unit(self) -> str:
        if self.fixed_points is None:
            return "Dice"
        return "px" if self.fixed.GetDimension() == 2 else "mm"

    def errors(self, function: Callable) -> np.ndarray:
        """The distance at each landmark, in the moving space."""
        return np.linalg.norm(function(self.fixed_points) - self.moving_points, axis=1)

    def dice(self, function: Callable) -> float:
        """The mean overlap of the labels that both maps have, with nearest neighbours."""
        fixed, moving = map(sitk.GetArrayViewFromImage, (self.fixed_labels, self.moving_labels))
        grid, target, warped = Grid.of(self.fixed_labels), Grid.of(self.moving_labels), []
        for flat in np.array_split(np.arange(fixed.size), fixed.size // 2**18 + 1):
            index = target.to_index(function(grid.points(flat))).round().astype(int)
            inside = ((index >= 0) & (index < target.size)).all(axis=1)
            warped.append(moving[*(index * inside[:, None]).T[::-1]] * inside)
        first, second = fixed.ravel(), np.concatenate(warped)
        masks = ((first == n, second == n) for n in np.intersect1d(fixed, moving) if n)
        return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in masks]))

    def score(self, function: Callable) -> float:
        """The mean distance, or the mean Dice, of a function from fixed to moving points."""
        return self.dice(function) if self.unit == "Dice" else float(self.errors(function).mean())


def cases(name: str) -> list[Case]:
    """The cases of one of the `SETS`. Pictures have a spacing of 1."""
    if name == "templates":
        return [templates()]
    if name == "kidney":
        return [kidney()]
    if name == "ct_other_mr":
        return ct_other_mr()
    return [case_of(folder) for folder in sorted((datasets() / "images" / name).iterdir())]


def ct_other_mr() -> list[Case]:
    """The CT of abdomen_ct_mr against each of abdomen_mr's six people, scored on the liver."""
    (case,) = cases("abdomen_ct_mr")
    sides = [
        side
        for each in cases("abdomen_mr")
        for side in ((each.fixed, each.fixed_labels), (each.moving, each.moving_labels))
    ]
    return [
        replace(case, name=f"ct_other_mr/{n}", moving=image, moving_labels=labels)
        for n, (image, labels) in enumerate(sides)
    ]


def kidney() -> Case:
    """Two stains of a rat's kidney."""
    names = [datasets() / "histology" / f"Rat-Kidney_{stain}" for stain in ("HE", "PanCytokeratin")]
    images = [_image(Path(f"{name}.jpg")) for name in names]
    tables = [np.loadtxt(f"{name}.csv", delimiter=",", skiprows=1) for name in names]
    return Case("kidney", *images, *(table[:69, 1:] for table in tables))


def templates() -> Case:
    """The shipped brains, MNI152 and Colin27, without pairs 29 and 30, which are outliers."""
    names = [datasets() / "brain" / side for side in ("fixed", "moving")]
    images = [_image(Path(f"{name}.nii.gz")) for name in names]
    points = [gpw.read_landmarks(f"{name}.fcsv").points for name in names]
    return Case("templates", *images, *(np.delete(side, [28, 29], axis=0) for side in points))


def case_of(folder: Path) -> Case:
    def both(suffix):
        return [_image(next(folder.glob(f"{side}{suffix}.*"))) for side in ("fixed", "moving")]

    case = Case(f"{folder.parent.name}/{folder.name}", *both(""))
    if (folder / "pairs.csv").exists():
        x, y = np.hsplit(np.loadtxt(folder / "pairs.csv", delimiter=",", skiprows=1), 2)
        return replace(case, fixed_points=x, moving_points=y)
    fixed, moving = both("_labels")
    return replace(case, fixed_labels=fixed, moving_labels=moving)


def _image(path: Path) -> sitk.Image:
    image = gpw.read_image(path)
    if path.suffix in (".png", ".jpg"):
        image.SetSpacing((1, 1))
    return image
