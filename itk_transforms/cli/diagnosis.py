"""Mistakes that spoil every pair alike, which outlier rejection therefore cannot see."""

import itertools
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.landmarks.listing import flip
from itk_transforms.files.landmarks.probe import grey_at, inside
from itk_transforms.images.content import tissue
from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats, radius
from itk_transforms.points.landmarks import Landmarks, name_rows
from itk_transforms.points.mapping import Mapping

OVERRIDE = "If that is as it should be, add --no-check"
_SIDES = ("fixed", "moving")
_PATCHES = 120
_WIDE, _NARROW = 0.12, 0.07  # A patch's radius, as a share of the specimen's.


def check_inside(fixed: Landmarks, moving: Landmarks, fixed_grid: Grid, moving_grid: Grid) -> None:
    """Refuse points outside their image, and say what would bring them in."""
    sides = {"fixed": (fixed, fixed_grid), "moving": (moving, moving_grid)}
    outside = {side: ~inside(marks.points, grid) for side, (marks, grid) in sides.items()}
    wrong = {side: sides[side] for side in sides if outside[side].any()}
    if not wrong:
        return
    problem = " and ".join(
        f"{outside[side].sum()} of the {len(marks)} {side} landmarks fall outside the {side} image "
        f"({name_rows(marks, np.flatnonzero(outside[side]), most=5)})"
        for side, (marks, _) in wrong.items()
    )
    cures = []
    if all(inside(flip(marks.points), grid).all() for marks, grid in wrong.values()):
        cures.append(_Reading(tuple(wrong)).cure)
    if inside(fixed.points, moving_grid).all() and inside(moving.points, fixed_grid).all():
        cures.append(_EXCHANGED.cure)
    many = all(outside[side].mean() > 0.25 for side in wrong)
    if many and all(inside(grid.to_physical(m.points), grid).all() for m, grid in wrong.values()):
        cures.append("their numbers as pixels or voxels: give --space index")
    cure = f" All would be inside with {'; or with '.join(cures)}." if cures else ""
    raise ValueError(f"{problem}.{cure or ' Correct or remove them.'} {OVERRIDE}")


def check_agreement(mapping: Mapping, fixed: sitk.Image, moving: sitk.Image) -> None:
    """Refuse landmarks that align the images far better when flipped or exchanged.

    An image about the origin, such as a brain template, holds its points either way. So patches
    of the fixed image are compared with where each reading sends them: wide ones all over the
    specimen, and narrow ones at the places that the other reading says were clicked.
    """
    mask = tissue(fixed)
    cells = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1]
    everywhere = Grid.of(mask).to_physical(np.random.default_rng(0).permutation(cells)[:_PATCHES])
    rows = mapping.rows[:: len(mapping.rows) // _PATCHES + 1]
    size = radius(everywhere)

    def agreement(reading: _Reading, sites: Floats, reach: float) -> Floats:
        return _agreement(fixed, moving, sites, reach * size, *reading.apply(mapping, sites))

    given, evidence = agreement(_Reading(), everywhere, _WIDE), {}
    for reading in _MISTAKES:
        other, clicks = agreement(reading, everywhere, _WIDE), reading.fixed_points(mapping)[rows]
        if other.sum() > 0.8 * given.sum():
            locally = (agreement(r, clicks, _NARROW) for r in (reading, _Reading()))
            # Wide patches all share the fit's errors, so only a gross difference counts.
            overall = _evidence(other, given) / 1.4 if other.sum() > 2 * given.sum() else 0
            evidence[reading] = max(overall, _evidence(*locally))
    if evidence and max(evidence.values()) > 1:
        cure = max(evidence, key=evidence.__getitem__).cure
        raise ValueError(f"the landmarks align the images far better with {cure}. {OVERRIDE}")


@dataclass(frozen=True)
class _Reading:
    """One way to take the landmarks. It needs no fit: it is ours, inverted or between flips."""

    flipped: tuple[str, ...] = ()
    exchanged: bool = False

    @property
    def cure(self) -> str:
        if self.exchanged:
            return "fixed and moving exchanged: swap the two lists, or the two images"
        options = " and ".join(f"--{side}-space" for side in self.flipped)
        return (
            f"a RAS/LPS flip of the {' and the '.join(self.flipped)} points: give {options} as ras "
            "if they were read as lps, or the reverse"
        )

    def fixed_points(self, mapping: Mapping) -> Floats:
        if self.exchanged:
            return mapping.moving
        return flip(mapping.fixed) if "fixed" in self.flipped else mapping.fixed

    def apply(self, mapping: Mapping, points: Floats) -> tuple[Floats, Floats]:
        """The points in the moving image, and the Jacobians there."""
        if self.exchanged:
            found, _ = mapping.solve(points)
            return found, np.linalg.pinv(mapping.jacobian(found)).astype(float)
        same = np.eye(mapping.dimension)
        before, after = (flip(same) if side in self.flipped else same for side in _SIDES)
        points = points @ before
        return mapping(points) @ after, after @ mapping.jacobian(points) @ before


_EXCHANGED = _Reading(exchanged=True)
_MISTAKES = (_Reading(_SIDES[:1]), _Reading(_SIDES[1:]), _Reading(_SIDES), _EXCHANGED)


def _agreement(
    fixed: sitk.Image, moving: sitk.Image, sites: Floats, reach: float, to: Floats, slopes: Floats
) -> Floats:
    """The squared correlation, as contrast may invert, of each patch that is not flat."""
    grid = Grid.of(fixed)
    axes = grid.direction.T[np.array(grid.size) > 1]
    steps = np.linspace(-reach, reach, 6 if len(axes) == 3 else 14)
    offsets = np.array(list(itertools.product(steps, repeat=len(axes)))) @ axes
    patches = _normalised(grey_at(fixed, sites[:, None] + offsets))
    others = _normalised(grey_at(moving, to[:, None] + offsets @ slopes.mT))
    return np.asarray((patches * others).sum(axis=1)[patches.any(axis=1)] ** 2)


def _evidence(other: Floats, given: Floats) -> float:
    """The gain in agreement, over what chance gives so many patches: above 1 is convincing."""
    gains = other - given
    if not len(gains):
        return 0.0
    effect = gains.mean() / np.hypot(gains.std(), 0.05)  # Steady but tiny gains do not count.
    return float(effect / (0.5 + 12 / len(gains)))


def _normalised(patches: Floats) -> Floats:
    """Each row with mean 0 and length 1; all 0 if it is flat. NaN counts as the row's mean."""
    found = ~np.isnan(patches)
    means = np.nansum(patches, axis=1, keepdims=True) / found.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(found, patches - means, 0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 1e-9 * abs(means), lengths, np.inf))
