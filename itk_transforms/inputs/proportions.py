"""Moving images and transforms between two grids that hold the same voxels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import overload

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.estimate import Reframed
from itk_transforms.voxels.grid import Grid

_Grids = Sequence[Grid | None]  # fixed and moving


def voxel_to_voxel(start: Grid, end: Grid, dimension: int | None = None) -> Affine:
    """From each voxel of one grid to the same voxel of another, in the first `dimension` axes."""
    n = dimension or start.dimension
    linear = (end.direction * end.spacing) @ np.linalg.inv(start.direction * start.spacing)
    matrix = np.eye(n + 1)
    matrix[:-1, :-1] = linear[:n, :n]
    matrix[:-1, -1] = (end.origin - linear @ start.origin)[:n]
    return Affine(matrix)


def relocated(image: sitk.Image, start: Grid, end: Grid) -> sitk.Image:
    """An image on any grid, moved from the coordinates of `start` to those of `end`."""
    if start is end:
        return image
    return regridded_block(Grid.of(image), start, end).place(sitk.Image(image))


def regridded_block(own: Grid, start: Grid, end: Grid) -> Grid:
    """A grid, moved from the coordinates of `start` to those of `end`."""
    n = start.dimension
    if own.dimension < n:
        raise ValueError(f"one image is {own.dimension}D and the other is {n}D")
    voxel = (own.direction * own.spacing)[:n, :n]
    edges = (end.direction * end.spacing) @ np.linalg.solve(start.direction * start.spacing, voxel)
    origin, spacing = end.to_physical(start.to_index(own.origin[:n])), np.linalg.norm(edges, axis=0)
    return replace(
        end, size=own.size[:n], origin=origin, spacing=spacing, direction=edges / spacing
    )


@overload
def regridded(transform: Mapping, old: _Grids, new: _Grids) -> Mapping: ...
@overload
def regridded(transform: Transform, old: _Grids, new: _Grids) -> Transform: ...
def regridded(transform: Transform, old: _Grids, new: _Grids) -> Transform:
    """A transform between the `old` fixed and moving grid, as one between the `new` ones.

    A side whose grid is None stays as it is. A `Mapping` remains one.
    """
    before = _change_of_grid(new[0], old[0], transform.dimension)
    after = _change_of_grid(old[1], new[1], transform.moving_dimension)
    if _are_identities(before, after):
        return transform
    if not isinstance(transform, Mapping):
        return chain(before, transform, after)
    findings = tuple(f.at(before.inverse(f.places)) if f.places else f for f in transform.findings)
    inner = transform.initial
    if isinstance(inner, Reframed) and transform.prior is None:
        is_undone = _are_identities(chain(before, inner.before), chain(inner.after, after))
        if is_undone and isinstance(inner.estimate, Mapping):
            return replace(inner.estimate, findings=findings)
    return replace(_reframed(transform, before, after), findings=findings)


def _are_identities(*transforms: Transform) -> bool:
    return all(
        isinstance(each, Affine) and np.allclose(each.matrix, np.eye(len(each.matrix)), 0, 1e-9)
        for each in transforms
    )


def _change_of_grid(start: Grid | None, end: Grid | None, dimension: int) -> Affine:
    if start and end:
        return voxel_to_voxel(start, end, min(dimension, start.dimension))
    return Affine(np.eye(dimension + 1))


def _reframed(mapping: Mapping, before: Affine, after: Affine) -> Mapping:
    """The mapping with a scaling of the axes before and after it.

    Its noise and errors are scaled by the factor along x.
    """
    fixed, moving, zoom = before.inverse(mapping.fixed), after(mapping.moving), after.matrix[0, 0]
    pairs = replace(mapping.pairs, fixed=fixed, moving=moving, noise=mapping.noise * zoom)
    own, whole = mapping.verdicts, Reframed(before, mapping, after)
    verdicts = replace(own, leave_one_out=own.leave_one_out * zoom, expected=own.expected * zoom)
    return replace(mapping, initial=whole, steps=(), pairs=pairs, verdicts=verdicts, prior=None)
