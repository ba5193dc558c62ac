"""The deformable part of motion correction, after each frame's rigid motion is known."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from itk_transforms.images.constants import UNUSUAL
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.groups.group import Aligned
from itk_transforms.images.groups.mappings import dense_mapping, without_folds
from itk_transforms.images.groups.members import Member
from itk_transforms.images.groups.temporal import neighbours_share
from itk_transforms.images.matching.search import search_steps
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.steps import finished
from itk_transforms.images.work import Arrays, Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.estimate import DenseEstimate

Recipe = Callable[[Image], Mapping]

_SAMPLES = 2**10  # Of a warp's coefficients, from which its noise is estimated.


def bent_frames(aligned: Aligned, rigid: dict[int, Recipe], work: Work) -> None:
    """Finish the series with a warp for each frame, which borrows from the two next to it."""
    first, *rows = rigid
    reference = Side.of(aligned.common.compared())
    warps = work.stage(
        "warps", rows, lambda row: partial(_bent, reference, aligned.members[row], rigid[row]), 0.9
    )
    aligned.errors |= warps.errors
    if not warps.rows:
        raise ValueError(f"no frame can be warped: {warps.errors[rows[0]]}")
    samples = dict(zip(warps.rows, warps.column("sample"), strict=True))
    share = neighbours_share(np.array([*samples.values()]))
    steps = {n: np.std(samples[n + 1] - samples[n]) for n in samples if n + 1 in samples}
    longest = UNUSUAL * np.median([*steps.values()] or 0)  # A longer step is a jerk, and stays.

    def recipe(row: int) -> Recipe:
        if row == first:
            return rigid[row]
        near = [n for n in (row - 1, row + 1) if share and steps.get(min(n, row), np.inf) < longest]
        return partial(_blended, [warps[n]["warp"].tobytes() for n in (row, *near)], share)

    aligned.finish(work, [first, *warps.rows], recipe)


def _bent(reference: Side, member: Member, rigid: Recipe) -> Arrays:
    """The identity is the first start, so that all frames' splines have one lattice and matrix."""
    image = member.image()
    pair, pose = Pair(reference, Side.of(image.compared())), rigid(image)
    starts = Affine(np.eye(pose.dimension + 1)), finished(search_steps(pair, pose)).warp, pose
    dense = finished(dense_steps(pair, [each for each in starts if each]))
    points = reference.pyramid.to_physical(reference.pyramid.finest.sample(_SAMPLES)[0])
    warp = np.frombuffer(dense.to_json().encode(), np.uint8)
    return {"warp": warp, "sample": dense(points).ravel()}


def _blended(texts: list[bytes], share: float, _: Image) -> Mapping:
    own, *others = map(DenseEstimate.from_json, texts)
    spline = own.spline
    alike = [n.spline for n in others if np.array_equal(n.spline.grid.corners, spline.grid.corners)]
    if changes := [each.coefficients - spline.coefficients for each in alike]:
        coefficients = spline.coefficients + share * np.sum(changes, axis=0)
        spline = without_folds(replace(spline, coefficients=coefficients))
    return dense_mapping(spline, own.grid, own.variance)
