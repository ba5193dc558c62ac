"""A transform as affines and B-splines: the form that transform files and Slicer hold."""

import itertools
import math
import warnings
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from itk_transforms.images.field import Field, in_one_space
from itk_transforms.points import compiled
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import least_squares
from itk_transforms.points.threads import in_parallel
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.gaussians import Gaussians
from itk_transforms.points.transforms.lattice import Axis, Lattice, sample_axes
from itk_transforms.points.transforms.samples import spline_errors
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.points.transforms.warp import Warp
from itk_transforms.voxels.grid import Grid

_TOLERANCE = 0.02  # Voxels.
_SLACK = 4  # Times the tolerance. The estimate of the error is cautious by about as much.
_SUPPORT = 4  # Widths, beyond which a Gaussian is under 0.04% of its height.
_MOST_BUMPS = 32  # ITK tries each one at every point.
_MOST_NODES = 2**22
_MOST_VOXELS = 2**23  # Of a spline through the voxels. ITK holds 24 bytes for each.
_NEAR_VOXELS = 3  # Voxels. The inverse of a spline that needs a finer step is given every voxel.
_RIM = 3  # Nodes: one that ITK leaves unused, and two for the interpolation to settle.
_ROUNDING = 1 / 64  # Voxels. Half of it, the most that rounding moves a point, is under tolerance.
_TOO_SMOOTH = 1.0  # Voxels of error that are worth a warning.


def exported(transform: Transform, domain: Grid) -> list[Affine | Spline]:
    """Parts that ITK can hold, in the order in which they act, right on `domain` and a margin.

    Splines and fields stay as they are, and a small bump gets a spline of its own. Each run of
    other parts becomes an affine or one spline.
    """
    transform, domain = in_one_space(transform, domain)
    pieces: list[Affine | Spline] = []

    bumps = {part: bumps_of(part, domain) for part in transform.parts}

    def reached() -> Grid:
        return image_of(chain(*pieces), domain) if pieces else domain

    def stands_alone(part: Transform) -> bool:
        return isinstance(part, Spline) or bool(bumps[part])

    for alone, run in itertools.groupby(transform.parts, stands_alone):
        for part in run if alone else [chain(*run)]:
            if isinstance(part, Spline):
                pieces.append(_bounded(part, padded_domain(reached())))
            elif alone:
                pieces += [spline_of(*bump, np.eye(domain.dimension + 1)) for bump in bumps[part]]
            else:
                pieces.append(part if isinstance(part, Affine) else spline_of(part, reached()))
    return pieces


def bumps_of(transform: Transform, domain: Grid) -> list[tuple[Warp, Grid]]:
    """A local correction as separate bumps, each with a grid around it, if those are small.

    A click that corrects by a voxel then costs a small lattice, not a fine one over the domain.
    """
    identity = np.eye(domain.dimension + 1)
    if not isinstance(transform, Warp) or not np.array_equal(transform.matrix, identity):
        return []
    whole, bumps = transform.gaussians, []
    reach, voxel = _SUPPORT * whole.widths.max(), domain.spacing.min()
    tree = KDTree(whole.centres)
    count, groups = connected_components(tree.sparse_distance_matrix(tree, 2 * reach))
    for rows in (groups == group for group in range(count)):
        own = Gaussians(whole.centres[rows], whole.widths, whole.weights[:, rows])
        box = Grid.around(np.r_[own.centres - reach, own.centres + reach], voxel)
        bumps.append((Warp(identity, own), box))
    volumes = [np.prod(grid.spacing * grid.size) for _, grid in bumps]
    small = count <= _MOST_BUMPS and 2 * sum(volumes) < np.prod(domain.spacing * domain.size)
    return bumps if small else []


def spline_of(transform: Transform, domain: Grid, matrix: Floats | None = None) -> Spline:
    """One cubic B-spline for a transform over `domain` and a margin. The number of nodes follows
    the warp's smoothness, not the image's size. Its affine is `matrix`, or else the nearest one.
    """
    field = Field(transform, domain, _TOLERANCE)
    padded = padded_domain(field.grid)
    matrix = nearest_affine(field, padded) if matrix is None else matrix
    # Where a spline compresses, its inverse has finer detail than it has.
    detail, voxels = field.transform.resolution / 2, _nodes_at_voxels(field)
    finest = _finest_step(padded, max(padded.spacing.min() / 8, 0 if voxels else detail))
    step = min(field.step, detail or np.inf, (padded.spacing * padded.size).max())
    step = max(step, padded.spacing.min() / 2, finest)
    while True:  # The steps of a chain, or an inverse, can bend more sharply than any part does.
        if voxels and (step < _NEAR_VOXELS * voxels.spacing.min() or step == finest):
            return _rounded(_spline_through(field, voxels, matrix), field)
        spline, error = sampled_spline(field, padded, step, matrix)
        if error < _SLACK * field.tolerance or step == finest:
            break
        step = max(step * np.clip((field.tolerance / error) ** 0.25, 1 / 3, 3 / 4), finest)
    if error > _TOO_SMOOTH * field.voxel:
        warnings.warn(
            "The warp has finer detail than a B-spline transform can hold, which smooths it.",
            RuntimeWarning,
            stacklevel=2,
        )
    return _rounded(spline, field) if detail else spline


