"""Registering stacks in the specimen's proportions, which ITK's spacing does not give them."""

from dataclasses import replace

from itk_transforms.images.grid import Grid
from itk_transforms.images.spacing import between
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.estimate import Reframed


def as_stored(mapping: Mapping, true: tuple[Grid, Grid], stored: tuple[Grid, Grid]) -> Mapping:
    """A mapping between two images in their true proportions, as one between their stored grids."""
    before = between(stored[0], true[0], mapping.dimension)
    after = between(true[1], stored[1], mapping.moving_dimension)
    fixed, moving = before.inverse(mapping.fixed), after(mapping.moving)
    pairs, whole = (
        replace(mapping.pairs, fixed=fixed, moving=moving),
        Reframed(before, mapping, after),
    )
    return replace(mapping, initial=whole, steps=(), pairs=pairs, prior=None)
