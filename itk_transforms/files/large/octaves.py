"""An image's pyramid in octaves. Levels that its file lacks are computed as they are read."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.large.level import StoredLevel
from itk_transforms.files.large.pyramid import halved_block, halved_grid
from itk_transforms.voxels.spacing import in_proportion

# By dimension, the most voxels of the coarsest octave, which is registered whole.
OVERVIEW_VOXELS = {2: 2**23, 3: 2**22}


def octaves(finest: StoredLevel, stored: Sequence[StoredLevel] = ()) -> list[StoredLevel]:
    """Levels of about half the width of the one before, from `finest` down to an overview.

    Each is one of the `stored` ones, or else the mean of the one before, taken as it is read.
    """
    if math.prod(finest.grid.size) <= OVERVIEW_VOXELS[finest.grid.dimension]:
        return [finest]
    factors = {each: np.divide(finest.grid.size, each.grid.size).max() for each in stored}
    halves = (each for each, factor in factors.items() if 2**0.5 < factor < 2**1.5)
    return [finest, *octaves(next(halves, None) or _halved(finest), stored)]


def octaves_of(image: sitk.Image) -> list[StoredLevel]:
    """The octaves of the first three channels of an image in memory, which must outlive them."""
    whole = StoredLevel.of(image)
    return octaves(with_channels(whole, range(min(whole.count("c"), 3))))


def with_channels(level: StoredLevel, channels: range) -> StoredLevel:
    """The first time point in these channels. The others are not read."""
    if level.count("t") == 1 and len(channels) == level.count("c"):
        return level
    own, some = level.description, slice(channels.start, channels.stop)
    description = replace(own, channels=own.channels[some], colours=own.colours[some], windows=[])
    description = replace(description, rgb=own.rgb and len(channels) > 1)
    return replace(_derived(level, _Channels(level, channels), channels), description=description)


def _halved(fine: StoredLevel) -> StoredLevel:
    """The next coarser level. Thick slices are not merged until the pixels have grown as large."""
    size, spacing = np.array(fine.grid.size), in_proportion(fine.grid).spacing
    is_halved = (spacing < 2**0.5 * spacing[size > 1].min()) & (size > 1)
    coarse = replace(fine, grid=halved_grid(fine.grid, is_halved), chunk=())
    return _derived(coarse, _Halved(fine, coarse), range(fine.count("c")))


def _derived(like: StoredLevel, array: object, channels: range) -> StoredLevel:
    shape = (1, *like.grid.raised().size[::-1], len(channels))
    return replace(like, open=partial(nullcontext, array), axes="tzyxc", shape=shape)


def _box(where: Sequence[slice], level: StoredLevel) -> tuple[np.ndarray, np.ndarray]:
    """The first index and the size, x first, of slices along t, z, y, x and channel."""
    ends = np.array([(each.start, each.stop) for each in where[3:0:-1]])[: level.grid.dimension]
    return ends[:, 0], ends[:, 1] - ends[:, 0]


@dataclass(frozen=True)
class _Channels:
    level: StoredLevel
    channels: range

    def __getitem__(self, where: Sequence[slice]) -> np.ndarray:
        some = slice(self.channels.start, self.channels.stop)
        return self.level.voxels(*_box(where, self.level), t=0, c=some)


@dataclass(frozen=True)
class _Halved:
    fine: StoredLevel
    coarse: StoredLevel

    def __getitem__(self, where: Sequence[slice]) -> np.ndarray:
        labels = self.fine.kind == "labels"
        return halved_block(self.fine, self.coarse, labels, _box(where, self.coarse), 0)
