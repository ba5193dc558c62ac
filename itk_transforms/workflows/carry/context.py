"""A transform with its two images, and its conversion to the coordinates that a file uses."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import SimpleITK as sitk

from itk_transforms.caching import cached_property
from itk_transforms.errors import CheckError
from itk_transforms.files.landmarks.listing import Listing, check_range
from itk_transforms.files.landmarks.spaces import imageless, to_lps
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.proportions import voxel_to_voxel
from itk_transforms.inputs.registered import Registered
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Grid
from itk_transforms.points.landmarks import is_flat
from itk_transforms.points.pairs import OTHER
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.inverse import Inverse
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.probe import inside, swap_ras_lps
from itk_transforms.workflows.carry.mapper import PointMapper
from itk_transforms.workflows.images import voxels_or_grid

if TYPE_CHECKING:
    from itk_transforms.files.dicom.frames import Frame

_PIXELS = ("index", "index1", "corner", "upward")
_SAMPLE = 2**12  # points that settle a file's space, and show whether it lies in its image
_VOXELS_ACROSS = 1000  # assumed of a file's extent where there is no image


@dataclass(frozen=True)
class CarryContext:
    """What a carrier needs besides its two files: the transform, its images and the options."""

    registered: Registered
    to: str  # the side where the file arrives
    given: Mapping[str, Image]  # the images that the user gave, by side, as `place` gives them
    space: str | None = None
    columns: Sequence[str] = ()
    check: bool = True
    interpolator: str = "auto"  # for what is geometry and image at once
    keep_spacing: bool = False  # for a dose
    source_option: str = "source"  # what the caller calls the image that the file belongs to

    @property
    def side(self) -> str:
        """The side where the file starts."""
        return OTHER[self.to]

    @cached_property
    def transform(self) -> Transform:
        """From the physical space of `source` to that of `reference`, as their files have them."""
        transform = (
            self.registered.transform.inverted()
            if self.to == "fixed"
            else self.registered.transform
        )
        start, end = self.given.get(self.side), self.given.get(self.to)
        if start and start.grid is not start.stored:
            transform = _for_grid(transform, start.grid) @ voxel_to_voxel(start.stored, start.grid)
        if end and end.grid is not end.stored:
            transform = voxel_to_voxel(end.grid, end.stored) @ _for_grid(transform, end.grid)
        return transform

    @property
    def source(self) -> sitk.Image | Grid | None:
        """The image that the file belongs to, or its grid."""
        return voxels_or_grid(self._image(self.side))

    @property
    def reference(self) -> Grid | None:
        image = self._image(self.to)
        return image.stored if image else None

    @property
    def frames(self) -> list[Frame] | None:
        """The reference's frames, if it is DICOM."""
        image = self._image(self.to)
        return image.dicom if image else None

    @property
    def in_pixels(self) -> bool:
        """Whether a new table should hold the reference's pixels."""
        image = self._image(self.to)
        return image is not None and image.unit == "px"

    def _image(self, side: str) -> Image | None:
        image = self.given.get(side) or self.registered.images.get(side)
        return Image.of(image) if image else None

    def _is_coarser_level(self, side: str) -> bool:
        """Whether only a coarser level of a picture is known. Its origin is then not at 0."""
        image = None if side in self.given else self.registered.images.get(side)
        return image is not None and image.unit == "px" and bool(image.grid.origin.any())

    def mapper_for(self, points: Floats, spaces: tuple[str, ...]) -> PointMapper:
        """The mapper for a file's points, which may be in any of these spaces."""
        return self.mapper_for_listing(Listing((), (), spaces), points)

    def mapper_for_listing(
        self, listing: Listing, points: Floats, arriving: str | None = None
    ) -> PointMapper:
        """The same for a listing's points. They come back in their space, or in `arriving`."""
        check_range(points)
        sample = _sample(points)
        space = self._space_of(replace(listing, values=sample.tolist() or points[:1].tolist()))
        arriving, width = arriving or space, points.shape[1]
        self._require_images(space, arriving)
        source = None if self.source is None else Grid.of(self.source)
        if self.check and source is not None:
            self._check(to_lps(sample, space, source), source)
        transform = self.transform
        to_physical = _to_lps(space, width, source, transform.dimension)
        physical = to_physical.map(sample)
        if (to_physical.moving_dimension, transform.dimension) == (3, 2) and is_flat(physical):
            transform = transform.in_3d
        if to_physical.moving_dimension != transform.dimension:
            hint = "; a table's `columns` can be named" if listing.rows else ""
            raise ValueError(
                f"its points are {width}D, but the transform is {transform.dimension}D{hint}"
            )
        _warn_beyond_fields(transform, physical)
        if arriving != space:  # A new file has as many coordinates as the transform gives.
            width = transform.moving_dimension
        to_file = _to_lps(arriving, width, self.reference, transform.moving_dimension).inverted()
        whole = to_file @ transform @ to_physical
        if self.reference is not None:
            voxel = self.reference.spacing.min() * to_file.stretch
        else:
            voxel = _extent(whole, sample) / _VOXELS_ACROSS
        return PointMapper(whole, float(voxel) or 1 / _VOXELS_ACROSS, space)

    def _require_images(self, space: str, arriving: str) -> None:
        """Refuse pixels or voxels unless the image that they are counted in is known."""

        def needs_image(side: str, its_space: str) -> bool:
            return imageless(its_space) not in ("lps", self.registered.spaces.get(side))

        if self.source is None and needs_image(self.side, space):
            raise ValueError(
                f"it holds pixels or voxels: give their image as `{self.source_option}`; or "
                '`space="lps"`, if the transform was fitted on such numbers'
            )
        if self.reference is None and needs_image(self.to, arriving):
            raise ValueError("it holds pixels or voxels: give the other image as `reference`")
        for side, its_space, option in (
            (self.side, space, self.source_option),
            (self.to, arriving, "reference"),
        ):
            if self._is_coarser_level(side) and its_space in _PIXELS:
                raise ValueError(
                    f"it holds pixels, and a coarser level of the {side} image was registered: "
                    f"give the image that they are to be counted in as `{option}`"
                )

    def _space_of(self, listing: Listing) -> str:
        if self.source is None and not self.space and len(listing.spaces) > 1:
            raise ValueError(
                f"it does not say what its coordinates are: give its `space`, "
                f"{' or '.join(listing.spaces)}, or its image as `{self.source_option}`"
            )
        space = listing.space_in(self.source, self.space)
        if self.source is not None and not self.space and listing.spaces == ("lps", "index"):
            # In a plain picture the two are the same, but they need not be in the other image.
            grid = Grid.of(self.source)
            is_plain = np.allclose(grid.to_index(grid.corners), grid.corners)
            return "index" if is_plain and self.reference else space
        return space

    def _check(self, points: Floats, grid: Grid) -> None:
        """Refuse points that are mostly outside their image, or only by the wrong convention."""
        if (within := inside(points, grid)).all():
            return
        message = f"{1 - within.mean():.1%} of its points fall outside the {self.side} image"
        if inside(swap_ras_lps(points), grid).all():
            cure = "All would be inside with RAS and LPS exchanged: give the right one as `space`"
        elif within.mean() < 0.5:
            cure = f"Check `to`, `space` and `{self.source_option}`"
        else:
            warnings.warn(f"Carried a file although {message}.", stacklevel=2)
            return
        raise CheckError(f"{message}. {cure}.")


