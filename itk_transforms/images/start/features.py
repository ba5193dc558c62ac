"""An image as a coarse field of features that other stains and modalities share.

Arrays and their indices are ordered z, y, x.
"""

from __future__ import annotations

import dataclasses
import itertools
from functools import cache, cached_property
from typing import Literal, TypeAlias

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from itk_transforms.images.comparing import voxel_of
from itk_transforms.images.outline import Outline
from itk_transforms.images.reduction import Voxels, blurred, channels_first, reduced, thickened
from itk_transforms.images.refine.similarity import FAINTEST, gradients
from itk_transforms.points.arrays import Bools, Floats, Ints
from itk_transforms.voxels.grid import Grid, bounding_block, wide

# "edges" are orientations: the structure tensor less its trace, which has no sign and next to no
# magnitude. They see what is finer than the nodes, such as thin vessels. "shades" are the lighter
# and darker regions, up to a sign. They see through a texture, such as a lung's alveoli.
Kind: TypeAlias = Literal["edges", "shades"]

_POOLED = {2: 3, 3: 2}  # Voxels along the side of a node.
_MOST_VOXELS = {2: 480, 3: 64}  # Across the content: no field needs more.
_BLURS = 3  # Blurred copies that are kept, per octave.
_MASK_VOXELS = 2**19
_SMOOTHING = 0.9  # Nodes: the blur that reading every other node needs.
_SURROUNDINGS = 3.0  # Nodes. What is alike over so far, such as a vignette, places nothing.
_SOFT = 0.5  # How softly a feature saturates, relative to the energy of its surroundings.


@dataclasses.dataclass(frozen=True, eq=False)
class Content:
    """What an image shows inside its outline, and inside a mask if there is one."""

    image: sitk.Image
    outline: Outline
    mask: sitk.Image | None
    voxel: float
    _pyramid: dict[int, sitk.Image] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(
        cls, image: sitk.Image, mask: sitk.Image | None = None, outline: Outline | None = None
    ) -> Content:
        grid = Grid.of(image)
        if mask is not None:  # The outline takes its axes from the mask.
            coarse = grid.at_most(_MASK_VOXELS)
            mask = thickened(coarse.sample(thickened(mask), sitk.sitkNearestNeighbor))
            bounding_block(mask)  # It refuses an empty mask.
        outline = (outline or Outline.around(image)) if mask is None else Outline.of(mask)
        spacing = outline.width / _MOST_VOXELS[outline.dimension]
        part = reduced(image, outline.box(spacing).corners, spacing)
        return cls(part, outline, mask, voxel_of(grid))

    @property
    def axes(self) -> Floats:
        """The physical direction, as a column, of each axis of the arrays."""
        grid = self.outline.frame
        return grid.direction[:, wide(grid)][:, ::-1]

    def features(self, nodes: Grid, kind: Kind) -> Features:
        """The field on these nodes, whose axes may be sheared."""
        spacing = float(nodes.spacing[0])
        deepest = sitk.GetArrayViewFromImage(self.outline.depths).max()
        known = self.outline.depth_on(nodes) > min(spacing, deepest / 2)  # A slab keeps its middle.
        if self.mask is not None:
            known &= channels_first(nodes.sample(self.mask, sitk.sitkNearestNeighbor))[0] != 0
        if kind == "edges":
            side = _POOLED[known.ndim]
            size = tuple(n * side if n > 1 else 1 for n in nodes.size)
            first = nodes.to_physical((1 / side - 1) / 2 * wide(nodes))
            grid = Grid(size, first, nodes.spacing / side, nodes.direction)
            voxels = grid.sample(self._blurred(spacing / side), fill=np.nan)
            field = _edges(channels_first(voxels), known)
        else:  # Blurred only so far that the outline stays outside the known nodes.
            field = _shades(channels_first(nodes.sample(self._blurred(spacing / 2))), known)
        return Features(field, known, nodes)

    def _blurred(self, spacing: float) -> sitk.Image:
        """The image, ready to be sampled about this finely."""
        step = round(_BLURS * np.log2(spacing / self.outline.width))
        if step not in self._pyramid:
            self._pyramid[step] = blurred(self.image, spacing)
        return self._pyramid[step]


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    """A field, [component, z, y, x], on a grid of nodes, and where it is known."""

    field: Voxels
    known: Bools
    nodes: Grid

    @cached_property
    def places(self) -> Ints:
        """The indices of the known nodes, (N, D)."""
        return np.argwhere(self.known)

    def to_physical(self, places: Floats | Ints) -> Floats:
        index = np.zeros((len(places), self.nodes.dimension))
        index[:, wide(self.nodes)] = places[:, ::-1]
        return self.nodes.to_physical(index)

    def peaks(self, scores: Voxels) -> tuple[Floats, Voxels]:
        """Where each row of scores, one per known node, peaks by a parabola, and how high."""
        best, each = scores.argmax(axis=1), np.arange(len(scores))[:, None]
        places, steps = self.places[best], np.eye(self.known.ndim, dtype=np.intp)
        before, after = (self._rows[*(places[:, None] + 1 + by).T].T for by in (-steps, steps))
        top = scores[each, best[:, None]]
        rise, fall = top - scores[each, before], top - scores[each, after]
        fractions = (rise - fall) / (2 * (rise + fall) + 1e-12) * (before >= 0) * (after >= 0)
        return places + fractions.astype(float), top[:, 0]

    @cached_property
    def _rows(self) -> Ints:
        """Each node's row among the known ones, or -1, with a border of one node."""
        rows = np.full(np.add(self.known.shape, 2), -1)
        rows[*self.places.T + 1] = np.arange(len(self.places))
        return rows


