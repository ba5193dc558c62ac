"""Moving one click to its best match nearby."""

import numpy as np

from itk_transforms.errors import MatchError
from itk_transforms.files.images import ImageLike
from itk_transforms.images.comparing import check_images
from itk_transforms.images.refine.clicks import fit_of
from itk_transforms.images.refine.corners import corners
from itk_transforms.images.refine.geometry import (
    box_around,
    finest_spacing,
    onto_slice,
    stretch_of,
)
from itk_transforms.images.refine.levels import Scene
from itk_transforms.images.refine.matches import chance_score
from itk_transforms.images.refine.search import Search
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.inputs.placement import voxels_for
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.voxels.grid import Grid, wide

_CONTROLS = 48  # Other patches, which show what score chance gives.
_OVERSHOOT = 1.25  # The search reaches so many times as far as the other pairs' prediction.


def snap(fixed: ImageLike, moving: ImageLike, mapping: Mapping, index: int) -> Floats:
    """The point near pair `index`'s moving point that looks most like its fixed point.

    The search reaches past where the other pairs put the point. It raises `MatchError` if nothing
    there matches better than chance.
    """
    require_fit(mapping)
    fixed, moving = voxels_for(mapping, "fixed", fixed), voxels_for(mapping, "moving", moving)
    check_images(fixed, moving, None, mapping.dimension)
    count, grid = len(mapping.fixed), Grid.of(fixed)
    if not -count <= index < count:
        raise ValueError(f"expected the row of one of the {count} pairs, not {index}")
    point, name = mapping.fixed[[index]], mapping.labels[index]
    best: Floats = mapping.moving[index]
    if not grid.contains(onto_slice(point, grid)):
        raise ValueError(f"pair {name} lies outside the fixed image")

    # The others give the patch its shape, which a wrong click would distort.
    rows = mapping.inliers & (np.arange(count) != index % count)
    others = fit_of(mapping, rows) if rows.sum() > mapping.dimension else mapping
    half, finest = HALF[wide(grid).sum()], finest_spacing(grid, Grid.of(moving), others)
    voxel = finest * stretch_of(grid, others)
    reach = _OVERSHOOT * float(np.linalg.norm(others(point) - best)) / voxel + half / 2
    least_spread = np.inf
    for stride in 2 ** np.arange(max(1, int(np.ceil(np.log2(reach / half)))), -1, -1):
        guess = others.moved(others.fixed, others.moving + best - others(point))
        box = box_around(point, 4 * half * stride * finest, stride * finest, grid, mapping.fixed)
        level = Scene.of(box, fixed, moving, guess).level()
        place = level.to_places(point)
        around = corners(level.fixed, np.isfinite(level.fixed[0]), _CONTROLS)
        places = np.r_[place.round().astype(np.intp), around]
        reaches = np.full(len(places), np.clip(reach / stride, 3, half))
        peaks = Search(level.fixed, level.warped(guess))(places, reaches)
        spread = stride * np.sqrt(peaks.covariances[0].trace())
        if peaks.scores[0] > chance_score(peaks) and spread < least_spread:
            best = guess(level.to_physical(place + peaks.shifts[0], mapping.dimension)[0])
            least_spread, reach = spread, min(reach, 3 * spread)
    if np.isinf(least_spread):
        raise MatchError(f"nothing near pair {name} looks like its fixed point")
    return best
