"""Structures that cannot be partners, and those that a result has not met."""

from dataclasses import replace

import numpy as np

from itk_transforms.images.constants import APART, UNUSUAL
from itk_transforms.images.pair import Pair
from itk_transforms.images.structures.guide import Guide
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.wording import abridged_list


def without_distant_guides(pair: Pair, start: Transform) -> tuple[Pair, tuple[Finding, ...]]:
    """The pair without any guide that lies far further from its partner than most do."""
    if not pair.guides:
        return pair, ()
    gaps = {guide: guide.gap(start) for guide in pair.guides}
    most = max(UNUSUAL * float(np.median([*gaps.values()])), APART * pair.moving.pyramid.width)
    if not (strangers := [guide for guide, gap in gaps.items() if gap > most]):
        return pair, ()
    text = (
        f"Left out as a guide, since it lies far from its partner: {_names(strangers)}. Check that "
        "each name or value means the same on both sides."
    )
    finding = Finding("no partner", text).at([each.furthest_point(start) for each in strangers])
    kept = tuple(guide for guide, gap in gaps.items() if gap <= most)
    return replace(pair, guides=kept), (finding,)


def with_guides(result: Mapping, pair: Pair) -> Mapping:
    """The result with its guides' names, and a finding if a warp leaves one over a voxel off."""
    if not pair.guides:
        return result
    findings = result.findings
    is_deformable = result.options.model == "deformable"
    if unmet := [guide for guide in pair.guides if is_deformable and not guide.is_met(result)]:
        text = f"The warp does not meet the outlines of {_names(unmet)}: look at them."
        findings += (Finding("not met", text).at([each.furthest_point(result) for each in unmet]),)
    return replace(result, guides=tuple(guide.name for guide in pair.guides), findings=findings)


def _names(guides: list[Guide]) -> str:
    return abridged_list([each.name for each in guides])
