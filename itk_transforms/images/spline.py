"""A mapping as an affine and a cubic B-spline: the form that transform files and Slicer hold."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.field import Field
from itk_transforms.images.grid import Grid
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import least_squares
from itk_transforms.points.mapping import Mapping


@dataclass(frozen=True, eq=False)
class Spline:
    """p -> matrix (p + spline(p)), with coefficients [z, y, x, axis] on the nodes of `lattice`."""

    matrix: Floats
    lattice: Grid
    coefficients: Floats

    @classmethod
    def of(
        cls,
        mapping: Mapping,
        domain: sitk.Image | Grid,
        *,
        inverse: bool = False,
        tolerance: float = 0.02,
        max_nodes: int = 2**22,
    ) -> Spline:
        """The mapping over `domain` and a margin, to `tolerance` voxels. The number of nodes
        follows the warp's smoothness, not the image's size.
        """
        field = Field(mapping, Grid.of(domain), inverse=inverse, tolerance=tolerance)
        padded = padded_domain(field.grid)
        steps = np.maximum(field.steps, field.grid.spacing.min() / 2)
        while True:
            nodes = [axis.nodes(h) for axis, h in zip(field.axes(padded), steps, strict=True)]
            if np.prod([axis.count for axis in nodes], dtype=float) <= max(max_nodes, 6**3):
                break
            steps = steps * 1.05
        if (steps > 1.25 * field.steps).any():
            warnings.warn(
                "The warp has finer detail than a B-spline transform can hold, which smooths it.",
                RuntimeWarning,
                stacklevel=2,
            )
        lattice = Grid(
            tuple(axis.count for axis in nodes[::-1]),
            field.frame @ [axis.start for axis in nodes],
            steps[::-1],
            padded.direction,
        )
        field.before = nearest_affine(field, padded)
        return cls(field.before, lattice, field.lattice(nodes, [True] * len(nodes)).coefficients)

    def to_sitk(self) -> sitk.CompositeTransform:
        components = np.moveaxis(self.coefficients, -1, 0)
        spline = sitk.BSplineTransform([self.lattice.image(part) for part in components], 3)
        return sitk.CompositeTransform([affine_transform(self.matrix), spline])


def padded_domain(domain: sitk.Image | Grid) -> Grid:
    """The grid with a margin all round of a tenth of its extent, and of at least two voxels."""
    grid = Grid.of(domain)
    margin = np.maximum(2, np.ceil(np.array(grid.size) / 10)).astype(int)
    return grid.block(-margin, grid.size + 2 * margin)


def nearest_affine(field: Field, grid: Grid) -> Floats:
    """The invertible affine closest to the field on the grid: all that ITK applies outside it."""
    points = grid.coarsened((np.array(grid.size) - 1) / 3).points()
    images = field.mapped(points)
    matrix = least_squares(points, images, "affine")
    if np.linalg.cond(matrix[:-1, :-1]) < 1e3:
        return matrix
    return least_squares(points, images, "rigid")


def affine_transform(matrix: Floats) -> sitk.AffineTransform:
    return sitk.AffineTransform(matrix[:-1, :-1].ravel().tolist(), matrix[:-1, -1].tolist())
