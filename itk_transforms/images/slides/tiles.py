"""Which registrations go on tile by tile, and what becomes of their mapping."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import SimpleITK as sitk

from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.octaves import octaves_of
from itk_transforms.images.dense.geometry import MOST_VOXELS
from itk_transforms.images.pair import Pair
from itk_transforms.images.refine.clicks import on_dense
from itk_transforms.images.slides.stage import tile_steps
from itk_transforms.images.steps import Steps, between
from itk_transforms.images.work import Work
from itk_transforms.inputs.image import Image, is_tiled
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.voxels.grid import extended_axes

_OVERVIEW_COST = 2**27  # The pixels whose tiles take as long as the overviews do.


@dataclass(frozen=True, eq=False)
class Tiles:
    """Two images' octaves, if they have more detail than the dense stage takes; or none."""

    fixed: list[StoredLevel]
    moving: list[StoredLevel]
    work: Work

    @classmethod
    def of(cls, images: dict[str, Image], shown: Sequence[sitk.Image], work: Work) -> Tiles:
        """Large pictures and images on disk have octaves. A scan in memory needs none."""
        grids = [image.grid for image in images.values()]
        is_large = all(g.dimension == 2 and math.prod(g.size) > MOST_VOXELS[2] for g in grids)
        if not (
            (is_large or is_tiled(images)) and all(extended_axes(grid).all() for grid in grids)
        ):
            return cls([], [], work)
        both = zip(images.values(), shown, strict=True)
        fixed, moving = (image.levels or octaves_of(voxels) for image, voxels in both)
        return cls(fixed, moving, work)

    def after(self, rough: Steps[Mapping], pair: Pair) -> Steps[Mapping]:
        """The `rough` registration, refined tile by tile and then fitted to its clicks again."""
        voxels = math.prod(self.fixed[0].grid.size) if self.fixed else 0
        share = _OVERVIEW_COST / (_OVERVIEW_COST + voxels)
        found = yield from between(0, share, rough)
        # The tiles know nothing of the structures that guided a result, and would undo their work.
        if not (voxels and isinstance(found.initial, DenseEstimate)) or found.guides:
            return found
        steps = tile_steps(self.fixed, self.moving, pair, found.initial, self.work)
        dense, resolution = yield from between(share, 1, steps)
        found = on_dense(found, dense, found.options)
        return replace(found, findings=(*found.findings, resolution))