@cache
def basis(dimension: int) -> Voxels:
    """An orthonormal basis of the symmetric matrices with no trace: the components of edges."""
    axes = np.eye(dimension)
    matrices = [np.outer(a, b) + np.outer(b, a) for a, b in itertools.combinations(axes, 2)]
    matrices += [np.diag(axes[:n].sum(axis=0) - n * axes[n]) for n in range(1, dimension)]
    return np.array([matrix / np.linalg.norm(matrix) for matrix in matrices], np.float32)


def pooled(values: Voxels, side: int, dimension: int) -> Voxels:
    """The sums over blocks of this side, along the last axes. Their lengths are multiples of it."""
    for axis in range(values.ndim - dimension, values.ndim):
        parts = [values[(*[slice(None)] * axis, slice(n, None, side))] for n in range(side)]
        values = sum(parts[1:], parts[0])
    return values


def _edges(voxels: Voxels, known: Bools) -> Voxels:
    """The orientations of [channel, z, y, x], pooled on the nodes."""
    dimension, side = known.ndim, voxels.shape[-1] // known.shape[-1]
    padded = np.pad(voxels, [(0, 0)] + [(1, 1)] * dimension, mode="edge")
    slopes = [np.where(np.isnan(slope), 0, slope) for slope in gradients(padded, dimension)]
    tensor = np.zeros((dimension, dimension, *known.shape), np.float32)
    for a, b in itertools.combinations_with_replacement(range(dimension), 2):
        tensor[a, b] = tensor[b, a] = pooled((slopes[a] * slopes[b]).sum(axis=0), side, dimension)
    energy = np.trace(tensor)
    tensor /= energy + _SOFT * _smoothed(energy, known, _SURROUNDINGS) + FAINTEST**2
    field = np.tensordot(basis(dimension), tensor, 2)
    field = (field - _smoothed(field, known, _SURROUNDINGS)) * known
    axes = range(-dimension, 0)
    smooth: Voxels = ndimage.gaussian_filter(field, _SMOOTHING, mode="constant", axes=axes)
    return smooth


def _shades(voxels: Voxels, known: Bools) -> Voxels:
    """A difference of Gaussians, relative to its own size around each node."""
    grey = voxels.mean(axis=0, keepdims=True)
    known = known & ~np.isnan(grey[0])  # A CT's padding is NaN, which smoothing would spread.
    grey = np.where(known, grey, 0)
    detail = (_smoothed(grey, known, _SMOOTHING) - _smoothed(grey, known, _SURROUNDINGS)) * known
    energy = _SOFT * detail**2 + _smoothed(detail**2, known, _SURROUNDINGS)
    shades: Voxels = detail * (np.abs(detail) > FAINTEST) / np.sqrt(energy + FAINTEST**2)
    return shades


def _smoothed(values: Voxels, known: Bools, sigma: float) -> Voxels:
    """The Gaussian mean of the known values around each node: a normalised convolution."""
    total, weight = (
        ndimage.gaussian_filter(a, sigma, output="f", truncate=2.5, axes=range(-known.ndim, 0))
        for a in (values * known, known)
    )
    means: Voxels = total / np.maximum(weight, 1e-6)
    return means
