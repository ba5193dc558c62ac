"""Registering images at the specimen's size and proportions, which ITK's spacing lacks."""

from dataclasses import replace

from itk_transforms.images.grid import Grid
from itk_transforms.images.spacing import between
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Affine
from itk_transforms.points.transforms.estimate import Reframed


def as_stored(mapping: Mapping, true: tuple[Grid, Grid], stored: tuple[Grid, Grid]) -> Mapping:
    """A mapping between two images in their true proportions, as one between their stored grids."""
    before = between(stored[0], true[0], mapping.dimension)
    return reframed(mapping, before, between(true[1], stored[1], mapping.moving_dimension))


def reframed(mapping: Mapping, before: Affine, after: Affine) -> Mapping:
    """The mapping between two scalings of the axes. Its lengths become lengths along x."""
    fixed, moving, zoom = before.inverse(mapping.fixed), after(mapping.moving), after.matrix[0, 0]
    pairs = replace(mapping.pairs, fixed=fixed, moving=moving, noise=mapping.noise * zoom)
    own, whole = mapping.verdicts, Reframed(before, mapping, after)
    verdicts = replace(own, leave_one_out=own.leave_one_out * zoom, expected=own.expected * zoom)
    return replace(mapping, initial=whole, steps=(), pairs=pairs, verdicts=verdicts, prior=None)
