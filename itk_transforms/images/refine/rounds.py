"""Matching, screening and refitting, from coarse to fine."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy.spatial import KDTree

from itk_transforms.images.content import tissue
from itk_transforms.images.grid import Grid
from itk_transforms.images.refine.corners import corners
from itk_transforms.images.refine.levels import Level, Scene, check, sampled
from itk_transforms.images.refine.search import search
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.points.arrays import Floats
from itk_transforms.points.fit import fit
from itk_transforms.points.mapping import Mapping

_MOST_VOXELS = 2**23
_MOST_MATCHES = 800


def refine(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, *, mask: sitk.Image | None = None
) -> Mapping:
    """The mapping with matches from the images added to its pairs."""
    steps = refine_steps(fixed, moving, mapping, mask=mask)
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            refined: Mapping = stop.value
            return refined


def refine_steps(
    fixed: sitk.Image, moving: sitk.Image, mapping: Mapping, *, mask: sitk.Image | None = None
) -> Generator[float, None, Mapping]:
    check(fixed, moving, mapping)
    region = tissue(fixed) if mask is None else mask
    points = Grid.of(region).points(np.flatnonzero(sitk.GetArrayViewFromImage(region)))
    low, high = points.min(axis=0), points.max(axis=0)
    scene = Scene.around(
        np.r_[points, [1.05 * low - 0.05 * high, 1.05 * high - 0.05 * low]],
        fixed,
        moving,
        mapping,
        _MOST_VOXELS,
    )
    sizes = [n for n in scene.box.size if n > 1]
    half = HALF[len(sizes)]
    top = max(0, round(np.log2(np.exp(np.log(sizes).mean()) / (8 * half))))
    own = ~mapping.automatic
    current, x, y = mapping, mapping.fixed[:0], mapping.fixed[:0]
    for depth in range(top, -1, -1):
        level = scene.level(2**depth, mask)
        yield (top - depth) / (top + 1)
        places = corners(
            level.fixed,
            level.inside & sampled(region, level.grid),
            _MOST_MATCHES if depth == 0 else 400,
        )
        if len(places) < 8:
            continue
        at = level.to_physical(places, mapping.dimension)
        for turn in range(3 if depth == top else 2):
            reach = current.uncertainty(at) / level.stretch / level.spacing
            reach = np.clip(
                reach,
                *((0.8 * half, 1.5 * half) if current is mapping else (3, max(3, 0.6 * half))),
            )
            peaks = search(level.fixed, level.warped(current), places, reach)
            yield (top - depth + (turn + 1) / 4) / (top + 1)
            good = peaks.scores > np.quantile(peaks.chance, 0.9)
            if good.mean() < 0.25:
                break
            found = current(level.to_physical(places + peaks.shifts, mapping.dimension)[good])
            kept = KDTree(at[good]).query(x)[0] > 2 * half * level.spacing
            x, y = np.r_[at[good], x[kept]], np.r_[found, y[kept]]
            current = fit(
                np.r_[mapping.fixed[own], x],
                np.r_[mapping.moving[own], y],
                trusted=np.flatnonzero(mapping.trusted[own]),
                automatic=np.arange(own.sum() + len(x)) >= own.sum(),
                labels=[*np.array(mapping.labels)[own], *(f"match {n + 1}" for n in range(len(x)))],
            )
            x, y = x[current.inliers[own.sum() :]], y[current.inliers[own.sum() :]]
    if current is mapping:
        return replace(
            mapping, notes=(*mapping.notes, "Not refined: the images show nothing alike.")
        )
    return current
