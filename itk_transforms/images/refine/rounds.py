"""Matching, screening and refitting, from coarse to fine."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.images.content import tissue
from itk_transforms.images.grid import Grid
from itk_transforms.images.refine.clicks import (
    fits_worse,
    with_matches,
    with_options,
    without_matches,
)
from itk_transforms.images.refine.corners import corners
from itk_transforms.images.refine.geometry import box_around, check, extent, finest_spacing, wide
from itk_transforms.images.refine.levels import Level, Scene
from itk_transforms.images.refine.matches import Matches, find_matches
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.images.refine.starts import best_start
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.robust.matches import FEWEST_MATCHES

_Result = TypeVar("_Result")

_MOST_VOXELS = 2**23  # Of the finest level.
_PATCHES = 800  # On the finest level. The next has half as many, and the others a quarter.
_ACROSS = 4  # Patches across the anatomy, on the coarsest level.
_ROUNDS = 4  # The most on one level.
_SETTLED = 0.2  # Voxels. A level ends once the mapping moves less than this in a round,
_GAIN = {2: 0.1, 3: 0.2}  # or raises the odds of the mean score less. Rounds cost more in 3D.
_HELPFUL = 0.3  # The least share of a level's patches that must match.
_LEAST_REACH = {2: 4, 3: 3}  # Voxels.


def refine(
    fixed: sitk.Image,
    moving: sitk.Image,
    mapping: Mapping,
    *,
    mask: sitk.Image | None = None,
    progress: Callable[[float], object] | None = None,
) -> Mapping:
    """Add matches from the images to the mapping's pairs, in place of any earlier ones.

    The user's pairs come first, and the matches are flagged in `automatic`. If the images do not
    help, the mapping comes back unchanged but for the reason, which is the last of its `notes`.

    Args:
        mask: Where in the fixed space to match, if not in all of the anatomy: its nonzero voxels.
        progress: Called with the fraction done.
    """
    steps = refine_steps(fixed, moving, mapping, mask=mask)
    while True:
        try:
            done = next(steps)
        except StopIteration as stop:
            refined: Mapping = stop.value
            return refined
        if progress:
            progress(done)


def refine_steps(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, *, mask: sitk.Image | None = None
) -> Generator[float, None, Mapping]:
    """`refine` in short steps: yields the fraction done after each. To cancel, stop iterating."""
    check(fixed, moving, mapping, mask)
    clicks = without_matches(mapping)
    region = tissue(fixed) if mask is None else mask
    box = _box(extent(region), Grid.of(fixed), Grid.of(moving), clicks)
    yield 0.0
    scene, sizes = Scene.of(box, fixed, moving, clicks), np.array(box.size)[wide(box)]
    depth = max(0, round(np.log2(sizes).mean() - np.log2(2 * _ACROSS * HALF[len(sizes)])))
    state = None
    for step in range(depth + 1):
        work = _on_level(scene, 2 ** (depth - step), region, mask, clicks, state)
        start, end = (np.array([1, 2]) * 2**step - 1) / 2 ** (depth + 1)  # Finer takes longer.
        state = yield from _counted(work, start, end)
    if state is None:
        return _unchanged(mapping, "the images show too little that looks alike")
    if fits_worse(clicks, state.together, box.spacing[0] * scene.stretch):
        return _unchanged(mapping, "your own pairs would fit worse with the images' matches")
    yield 1.0
    return with_options(clicks, state.together)


@dataclass(frozen=True, eq=False)
class _State:
    """The matches so far, their own fit, and their fit together with the clicks."""

    matches: Matches
    alone: Mapping
    together: Mapping


def _on_level(
    scene: Scene,
    stride: int,
    region: sitk.Image,
    mask: sitk.Image | None,
    clicks: Mapping,
    coarser: _State | None,
) -> Generator[None, None, _State | None]:
    """Match and refit until the mapping settles. A level that shows too little changes nothing."""
    yield
    level = scene.level(stride, mask)
    yield
    places = corners(level.fixed, level.within(region), _PATCHES // min(stride, 4))
    guide = coarser.together if coarser else clicks
    places = places[level.shows(guide(level.to_physical(places, clicks.dimension)))]
    if len(places) < FEWEST_MATCHES:
        return coarser
    points, state = level.to_physical(places, clicks.dimension), coarser
    gap = float(np.median(KDTree(points).query(points, [2])[0]))
    current = guide if coarser else (yield from best_start(level, clicks, places))
    score = -np.inf
    for _ in range(_ROUNDS):
        yield
        reach = _reach(level, places, current, state)
        before = score
        matches, score = yield from find_matches(level, current, places, reach)
        if len(matches) < max(FEWEST_MATCHES, _HELPFUL * len(places)):
            break
        if coarser:
            matches = matches.completed(coarser.matches, gap)
        yield
        alone = matches.screened()
        matches = matches[alone.inliers]
        yield
        moving = matches.reconciled(alone)
        yield
        state = _State(matches, alone, with_matches(clicks, matches.fixed, moving))
        moved = np.linalg.norm(state.together(points) - current(points), axis=1)
        current = state.together
        stalled = score - before < _GAIN[places.shape[1]] * score * (1 - score)
        if stalled or np.quantile(moved, 0.9) < _SETTLED * level.voxel:
            break
    return state


def _reach(level: Level, places: Ints, current: Mapping, state: _State | None) -> Floats:
    """How far to search, in voxels: as far as the mapping may be off, within reason."""
    points, half = level.to_physical(places, current.dimension), HALF[places.shape[1]]
    if state is None:  # A few clicks can agree with each other by luck.
        return np.clip(current.uncertainty(points) / level.voxel, half, 2 * half)
    spread: Floats = state.alone.std(points).max(axis=1) / level.voxel
    return np.clip(4 * spread, _LEAST_REACH[places.shape[1]], half)


def _box(points: Floats, fixed: Grid, moving: Grid, clicks: Mapping) -> Grid:
    """The grid of the finest level: it holds these points, and around them room to search."""
    spacing = finest_spacing(fixed, moving, clicks)
    margin = max(0.05 * np.ptp(points, axis=0).max(), 2 * HALF[wide(fixed).sum()] * spacing)
    box = box_around(points, margin, spacing, fixed, clicks.fixed)
    excess = (np.prod(box.size, dtype=float) / _MOST_VOXELS) ** (1 / wide(box).sum())
    return box_around(points, margin, spacing * max(excess, 1), fixed, clicks.fixed)


def _counted(
    work: Generator[None, None, _Result], start: float, end: float
) -> Generator[float, None, _Result]:
    """Turn the pauses in some work into fractions that rise from `start` towards `end`."""
    while True:
        try:
            next(work)
        except StopIteration as stop:
            result: _Result = stop.value
            return result
        start += (end - start) / 12
        yield float(start)


def _unchanged(mapping: Mapping, reason: str) -> Mapping:
    finding = Finding("not refined", f"Not refined: {reason}.")
    return replace(mapping, findings=tuple(dict.fromkeys([*mapping.findings, finding])))
