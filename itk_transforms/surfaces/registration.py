"""From two surfaces, and any clicks, to a `Mapping` and what to say of it."""

from collections.abc import Generator, Iterator
from dataclasses import replace

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas, Grid
from itk_transforms.points.linear import apply_matrix
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.options import Options
from itk_transforms.points.pairs import SIDES, Pairs
from itk_transforms.points.process.calibration import MATCH_TAIL
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.estimate import DenseEstimate
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.surfaces.deformation import deformation_steps
from itk_transforms.surfaces.gaps import Gaps
from itk_transforms.surfaces.icp import linear_icp, transformed_clicks
from itk_transforms.surfaces.pose import MARGIN, Poses, PoseSearch
from itk_transforms.surfaces.result import as_linear, as_mapping
from itk_transforms.surfaces.surface import Samples, Surface

_POSED = 0.2  # The share of the time that finding the pose takes.
_BROKEN = 0.1  # The share of a surface without a partner that is worth a note.
_RESIZED = 2.0  # The ratio of sizes from which the units are more likely to differ than the sizes.
_VOXELS = 64  # Per RMS radius, in the grid that stands for a surface's image.

_AMBIGUOUS = Finding(
    "ambiguous",
    "Another pose fits about as well, as with a shape that is nearly symmetric. If the one that "
    "was taken is wrong, click a pair or two of landmarks.",
)
_WEAK = Finding(
    "weak",
    "The surfaces may be unrelated: in no pose do half of them meet, and no pose stands out. "
    "If they are alike, click three or more pairs of landmarks.",
)
_MIRRORED = Finding(
    "mirrored",
    "The mirror image fits clearly better: is one surface from the left side and one from the "
    "right? The result is not mirrored, so reflect one of them first.",
)


def surface_steps(
    surfaces: dict[str, Surface], clicks: Pairs | None, options: Options
) -> Generator[float, None, Mapping]:
    """Register the "fixed" and the "moving" surface. Yields the fraction done."""
    if options.kernel != "multiscale":
        raise ValueError("surfaces are warped with the default `kernel` only")
    yield 0.0
    first, second = surfaces["fixed"].samples, surfaces["moving"].samples
    search = PoseSearch(first, second)
    poses, mirrored = in_parallel(lambda way: search.poses(*way), [(clicks, False), (None, True)])
    findings = list(_on_pose(poses, mirrored))
    estimate, held_out = yield from _deformed(first, second, clicks, poses)
    gaps = Gaps.of(estimate, first, second)
    mapping = as_mapping(estimate, first.points[gaps.met("fixed")], clicks, held_out, options)
    if options.model != "deformable":
        right = clicks[np.flatnonzero(mapping.inliers[: len(clicks)])] if clicks else None
        mapping = as_linear(mapping)
        matrix = linear_icp(mapping.matrix, first, second, right, options.model)
        mapping = replace(mapping, steps=(Affine(matrix),))
    findings += _on_sizes(gaps, estimate.spline.stretch)
    images = _canvases(first, second, estimate.spline.matrix)
    yield 1.0
    return replace(mapping, findings=(*findings, *mapping.findings), images=images)


def _deformed(
    fixed: Samples, moving: Samples, clicks: Pairs | None, poses: Poses
) -> Generator[float, None, tuple[DenseEstimate, Floats]]:
    """The warp that follows the best pose, and each click's miss of the warp without it."""
    pose = linear_icp(poses.matrices[0], fixed, moving, clicks, "similarity")
    scale = float(np.linalg.norm(pose[0, :3]))
    size, centre = max(fixed.radius, moving.radius / scale), fixed.points.mean(axis=0)
    frame = np.r_[np.c_[size * np.eye(3), centre], [[0, 0, 0, 1]]]
    ours, theirs = np.linalg.inv(frame), np.linalg.inv(pose @ frame)
    clicks = transformed_clicks(clicks, ours, theirs) if clicks else None
    found = yield from deformation_steps(fixed.moved(ours), moving.moved(theirs), clicks, _POSED)

    grid = found.grid
    grid = replace(grid, origin=centre + size * grid.origin, spacing=size * grid.spacing)
    spline = replace(Spline.clamped_through(grid, size * found.displacements), matrix=pose)
    elsewhere = apply_matrix(poses.rivals - poses.matrices[0], grid.points())
    variance = (size * scale) ** 2 * found.variance
    variance += (elsewhere**2).mean(axis=(0, 2)).reshape(variance.shape)
    estimate = DenseEstimate(spline, grid, variance.astype(np.float32), MATCH_TAIL)
    return estimate, size * found.held_out @ pose[:3, :3].T


def _on_pose(poses: Poses, mirrored: Poses) -> Iterator[Finding]:
    if MARGIN * mirrored.misfits.min() < poses.misfits.min():
        yield _MIRRORED
    if len(poses.rivals) > 1:
        yield _WEAK if poses.is_poor else _AMBIGUOUS


def _on_sizes(gaps: Gaps, scale: float) -> Iterator[Finding]:
    if not 1 / _RESIZED < scale < _RESIZED:
        text = f"The moving surface is {scale:.4g} times as large. If its unit is not the "
        yield Finding("note", text + "millimetre, distances that say mm are in its unit.")
    for side in SIDES:
        if (share := 1 - gaps.met(side).mean()) > _BROKEN:
            text = f"{share:.0%} of the {side} surface has no partner, as if it were broken off "
            yield Finding("note", text + "the other. There the warp only continues the rest.")


def _canvases(fixed: Samples, moving: Samples, pose: Floats) -> dict[str, Canvas]:
    """A box around both surfaces on each side, by which `apply` tells sides and spaces apart."""
    views = (fixed, moving.moved(np.linalg.inv(pose))), (moving, fixed.moved(pose))
    canvases = {}
    for side, both in zip(SIDES, views, strict=True):
        size = max(each.radius for each in both)
        corners = np.concatenate([each.box(size / 2) for each in both])
        canvases[side] = Canvas(Grid.around(corners, size / _VOXELS), "mm")
    return canvases
