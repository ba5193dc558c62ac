"""Mistakes that spoil every pair alike, which outlier rejection therefore cannot see."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.content import tissue
from itk_transforms.images.grid import Grid, lifted, wide
from itk_transforms.images.probe import flip, grey_at, inside
from itk_transforms.points.arrays import Floats, radius
from itk_transforms.points.landmarks import Landmarks, name_rows
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.points.transforms.base import Transform

_SIDES = ("fixed", "moving")
_PATCHES = 120
_SAMPLES = {1: 14, 2: 14, 3: 6}  # Along each axis of a patch: about 200 in all.
_WIDE, _NARROW = 0.12, 0.07  # A patch's radius, as a share of the specimen's.
_MANY = 0.25  # With this share of the points outside, their numbers may be voxel indices.
_RIVAL, _GROSS = 0.8, 2.0  # A reading's agreement over that of the given one.
_USEFUL = 1.05  # The same over that of no transform at all.
_SHARED = 1.4  # Wide patches overlap, so their evidence is worth less by this factor.
_LEAST_SPREAD = 0.05  # Of the gains in squared correlation, so that tiny ones never count.
_EFFECT, _CHANCE = 0.5, 12  # Among n patches, an effect size of 0.5 + 12 / n is convincing.


@dataclass(frozen=True)
class Reading:
    """Another way to take landmarks or a transform. With no field set, it is the given way.

    Attributes:
        flipped: The sides, "fixed" or "moving", whose coordinates are RAS for LPS, or the reverse.
        exchanged: Whether fixed and moving have changed places.
        indices: Whether the numbers count voxels.
    """

    flipped: tuple[str, ...] = ()
    exchanged: bool = False
    indices: bool = False

    @property
    def text(self) -> str:
        parts = ["their numbers as pixels or voxels"] * self.indices
        parts += ["fixed and moving exchanged"] * self.exchanged
        if self.flipped:
            parts.append(f"a RAS/LPS flip of the {' and the '.join(self.flipped)} points")
        return " and ".join(parts)

    def apply(self, transform: Transform, points: Floats) -> tuple[Floats, Floats]:
        """Where fixed points go if the transform is read this way, and the Jacobians there."""
        before, after = (
            flip(np.eye(axes)) if side in self.flipped else np.eye(axes)
            for side, axes in zip(
                _SIDES, (transform.dimension, transform.moving_dimension), strict=True
            )
        )
        if self.exchanged:
            found, _ = transform.solve(points @ before)
            slopes = np.linalg.pinv(transform.jacobian(found)).astype(float)
        else:
            found, slopes = transform(points @ before), transform.jacobian(points @ before)
        return found @ after, after @ slopes @ before

    def fixed_points(self, mapping: Mapping) -> Floats:
        """Where this reading says that the fixed image was clicked."""
        points = mapping.moving if self.exchanged else mapping.fixed
        return flip(points) if "fixed" in self.flipped else points


@dataclass(frozen=True)
class Diagnosis:
    """Why landmarks or a transform do not belong to their images as they were given.

    Attributes:
        kind: Points are "outside" their image, or another reading fits far better: "misread".
        problem: The start of the sentence, which the readings complete.
        readings: The ones that would put it right. Points outside may have none.
    """

    kind: Literal["outside", "misread"]
    problem: str
    readings: tuple[Reading, ...]

    @property
    def text(self) -> str:
        """The diagnosis as a sentence."""
        return self.worded(lambda reading: reading.text)

    def worded(self, cure: Callable[[Reading], str]) -> str:
        """The diagnosis, with a front end's own words for each reading."""
        cures = "; or with ".join(map(cure, self.readings))
        if self.kind == "misread":
            return f"{self.problem} with {cures}."
        advice = f"All would be inside with {cures}" if cures else "Correct or remove them"
        return f"{self.problem}. {advice}."


def diagnose(mapping: Mapping, fixed: sitk.Image, moving: sitk.Image) -> Diagnosis | None:
    """Whether the landmarks of a fit are outside their images, flipped or exchanged. None if not.

    >>> from itk_transforms import fit
    >>> image = sitk.Image(40, 40, sitk.sitkUInt8)
    >>> found = diagnose(fit([[-9, -9], [-30, -9]], [[9, 9], [30, 9]]), image, image)
    >>> found.kind, found.readings[0].flipped
    ('outside', ('fixed',))
    """
    require_fit(mapping)
    own = mapping.pairs[~mapping.automatic]
    if not len(own):
        return None
    sides = Landmarks(own.fixed, own.labels), Landmarks(own.moving, own.labels)
    outside = find_outside(*sides, Grid.of(fixed), Grid.of(moving))
    return outside or find_misreading(mapping, fixed, moving)


def find_outside(
    fixed: Landmarks, moving: Landmarks, fixed_grid: Grid, moving_grid: Grid
) -> Diagnosis | None:
    """Points outside their image, and the readings that would bring them all in."""
    sides = {"fixed": (fixed, fixed_grid), "moving": (moving, moving_grid)}
    points = {side: lifted(marks.points, grid) for side, (marks, grid) in sides.items()}
    outside = {side: ~inside(points[side], grid) for side, (_, grid) in sides.items()}
    wrong = {side: sides[side][1] for side in sides if outside[side].any()}
    if not wrong:
        return None
    problem = " and ".join(
        f"{outside[side].sum()} of the {len(points[side])} {side} landmarks fall outside the "
        f"{side} image ({name_rows(sides[side][0], np.flatnonzero(outside[side]), most=5)})"
        for side in wrong
    )
    readings = []
    if all(inside(flip(points[side]), grid).all() for side, grid in wrong.items()):
        readings.append(Reading(tuple(wrong)))
    if fixed_grid.dimension == moving_grid.dimension and (
        inside(points["fixed"], moving_grid).all() and inside(points["moving"], fixed_grid).all()
    ):
        readings.append(Reading(exchanged=True))
    if all(
        outside[side].mean() > _MANY and inside(grid.to_physical(points[side]), grid).all()
        for side, grid in wrong.items()
    ):
        readings.append(Reading(indices=True))
    return Diagnosis("outside", problem, tuple(readings))


