"""The deformable part of motion correction, after each frame's rigid motion is known."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from itk_transforms.images.constants import UNUSUAL
from itk_transforms.images.dense.stage import dense_steps
from itk_transforms.images.groups.group import Aligned, json_array
from itk_transforms.images.groups.mappings import dense_mapping, without_folds
from itk_transforms.images.groups.members import Member
from itk_transforms.images.groups.temporal import neighbours_share
from itk_transforms.images.matching.search import search_steps
from itk_transforms.images.pair import Pair, Side
from itk_transforms.images.steps import run_to_end
from itk_transforms.images.work import Arrays, Work
from itk_transforms.inputs.image import Image
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.estimate import DenseEstimate

Recipe = Callable[[Image], Mapping]

_SAMPLES = 2**10  # Points at which a warp is sampled, to estimate its noise.


def finish_with_warps(aligned: Aligned, rigid: dict[int, Recipe], work: Work) -> None:
    """Finish the series with a warp for each frame, smoothed over the two frames next to it."""
    first, *rows = rigid
    reference = Side(aligned.common.compared())
    warps = work.stage(
        "warps",
        rows,
        lambda row: partial(_frame_warp, reference, aligned.members[row], rigid[row]),
        0.9,
    )
    aligned.errors |= warps.errors
    if not warps.rows:
        raise ValueError(f"no frame can be warped: {warps.errors[rows[0]]}")
    samples = dict(zip(warps.rows, warps.column("sample"), strict=True))
    share = neighbours_share(np.array([*samples.values()]))
    # The size of the change from frame n to frame n + 1. An unusually large one is a sudden
    # movement, and is not smoothed over.
    changes = {n: np.std(samples[n + 1] - samples[n]) for n in samples if n + 1 in samples}
    largest = UNUSUAL * np.median(list(changes.values())) if changes else 0

    def recipe(row: int) -> Recipe:
        if row == first:
            return rigid[row]
        neighbours = [row - 1, row + 1] if share else []
        near = [n for n in neighbours if changes.get(min(n, row), np.inf) < largest]
        return partial(_blended, [warps[n]["warp"].tobytes() for n in (row, *near)], share)

    aligned.finish(work, [first, *warps.rows], recipe)


def _frame_warp(reference: Side, member: Member, rigid: Recipe) -> Arrays:
    """A frame's warp as JSON, and its values at some points.

    The identity is the first start, so that all frames' splines have one lattice and one matrix.
    """
    image = member.image()
    pair, pose = Pair(reference, Side(image.compared())), rigid(image)
    starts = run_to_end(search_steps(pair, pose)).starts(pose)
    dense = run_to_end(dense_steps(pair, [Affine(np.eye(pose.dimension + 1)), *starts]))
    points = reference.pyramid.to_physical(reference.pyramid.finest.sample(_SAMPLES)[0])
    warp = json_array(dense)
    return {"warp": warp, "sample": dense(points).ravel()}


def _blended(texts: list[bytes], share: float, _: Image) -> Mapping:
    """The first of these warps, moved by `share` of its difference from each of the others."""
    own, *others = map(DenseEstimate.from_json, texts)
    spline = own.spline
    alike = [n.spline for n in others if np.array_equal(n.spline.grid.corners, spline.grid.corners)]
    if changes := [each.coefficients - spline.coefficients for each in alike]:
        coefficients = spline.coefficients + share * np.sum(changes, axis=0)
        spline = without_folds(replace(spline, coefficients=coefficients))
    return dense_mapping(spline, own.grid, own.variance)