def sampled_spline(field: Field, region: Grid, step: float, matrix: Floats) -> tuple[Spline, float]:
    """The spline of this step that gives the field's transform over a region, before `matrix`; and
    about how far it may be off.
    """
    nodes, smooth = [axis.nodes(step) for axis in region.axes], [True] * region.dimension
    samples = _grid(sample_axes(nodes, smooth), region)
    accuracy = field.tolerance / (field.transform.stretch * step) / 2
    sampled = Field(Affine(matrix).inverted() @ field.transform, samples, accuracy)
    with compiled.job(sampled.cost):
        vectors = sampled.image()
        values = sitk.GetArrayViewFromImage(vectors)
        coefficients = Lattice.through(values, nodes, smooth).coefficients
        error = spline_errors(values, smooth).max() * field.transform.stretch
    return Spline(matrix, _grid(nodes, region), coefficients, bounded=True), float(error)


def to_sitk(pieces: list[Affine | Spline]) -> sitk.Transform:
    """One SimpleITK transform: a plain affine, if that is all there is."""
    transforms = []
    for piece in pieces:
        if isinstance(piece, Spline):
            grid, vectors = piece.grid, piece.coefficients.astype(np.float64, copy=False)
            if piece.degree == 1:
                transforms.append(sitk.DisplacementFieldTransform(grid.image(vectors)))
            else:
                images = [grid.image(part) for part in np.moveaxis(vectors, -1, 0)]
                transforms.append(sitk.BSplineTransform(images, 3))
        linear, offset = piece.matrix[:-1, :-1], piece.matrix[:-1, -1]
        transforms.append(sitk.AffineTransform(linear.ravel().tolist(), offset.tolist()))
    return transforms[0] if len(transforms) == 1 else sitk.CompositeTransform(transforms[::-1])


def padded_domain(domain: sitk.Image | Grid) -> Grid:
    """The grid with a margin all round of a tenth of its extent, and of at least two voxels."""
    grid = Grid.of(domain)
    margin = np.maximum(2, np.ceil(np.array(grid.size) / 10)).astype(int)
    return grid.block(-margin, grid.size + 2 * margin)


def image_of(transform: Transform, grid: Grid) -> Grid:
    """A grid around where this one goes, with voxels of about the size that its own take on."""
    sample = grid.coarsened(np.maximum(1, (np.array(grid.size) - 1) / 8)).points()
    spacing = np.exp(np.log(grid.spacing).mean()) * transform.stretch
    return Grid.around(transform.map(sample, spacing / 10), spacing)


def nearest_affine(field: Field, grid: Grid) -> Floats:
    """The invertible affine closest to the field on the grid: all that ITK applies outside it."""
    points = grid.coarsened((np.array(grid.size) - 1) / 3).points()
    images = field.mapped(points)
    matrix = least_squares(points, images, "affine")
    if np.linalg.cond(matrix[:-1, :-1]) < 1e3:
        return matrix
    return least_squares(points, images, "rigid")


def _nodes_at_voxels(field: Field) -> Grid | None:
    """Nodes for the inverse of a spline, unless they are too many: one at every voxel, and more
    between voxels that are longer than half of its step. They reach a voxel beyond the grid.
    """
    grid, detail = field.grid, field.transform.resolution / 2
    if not detail:
        return None
    parts = np.maximum(1, np.round(grid.spacing / detail)).astype(int)
    margin, spacing = parts + _RIM, grid.spacing / parts
    size = tuple((np.subtract(grid.size, 1) * parts + 1 + 2 * margin).tolist())
    origin = grid.origin - grid.direction @ (margin * spacing)
    return Grid(size, origin, spacing, grid.direction) if math.prod(size) <= _MOST_VOXELS else None


def _spline_through(field: Field, nodes: Grid, matrix: Floats) -> Spline:
    """The spline that gives the field's transform at every node, however sharply it bends."""
    sampled = Field(Affine(matrix).inverted() @ field.transform, nodes, _TOLERANCE)
    vectors = sampled.image(sitk.sitkVectorFloat32)
    components = list(np.moveaxis(sitk.GetArrayViewFromImage(vectors), -1, 0))
    filtered = in_parallel(lambda each: ndimage.spline_filter(each, 3, np.float32), components)
    return Spline(matrix, nodes, np.moveaxis(np.stack(list(filtered)), 0, -1), bounded=True)


def _rounded(spline: Spline, field: Field) -> Spline:
    """With coefficients that are multiples of a power of two, so that a file can compress them."""
    unit = 2.0 ** round(math.log2(_ROUNDING * field.voxel / field.transform.stretch))
    coefficients = spline.coefficients.astype(np.float32)
    coefficients /= unit
    np.round(coefficients, out=coefficients)
    coefficients *= unit
    coefficients += 0  # It turns -0 into 0.
    return replace(spline, coefficients=coefficients)


def _finest_step(region: Grid, step: float) -> float:
    """This step, unless the limit on nodes is coarser."""
    while np.prod([axis.nodes(step).count for axis in region.axes], dtype=float) > _MOST_NODES:
        step *= 1.05
    return float(step)


def _bounded(spline: Spline, region: Grid) -> Spline:
    """The spline with enough of its edge repeated that ITK, which takes 0 beyond, agrees on it."""
    if spline.bounded:
        return spline
    index = spline.grid.to_index(region.corners)
    beyond = np.maximum(-index, index - spline.grid.size + 1).max(axis=0)
    margin = np.clip(np.ceil(beyond) + 1, 1, max(spline.grid.size) // 8 + 2).astype(int)
    return replace(spline.padded(margin), bounded=True)


def _grid(axes: list[Axis], like: Grid) -> Grid:
    start, step, count = zip(*((a.start, a.step, a.count) for a in axes[::-1]), strict=True)
    return Grid(count, like.direction @ start, np.array(step), like.direction)
