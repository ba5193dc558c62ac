"""Whether two images are related, whether a warp is worth its bending, and what it left behind."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from itk_transforms.images.constants import CHANCE, DECISIVE, FINE, SIGNIFICANT
from itk_transforms.images.metrics.mutual_information import information_between
from itk_transforms.images.metrics.significance import Evidence
from itk_transforms.images.pair import Pair, stretch_of
from itk_transforms.images.pose import Pose
from itk_transforms.points.findings import Finding
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.estimate import DenseEstimate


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


def warp_or_pose(dense: DenseEstimate, pose: Pose) -> DenseEstimate:
    """The warp, or the pose with the warp's uncertainty if the warp has lost mutual information.

    The dense stage aligns edges. Where two modalities show different ones, such as a skull and the
    rim of a brain's uptake, it pulls them together and parts the regions that they enclose.
    """
    if _information(pose.pair, dense) >= _information(pose.pair, pose.mapping):
        return dense
    spline, kept = dense.spline, [*range(dense.dimension), -1]
    matrix = pose.mapping.matrix[np.ix_(kept, kept)]
    linear = replace(spline, matrix=matrix, coefficients=np.zeros_like(spline.coefficients))
    return replace(dense, spline=linear)


def _information(pair: Pair, transform: Transform) -> float:
    images, mapped = pair.interiors, pair.whole.local(transform)
    stretch = stretch_of(images.nearest_affine(mapped))
    spacing = images.spacing(FINE[images.dimension], stretch)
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