Carrier: TypeAlias = Callable[[Path, Path, CarryContext], None]  # From an input to an output.


def _for_grid(transform: Transform, grid: Grid) -> Transform:
    return transform.in_3d if transform.moving_dimension < grid.dimension else transform


def _warn_beyond_fields(transform: Transform, points: Floats) -> None:
    """ITK's fields and B-splines do nothing outside their grid, and do not say so."""
    fields = [part.forward if isinstance(part, Inverse) else part for part in transform.parts]
    if not len(points) or not any(isinstance(f, Spline) and f.bounded for f in fields):
        return
    for part, forward in zip(transform.parts, fields, strict=True):
        # A field's grid lies on its fixed side, which is where its inverse arrives.
        if part is forward:
            on_grid, points = points, part.map(points)
        else:
            on_grid = points = forward.solve(points)[0]
        if isinstance(forward, Spline) and forward.bounded:
            inset = 1 if forward.degree == 3 else -0.5  # nodes
            index = forward.grid.to_index(on_grid)
            if ((index < inset) | (index > np.subtract(forward.grid.size, 1 + inset))).any():
                message = "Some points lie beyond the transform's grid, where it does not warp."
                warnings.warn(message, stacklevel=2)
                return


def _extent(transform: Transform, points: Floats) -> float:
    """How far apart the points arrive, perhaps in another unit than they started in."""
    if not len(points):
        return 0.0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # The carrier tells of points in a fold.
        ends = transform(points[np.union1d(points.argmin(axis=0), points.argmax(axis=0))])
    ends = ends[np.isfinite(ends).all(axis=1)]
    return float(np.ptp(ends, axis=0).max()) if len(ends) else 0.0


def _sample(points: Floats) -> Floats:
    """Placed points from all over the file."""
    if len(points) > _SAMPLE:
        points = points[np.random.default_rng(0).integers(len(points), size=_SAMPLE)]
    placed: Floats = points[np.isfinite(points).all(axis=1)]
    return placed


def _to_lps(space: str, width: int, grid: Grid | None, dimension: int) -> Affine:
    """`to_lps` as a transform. A third coordinate that a 2D image lacks passes through."""
    used = min(width, grid.dimension) if grid else width
    *ends, origin = to_lps(np.eye(used + 1, used), space, grid)
    upper = np.column_stack([*(ends - origin), origin])[: max(used, dimension)]
    matrix = np.vstack([upper, np.eye(used + 1)[-1]])
    return Affine(matrix).in_3d if used < width else Affine(matrix)
