"""The sparse stage from end to end: its levels, from coarse to fine, and whether it helped."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.errors import MatchError
from itk_transforms.images.comparing import check_images
from itk_transforms.images.outline import Outline
from itk_transforms.images.refine.clicks import (
    fits_worse,
    with_matches,
    with_options,
    without_matches,
)
from itk_transforms.images.refine.frames import frames_differ
from itk_transforms.images.refine.geometry import box_around, finest_spacing
from itk_transforms.images.refine.levels import Scene
from itk_transforms.images.refine.rounds import on_level
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.images.steps import Steps, counted
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.voxels.content import tissue
from itk_transforms.voxels.grid import Grid, bounding_block, wide

_MOST_VOXELS = {2: 2**20, 3: 2**23}  # Of the finest level.
_ACROSS = 4  # Patches across the anatomy, on the coarsest level.
_MARGIN = 0.05  # Of the anatomy's extent: the least room around it, to search in.
_MAJORITY = 0.5  # With no clicks to check them, this share of some level's patches must match.
_PAUSES = 12  # About how many a level takes.


def match_steps(
    fixed: sitk.Image,
    moving: sitk.Image,
    mapping: Mapping,
    *,
    mask: sitk.Image | None = None,
    rough: bool = False,
) -> Steps[Mapping]:
    """Put matches from the images in place of the mapping's automatic pairs.

    It yields the fraction done after each short step. If the images do not help, it raises
    `MatchError`.

    Args:
        mask: Where in the fixed space to match, if not in all of the anatomy: its nonzero voxels.
        rough: A dense stage follows. In a volume, where levels are dear, stop at the first one
            where most patches match.
    """
    check_images(fixed, moving, mask, mapping.dimension)
    clicks = without_matches(mapping)
    region = tissue(fixed) if mask is None else mask
    box = _box(bounding_block(region).corners, Grid.of(fixed), Grid.of(moving), clicks)
    yield 0.0
    scene, sizes = Scene.of(box, fixed, moving, clicks), np.array(box.size)[wide(box)]
    yield 0.0
    outlines = Outline.around(fixed), Outline.around(moving)
    if outlines[0].dimension == outlines[1].dimension and frames_differ(*outlines, clicks):
        scene = scene.inside(*outlines)
    depth = max(0, round(np.log2(sizes).mean() - np.log2(2 * _ACROSS * HALF[len(sizes)])))
    state, best_share, is_quick = None, 0.0, rough and bool(clicks.automatic.all())
    for step in range(depth + 1):
        stride, coarser = 2 ** (depth - step), state
        start, end = (np.array([1, 2]) * 2**step - 1) / 2 ** (depth + 1)  # Finer takes longer.
        work = on_level(scene, stride, region, mask, clicks, coarser, is_quick)
        if (state := (yield from counted(work, start, end, _PAUSES))) is None:
            continue
        best_share = max(best_share, state.share)
        if state is coarser or (rough and len(sizes) == 3 and state.share > _MAJORITY):
            break
    if state is None or (clicks.automatic.all() and best_share < _MAJORITY):
        raise MatchError("the images show too little that looks alike")
    refined = state.guide
    if clicks.automatic.all():  # So far the matches have only had a quick fit.
        kept = refined.inliers
        refined = with_matches(clicks, refined.fixed[kept], refined.moving[kept])
    elif fits_worse(clicks, refined, box.spacing[0] * scene.stretch):
        raise MatchError("your own pairs would fit worse with the images' matches")
    yield 1.0
    return with_options(clicks, refined)


def _box(points: Floats, fixed: Grid, moving: Grid, clicks: Mapping) -> Grid:
    """The grid of the finest level: it holds these points, and around them room to search."""
    spacing = finest_spacing(fixed, moving, clicks)
    margin = max(_MARGIN * np.ptp(points, axis=0).max(), 2 * HALF[wide(fixed).sum()] * spacing)
    box = box_around(points, margin, spacing, fixed, clicks.fixed)
    dimension = wide(box).sum()
    excess = (np.prod(box.size, dtype=float) / _MOST_VOXELS[dimension]) ** (1 / dimension)
    return box_around(points, margin, spacing * max(excess, 1), fixed, clicks.fixed)
