"""Filling a pyramid block by block, in as few passes over it as its chunks allow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product

import numpy as np

from itk_transforms.files.large.level import Box, StoredLevel
from itk_transforms.files.large.pyramid import downsampled, factor_between, halved_block
from itk_transforms.images.blocks import block_size, blocks


@dataclass(frozen=True)
class Pass:
    """Fills some levels, block by block of the first. `source` gives a block's voxels."""

    source: Callable[[Box, int], np.ndarray]
    levels: list[StoredLevel]
    labels: bool

    def tasks(self) -> list[Callable[[], None]]:
        """One for each time point and block."""
        first = self.levels[0]
        places = product(range(first.count("t")), blocks(first))
        return [partial(self._fill, box, time) for time, box in places]

    def _fill(self, box: Box, time: int) -> None:
        start, voxels = box[0], self.source(box, time)
        self.levels[0].write(voxels, start, time)
        for fine, coarse in pairwise(self.levels):
            factor = factor_between(fine.grid, coarse.grid)
            start, voxels = (
                start // factor,
                downsampled(voxels, fine.grid, coarse.grid, self.labels),
            )
            if voxels.size:  # A last block of one row has no half.
                coarse.write(voxels, start, time)


def passes(
    source: Callable[[Box, int], np.ndarray], pyramid: list[StoredLevel], labels: bool
) -> Iterator[Pass]:
    """The passes that fill a pyramid. A block goes on into each coarser level in which it still
    covers whole chunks, so few voxels are read back.
    """
    first, block = pyramid[0], block_size(pyramid[0])
    is_cut = block < first.grid.size  # The axes along which there are several blocks.
    count = 1  # The number of levels that this pass fills.
    for fine, coarse in pairwise(pyramid):
        block = block // factor_between(fine.grid, coarse.grid)
        if (block % coarse.chunk)[is_cut].any():
            break
        count += 1
    yield Pass(source, pyramid[:count], labels)
    if rest := pyramid[count:]:
        yield from passes(partial(halved_block, pyramid[count - 1], rest[0], labels), rest, labels)
