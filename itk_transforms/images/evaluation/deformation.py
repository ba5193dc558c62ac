"""What a transform does to space: its change of volume, and whether the way back undoes it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.images.field import Field
from itk_transforms.images.trust import jacobian_image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid, extended_axes

_FEWEST, _MOST = 2**16, 2**22  # The bounds on the number of voxels at which the Jacobian is taken.


@dataclass(frozen=True, eq=False)
class Jacobian:
    """The determinant over the fixed image: moving volume per unit of fixed volume.

    Attributes:
        image: Its map, on the fixed grid or a coarser one that resolves the warp.
        lowest, median, highest: Over the whole image. A mirror's are negative.
        in_anatomy: The lowest and the highest within the anatomy.
        folded_fraction, folded_volume: Where it is 0, or has the other sign than the median. The
            volume is physical; in a single slice it is an area.
        worst: The fixed point where it is nearest to folding, or folds most.
    """

    image: sitk.Image
    lowest: float
    median: float
    highest: float
    in_anatomy: tuple[float, float]
    folded_fraction: float
    folded_volume: float
    worst: Floats

    @property
    def span(self) -> str:
        """The range, for a reader."""
        return range_text(self.lowest, self.highest)

    @classmethod
    def of(cls, transform: Transform, domain: Grid, anatomy: sitk.Image | None) -> Jacobian:
        extent = (domain.spacing * domain.size)[extended_axes(domain)]
        needed = np.prod(2 * (extent / Field(transform, domain).step + 1))
        grid = domain.at_most(int(np.clip(needed, _FEWEST, _MOST)))
        image = determinant_image(transform, grid)
        values = inner = sitk.GetArrayViewFromImage(image).ravel()
        if anatomy is not None:
            within = sitk.GetArrayFromImage(grid.sample(anatomy, sitk.sitkNearestNeighbor)).ravel()
            inner = values[within != 0] if within.any() else values
        median = float(np.median(values))
        upright = values * np.sign(median)  # A mirror is not a fold.
        fraction = float(np.mean(upright <= 0))
        return cls(
            image,
            lowest=float(values.min()),
            median=median,
            highest=float(values.max()),
            in_anatomy=(float(inner.min()), float(inner.max())),
            folded_fraction=fraction,
            folded_volume=fraction * float(np.prod(extent)),
            worst=grid.points(np.array([upright.argmin()]))[0],
        )


def range_text(low: float, high: float) -> str:
    """A range in words.

    >>> range_text(0.5, 2), range_text(0.99999, 1)
    ('0.5 to 2', '1 everywhere')
    """
    first, last = f"{low:.3g}", f"{high:.3g}"
    return f"{first} everywhere" if first == last else f"{first} to {last}"


def determinant_image(transform: Transform, grid: Grid) -> sitk.Image:
    """The Jacobian's determinant on a grid. For a section, the change of area."""
    if transform.dimension == transform.moving_dimension:
        return jacobian_image(transform, grid)
    coarse = grid.at_most(_FEWEST)
    slopes = transform.jacobian(coarse.points()[:, :2])
    normals = np.cross(slopes[..., 0], slopes[..., 1])
    areas = np.linalg.norm(normals, axis=1) * np.sign(normals @ np.median(normals, axis=0))
    return grid.sample(coarse.image(areas.reshape(coarse.size[::-1]).astype(np.float32)))


@dataclass(frozen=True)
class Consistency:
    """How far fixed points end from their start, after going to the moving image and back.

    Attributes:
        independent: Whether the way back is a registration of its own. If not, it is the
            transform's numerical inverse, which shows only that the transform can be inverted.
    """

    distances: Spread
    independent: bool

    @classmethod
    def of(cls, transform: Transform, backward: Transform | None, points: Floats) -> Consistency:
        there = transform(points)
        known = np.isfinite(there).all(axis=1)
        back = backward(there[known]) if backward else transform.solve(there[known])[0]
        distances = np.linalg.norm(back - points[known], axis=1)
        if not np.isfinite(distances).any():
            raise ValueError("the transform is not defined on the fixed image")
        return cls(Spread.of(distances[np.isfinite(distances)]), backward is not None)
