"""Whether two images are related, whether a warp is worth its bending, and what it left behind."""

from collections.abc import Iterator

import numpy as np

from itk_transforms.images.constants import CHANCE, DECISIVE, FINE, SIGNIFICANT
from itk_transforms.images.metrics.mutual_information import information_between
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair
from itk_transforms.images.pose import Pose
from itk_transforms.points.findings import Finding
from itk_transforms.points.transforms.base import Transform


def are_related(pair: Pair, rough: Transform) -> bool:
    """Pictures must share detail or regions inside their outlines, or a little and the outlines.

    Volumes need only a little, which is all that two people have in two modalities.
    """
    mapped = pair.whole.local(rough)
    inside = sum(Evidence.of(pair.interiors, mapped, coarse=c).total for c in (False, True))
    if pair.whole.dimension == 3:
        return inside > CHANCE
    is_outlined = Evidence.of(pair.whole, mapped).total > SIGNIFICANT
    return inside > CHANCE + (CHANCE if is_outlined else SIGNIFICANT)


def loses_information(warp: Transform, pose: Pose) -> bool:
    """Whether the images share less mutual information under a warp than in the pose it began with.

    The dense stage aligns edges. Where two modalities show different ones, such as a skull and the
    rim of a brain's uptake, it pulls them together and parts the regions that they enclose.
    """
    return _information(pose.pair, warp) < _information(pose.pair, pose.mapping)


def _information(pair: Pair, transform: Transform) -> float:
    images, mapped = pair.interiors, pair.whole.local(transform)
    spacing, stretch = images.spacing_and_stretch(FINE[images.dimension], mapped)
    return information_between(*images.aligned(mapped, spacing, stretch))


def left_behind(pair: Pair, result: Transform) -> Iterator[Finding]:
    """A finding for each piece that would be significant alone, if it matched as the rest do."""
    if len((pieces := pair.fixed.pieces).numbers) < 2:
        return
    evidence = Evidence.of(pair.whole, pair.whole.local(result))
    numbers = pieces.at(pair.fixed.pyramid.to_physical(evidence.places))
    for number in pieces.numbers:
        own, rest = evidence[numbers == number], evidence[(numbers > 0) & (numbers != number)]
        expected = rest.per_cell * np.sqrt(len(own.places))
        if rest.is_significant and expected > DECISIVE * max(SIGNIFICANT, own.total):
            yield pieces.without_partner(number)
