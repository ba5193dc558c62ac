"""Whether the images agree far better under another reading of a transform."""

from __future__ import annotations

import itertools

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.diagnosis.readings import Diagnosis, Reading, usual_misreadings
from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.content import foreground_mask
from itk_transforms.voxels.grid import Grid, extended_axes, in_grid_dimension
from itk_transforms.voxels.probe import grey_at

_PATCHES = 120
_SAMPLES = {1: 14, 2: 14, 3: 6}  # Along each axis of a patch: about 200 in all.
_WIDE, _NARROW = 0.12, 0.07  # A patch's radius, as a share of the specimen's.
_RIVAL = 0.8  # A reading with less than this share of the given one's correlation is dropped.
_GROSS = 2.0  # With this many times the given one's correlation, the wide patches alone convince.
_FARTHER = 2.0  # How much farther from the initial transform a reading may take the clicks.
_USEFUL = 1.05  # A reading must correlate this much better than no transform at all.
_SHARED = 1.4  # Wide patches overlap, so their evidence is worth less by this factor.
_LEAST_SPREAD = 0.05  # The least deviation of the gains in r^2, so that tiny gains never count.
_EFFECT, _CHANCE = 0.5, 12  # Among n patches, an effect size of 0.5 + 12 / n is convincing.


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
    mask = foreground_mask(fixed)
    cells = np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1]
    everywhere = Grid.of(mask).to_physical(np.random.default_rng(0).permutation(cells)[:_PATCHES])
    everywhere, size = everywhere[:, : transform.dimension], rms_radius(everywhere)
    clicked = isinstance(transform, Mapping) and transform.initial is None

    def correlations(reading: Reading, sites: Floats, reach: float) -> Floats:
        return _squared_correlations(
            fixed, moving, sites, reach * size, *reading.apply(transform, sites)
        )

    unwarped = -np.inf
    if not clicked and transform.dimension == transform.moving_dimension:
        # A flip can lead off a field's grid, where the field is the identity. That would beat a
        # harmful warp, so a reading must beat the identity too.
        same = np.eye(transform.dimension)
        in_place = _squared_correlations(
            fixed, moving, everywhere, _NARROW * size, everywhere, same
        )
        unwarped = _USEFUL * in_place.sum()
    given, evidence = correlations(Reading(), everywhere, _WIDE), {}
    readings = usual_misreadings(transform)
    if initial and isinstance(transform, Mapping):
        farthest = _FARTHER * _departure(transform, Reading(), initial)
        readings = [each for each in readings if _departure(transform, each, initial) <= farthest]
    for reading in readings:
        other, sites = correlations(reading, everywhere, _WIDE), everywhere
        if other.sum() <= _RIVAL * given.sum():
            continue
        if isinstance(transform, Mapping) and clicked:
            rows = transform.rows[:: len(transform.rows) // _PATCHES + 1]
            sites = reading.fixed_points(transform)[rows]
        narrow = correlations(reading, sites, _NARROW)
        if narrow.sum() <= unwarped:
            continue
        locally = _evidence(narrow, correlations(Reading(), sites, _NARROW))
        overall = _evidence(other, given) / _SHARED if other.sum() > _GROSS * given.sum() else 0
        evidence[reading] = max(overall, locally)
    if max(evidence.values(), default=0) <= 1:
        return None
    problem = f"the {'landmarks align' if clicked else 'transform aligns'} the images far better"
    return Diagnosis("misread", problem, (max(evidence, key=evidence.__getitem__),))


def _departure(mapping: Mapping, reading: Reading, initial: Transform) -> float:
    """The median distance between a fit, read this way, and a transform, at the fit's clicks."""
    sites = reading.fixed_points(mapping)
    offsets = reading.apply(mapping, sites)[0] - initial.map(sites)
    return float(np.median(np.linalg.norm(offsets, axis=1)))


def _squared_correlations(
    fixed: sitk.Image, moving: sitk.Image, sites: Floats, reach: float, to: Floats, slopes: Floats
) -> Floats:
    """The squared correlation, as contrast may invert, of each patch that is not flat."""
    grid = Grid.of(fixed)
    axes = grid.direction.T[extended_axes(grid), : sites.shape[1]]
    steps = np.linspace(-reach, reach, _SAMPLES[len(axes)])
    offsets = np.array(list(itertools.product(steps, repeat=len(axes)))) @ axes
    patches = _patches(fixed, sites[:, None] + offsets)
    others = _patches(moving, to[:, None] + offsets @ slopes.mT)
    return np.asarray((patches * others).sum(axis=1)[patches.any(axis=1)] ** 2)


def _evidence(other: Floats, given: Floats) -> float:
    """The effect size of the gains in r^2, over the convincing one. Above 1 it convinces."""
    gains = other - given
    if not len(gains):
        return 0.0
    effect = gains.mean() / np.hypot(gains.std(), _LEAST_SPREAD)
    return float(effect / (_EFFECT + _CHANCE / len(gains)))


def _patches(image: sitk.Image, points: Floats) -> Floats:
    """Each row of points' values, with mean 0 and length 1; all 0 if it is flat or outside."""
    patches = grey_at(image, in_grid_dimension(np.concatenate(points), Grid.of(image)))
    patches = patches.reshape(len(points), -1)
    found = ~np.isnan(patches)
    means = np.nansum(patches, axis=1, keepdims=True) / found.sum(axis=1, keepdims=True).clip(1)
    centred = np.where(found, patches - means, 0)
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 1e-9 * abs(means), lengths, np.inf))
