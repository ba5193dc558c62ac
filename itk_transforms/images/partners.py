"""Pieces of the anatomy that a result has left without a partner."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.constants import DECISIVE, SIGNIFICANT, SPECK
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.content import tissue


def left_behind(pair: Pair, result: Transform) -> Iterator[Finding]:
    """A finding for each piece that would be significant alone, if it matched as the rest do."""
    mask = tissue(pair.fixed.image)
    grid = Grid.of(mask)
    labels = ndimage.label(sitk.GetArrayViewFromImage(mask))[0].reshape(grid.size[::-1])
    sizes = np.bincount(labels.ravel())[1:]
    if len(large := np.flatnonzero(sizes > SPECK * sizes.max()) + 1) < 2:
        return
    evidence = Evidence.of(pair.whole, pair.whole.local(result))
    index = grid.to_index(pair.fixed.pyramid.to_physical(evidence.places)).round().astype(int)
    pieces = labels[*index.clip(0, np.subtract(grid.size, 1)).T[::-1]]
    for piece in large:
        own, rest = evidence[pieces == piece], evidence[(pieces > 0) & (pieces != piece)]
        expected = rest.per_cell * np.sqrt(len(own.places))
        if rest.is_significant and expected > DECISIVE * max(SIGNIFICANT, DECISIVE * own.total):
            centre = grid.points(np.flatnonzero(labels == piece)).mean(axis=0)
            yield Finding(
                "no partner",
                f"The piece of the fixed image around ({', '.join(f'{x:.4g}' for x in centre)}) "
                "matches nothing where it was put: click a few pairs on it, or register it alone "
                "with a mask.",
            )