def find_misreading(
    transform: Transform, fixed: sitk.Image, moving: sitk.Image, initial: Transform | None = None
) -> Diagnosis | None:
    """Whether a fit, or any transform, aligns the images far better when flipped or exchanged.

    An image about the origin, such as a brain template, holds its points either way. So patches
    of the fixed image are compared with where each reading sends them: wide ones all over the
    specimen, and narrow ones at the places that the other reading says were clicked.

    Clicks that correct an `initial` transform need not align the whole image by themselves, so a
    reading that takes them much farther from that transform is not considered.
    """
    mask = tissue(fixed)
    cells = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1]
    everywhere = Grid.of(mask).to_physical(np.random.default_rng(0).permutation(cells)[:_PATCHES])
    everywhere, size = everywhere[:, : transform.dimension], radius(everywhere)
    clicked = isinstance(transform, Mapping) and transform.initial is None

    def agreement(reading: Reading, sites: Floats, reach: float) -> Floats:
        return _agreement(fixed, moving, sites, reach * size, *reading.apply(transform, sites))

    idle = -np.inf
    if not clicked and transform.dimension == transform.moving_dimension:
        # A flip leads off a field's grid, where it does nothing, and that beats a harmful warp.
        same = np.eye(transform.dimension)
        idle = (
            _USEFUL * _agreement(fixed, moving, everywhere, _NARROW * size, everywhere, same).sum()
        )
    given, evidence = agreement(Reading(), everywhere, _WIDE), {}
    readings = mistakes(transform)
    if initial and isinstance(transform, Mapping):
        farthest = _GROSS * _departure(transform, Reading(), initial)
        readings = [each for each in readings if _departure(transform, each, initial) <= farthest]
    for reading in readings:
        other, sites = agreement(reading, everywhere, _WIDE), everywhere
        if other.sum() <= _RIVAL * given.sum():
            continue
        if isinstance(transform, Mapping) and clicked:
            rows = transform.rows[:: len(transform.rows) // _PATCHES + 1]
            sites = reading.fixed_points(transform)[rows]
        narrow = agreement(reading, sites, _NARROW)
        if narrow.sum() <= idle:
            continue
        locally = _evidence(narrow, agreement(Reading(), sites, _NARROW))
        overall = _evidence(other, given) / _SHARED if other.sum() > _GROSS * given.sum() else 0
        evidence[reading] = max(overall, locally)
    if max(evidence.values(), default=0) <= 1:
        return None
    problem = f"the {'landmarks align' if clicked else 'transform aligns'} the images far better"
    return Diagnosis("misread", problem, (max(evidence, key=evidence.__getitem__),))


def mistakes(transform: Transform) -> list[Reading]:
    """The usual ways to get a transform, or its landmarks, wrong."""
    if transform.dimension != transform.moving_dimension:
        return [Reading(("moving",))]
    return [Reading(exchanged=True), *(Reading(s) for s in (_SIDES[:1], _SIDES[1:], _SIDES))]


def _departure(mapping: Mapping, reading: Reading, initial: Transform) -> float:
    """The median distance between a fit, read this way, and a transform, at the fit's clicks."""
    sites = reading.fixed_points(mapping)
    offsets = reading.apply(mapping, sites)[0] - initial.map(sites)
    return float(np.median(np.linalg.norm(offsets, axis=1)))


def _agreement(
    fixed: sitk.Image, moving: sitk.Image, sites: Floats, reach: float, to: Floats, slopes: Floats
) -> Floats:
    """The squared correlation, as contrast may invert, of each patch that is not flat."""
    grid = Grid.of(fixed)
    axes = grid.direction.T[wide(grid), : sites.shape[1]]
    steps = np.linspace(-reach, reach, _SAMPLES[len(axes)])
    offsets = np.array(list(itertools.product(steps, repeat=len(axes)))) @ axes
    patches = _patches(fixed, sites[:, None] + offsets)
    others = _patches(moving, to[:, None] + offsets @ slopes.mT)
    return np.asarray((patches * others).sum(axis=1)[patches.any(axis=1)] ** 2)


def _evidence(other: Floats, given: Floats) -> float:
    """The gain in agreement, over what chance gives so many patches: above 1 is convincing."""
    gains = other - given
    if not len(gains):
        return 0.0
    effect = gains.mean() / np.hypot(gains.std(), _LEAST_SPREAD)
    return float(effect / (_EFFECT + _CHANCE / len(gains)))


def _patches(image: sitk.Image, points: Floats) -> Floats:
    """Each row of points' values, with mean 0 and length 1; all 0 if it is flat or outside."""
    patches = grey_at(image, lifted(np.concatenate(points), Grid.of(image)))
    patches = patches.reshape(len(points), -1)
    found = ~np.isnan(patches)
    means = np.nansum(patches, axis=1, keepdims=True) / found.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(found, patches - means, 0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 1e-9 * abs(means), lengths, np.inf))
