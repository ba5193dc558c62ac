"""Matching, screening and refitting, on one level."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.images.refine.clicks import with_matches
from itk_transforms.images.refine.corners import corners
from itk_transforms.images.refine.levels import Level, Scene
from itk_transforms.images.refine.matches import Matches, find_matches
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.images.refine.starts import best_start
from itk_transforms.points.arrays import Floats, Ints
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.robust.matches import FEWEST_MATCHES

_PATCHES = 800  # On the finest level. The next has half as many, and the others a quarter.
_ROUNDS = 4  # The most on one level.
_SETTLED = 0.2  # Voxels. A level ends once the mapping moves less than this in a round,
_GAIN = {2: 0.1, 3: 0.2}  # or raises the odds of the mean score less. Rounds cost more in 3D.
_HELPFUL = 0.3  # The least share of a level's patches that must match.
_DEVIATIONS = 4  # Of the last fit: how far the next search reaches.
_LEAST_REACH = {2: 4, 3: 3}  # Voxels.


@dataclass(frozen=True, eq=False)
class State:
    """The matches so far, their own fit, and the fit that guides the next search.

    `share` of the last round's patches matched.
    """

    matches: Matches
    alone: Mapping
    guide: Mapping
    share: float


def on_level(
    scene: Scene,
    stride: int,
    region: sitk.Image,
    mask: sitk.Image | None,
    clicks: Mapping,
    coarser: State | None,
    is_quick: bool,
) -> Generator[None, None, State | None]:
    """Match and refit until the mapping settles. A level that shows too little changes nothing."""
    yield
    level = scene.level(stride, mask)
    yield
    places = corners(
        level.fixed, level.within(region), _PATCHES // (4 if is_quick else min(stride, 4))
    )
    guide = coarser.guide if coarser else clicks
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
        share = len(matches) / len(places)
        if len(matches) < FEWEST_MATCHES or share < _HELPFUL:
            break
        if coarser:
            matches = matches.completed(coarser.matches, gap)
        yield
        alone = matches.screened()
        yield
        moving, matches = matches.moving.copy(), matches[alone.inliers]
        moving[alone.inliers] = matches.reconciled(alone)
        yield
        if clicks.automatic.all():
            guide = alone.moved(alone.fixed, moving)
        else:
            guide = with_matches(clicks, matches.fixed, moving[alone.inliers])
        state = State(matches, alone, guide, share)
        moved = np.linalg.norm(state.guide(points) - current(points), axis=1)
        current = state.guide
        stalled = score - before < _GAIN[places.shape[1]] * score * (1 - score)
        if stalled or np.quantile(moved, 0.9) < _SETTLED * level.voxel:
            break
    return state


def _reach(level: Level, places: Ints, current: Mapping, state: State | None) -> Floats:
    """How far to search, in voxels: as far as the mapping may be off, within reason."""
    points, half = level.to_physical(places, current.dimension), HALF[places.shape[1]]
    if state is None:  # A few clicks can agree with each other by luck.
        radius: Floats = replace(current, shared_variance=0.0).uncertainty(points) / level.voxel
        return np.clip(radius, half, 2 * half)
    spread: Floats = state.alone.std(points).max(axis=1) / level.voxel
    return np.clip(_DEVIATIONS * spread, _LEAST_REACH[places.shape[1]], half)
