"""A registration with whatever there is to judge it by."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

from itk_transforms.images.content import tissue
from itk_transforms.images.diagnosis import Diagnosis, find_misreading, find_outside
from itk_transforms.images.evaluation.deformation import Consistency, Jacobian
from itk_transforms.images.evaluation.disagreement import Disagreement, find_disagreement
from itk_transforms.images.evaluation.landmarks import LandmarkErrors, misreading_at
from itk_transforms.images.evaluation.overlap import Labels, Overlap, compare
from itk_transforms.images.field import in_one_space
from itk_transforms.images.grid import Grid, covering
from itk_transforms.images.trust import find_folding, suggest_landmarks
from itk_transforms.points.arrays import Floats, radius
from itk_transforms.points.grid import Canvas
from itk_transforms.points.landmarks import Landmarks, is_flat, match, select
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Affine, Transform, TransformLike, as_transform
from itk_transforms.points.transforms.spline import Spline

_SIDES = ("fixed", "moving")
_SAMPLES = 500  # Points, for the inverse consistency and the typical uncertainty.
_CELLS = 16  # Per RMS radius, in the box around the landmarks that stands for a missing image.


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Lengths are physical, and a part that lacks its inputs is None.

    Attributes:
        images: The grids and units of the "fixed" and the "moving" image, where they are known.
        domain, anatomy: The fixed grid that is judged, and a mask of what matters in it.
        landmarks: The error at the independent landmarks.
        overlaps, unpaired: Each label or structure that both sides have, and the others' names.
        warped: The moving image on the fixed one, if it is at hand, which saves the report a warp.
    """

    transform: Transform
    backward: Transform | None
    fixed: sitk.Image | None
    moving: sitk.Image | None
    images: dict[str, Canvas]
    domain: Grid
    anatomy: sitk.Image | None
    landmarks: LandmarkErrors | None
    overlaps: tuple[Overlap, ...] = ()
    unpaired: tuple[str, ...] = ()
    warped: sitk.Image | None = None

    @property
    def mapping(self) -> Mapping | None:
        """The transform, if it is a fit with pairs and verdicts."""
        return self.transform if isinstance(self.transform, Mapping) else None

    @cached_property
    def jacobian(self) -> Jacobian:
        """The change of volume over the fixed image, and any folding."""
        return Jacobian.of(self.transform, self.domain, self.anatomy)

    @cached_property
    def folding_pairs(self) -> tuple[int, ...]:
        """The rows of a fit's pairs that make it fold."""
        folds = self.mapping and self.jacobian.folded_fraction
        return find_folding(self.transform, self.domain).pairs if folds else ()

    @cached_property
    def consistency(self) -> Consistency:
        """The inverse consistency."""
        return Consistency.of(self.transform, self.backward, self.samples())

    @cached_property
    def disagreement(self) -> Disagreement | None:
        """Where the two images still differ."""
        if self.fixed is None or self.moving is None or self.anatomy is None:
            return None
        return find_disagreement(self.transform, self.fixed, self.moving, self.anatomy)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Whether the transform fits only backwards or flipped, or the landmarks miss the images.

        A fit that knows its images was checked against them when it was made.
        """
        if self.landmarks:
            found, pairs = misreading_at(self.transform, self.landmarks), self.landmarks.pairs
            if found is None and len(self.images) == 2:
                sides = (Landmarks(points, pairs.labels) for points in (pairs.fixed, pairs.moving))
                first, second = sides
                return find_outside(first, second, *(self.images[s].grid for s in _SIDES))
            return found
        if self.fixed is None or self.moving is None or self._was_fitted_here:
            return None
        return find_misreading(self.transform, self.fixed, self.moving)

    @cached_property
    def suggestion(self) -> Floats | None:
        """Where in the fixed image the next landmark would help a fit to clicks most."""
        mapping = self.mapping
        if not mapping or mapping.initial or self.fixed is None or mapping.automatic.all():
            return None
        moving = self.images["moving"].grid if "moving" in self.images else None
        return np.asarray(suggest_landmarks(mapping, self.fixed, self.anatomy, moving=moving)[0])

    @cached_property
    def uncertainties(self) -> Floats | None:
        """A fit's 95% radii at points all over the anatomy."""
        return self.mapping.uncertainty(self.samples()) if self.mapping else None

    def samples(self, count: int = _SAMPLES) -> Floats:
        """Fixed points spread at random over the anatomy, or else over the domain."""
        random = np.random.default_rng(0)
        if self.anatomy is None:
            index = random.random((count, self.domain.dimension)) * np.subtract(self.domain.size, 1)
            points = self.domain.to_physical(index)
        else:
            within = np.flatnonzero(sitk.GetArrayViewFromImage(self.anatomy))
            points = Grid.of(self.anatomy).points(random.choice(within, count))
        return points[:, : self.transform.dimension]

    def unit(self, side: str = "moving") -> tuple[str, float]:
        """The unit in which a side's lengths are stated, and its physical length."""
        canvas = self.images.get(side)
        if not canvas and self.mapping and side in self.mapping.spaces:
            return "µm" if self.mapping.spaces[side] == "microns" else "px", 1.0
        if not canvas and self.transform.dimension == self.transform.moving_dimension:
            canvas = next(iter(self.images.values()), None)
        return canvas.distances if canvas else ("mm", 1.0)

    def summary(self) -> list[str]:
        """All that there is to say, in sentences, the serious first."""
        from itk_transforms.images.evaluation.summary import summary  # It imports this module.

        return summary(self)

    def to_json(self) -> str:
        """The numbers, in the images' units. Of the images it holds no header or name."""
        from itk_transforms.images.evaluation.record import to_json

        return to_json(self)

    @property
    def _was_fitted_here(self) -> bool:
        known = self.mapping.images if self.mapping else {}
        return len(known) == 2 and all(
            np.array_equal(known[side].grid.corners, self.images[side].grid.corners)
            for side in _SIDES
        )

    def __repr__(self) -> str:
        return "\n".join(self.summary())


def evaluate(
    transform: TransformLike,
    fixed_points: ArrayLike | Landmarks | None = None,
    moving_points: ArrayLike | Landmarks | None = None,
    *,
    fixed: sitk.Image | Grid | None = None,
    moving: sitk.Image | Grid | None = None,
    fixed_labels: Labels | None = None,
    moving_labels: Labels | None = None,
    backward: TransformLike | None = None,
    mask: sitk.Image | None = None,
) -> Evaluation:
    """Judge a transform from fixed to moving space, whichever program made it.

    Args:
        fixed_points, moving_points: Landmarks in LPS that took no part in the registration.
        fixed, moving: The images. The Jacobian is taken over the fixed one, or else over the
            transform's own grid or around the landmarks.
        fixed_labels, moving_labels: Two label maps, or two dictionaries from names to masks.
        backward: A registration of the same images the other way, for the inverse consistency.
        mask: What matters in the fixed image, if not all of the anatomy: its nonzero voxels.

    >>> shift = sitk.TranslationTransform(2, [3, 0])
    >>> found = evaluate(shift, [[0, 0], [9, 9]], [[3, 4], [12, 13]])
    >>> found.landmarks.before.mean, found.landmarks.after.mean, found.jacobian.folded_fraction
    (5.0, 4.0, 0.0)
    """
    transform = as_transform(transform)
    if (fixed_points is None) != (moving_points is None):
        raise ValueError("give the landmarks of both images, or of neither")
    if (fixed_labels is None) != (moving_labels is None):
        raise ValueError("give the labels of both images, or of neither")
    if mask is not None and not sitk.GetArrayViewFromImage(mask).any():
        raise ValueError("there is nothing to judge: the mask is empty")
    images = dict(transform.images) if isinstance(transform, Mapping) else {}
    for side, image in zip(_SIDES, (fixed, moving), strict=True):
        if image is not None:
            unit = images[side].unit if side in images else "mm"
            images[side] = Canvas(Grid.of(image), unit)
    errors = None
    if fixed_points is not None and moving_points is not None:
        errors = LandmarkErrors.of(transform, _pairs(transform, fixed_points, moving_points))
    if "fixed" in images:
        domain = images["fixed"].grid
    elif isinstance(fixed_labels, sitk.Image):
        domain = Grid.of(fixed_labels)
    else:
        domain = _own_domain(transform, errors)
    in_one_space(transform, domain)
    if transform.dimension == 2 and domain.size[2:] > (1,):
        raise ValueError("the transform is 2D, but the fixed image is a volume")
    fixed, moving = (image if isinstance(image, sitk.Image) else None for image in (fixed, moving))
    anatomy = mask if mask is not None or fixed is None else _body(fixed)
    way_back = None if backward is None else as_transform(backward)
    if way_back and way_back.dimension != transform.moving_dimension:
        raise ValueError(f"the backward transform is {way_back.dimension}D, unlike the other")
    found = Evaluation(transform, way_back, fixed, moving, images, domain, anatomy, errors)
    if fixed_labels is None or moving_labels is None:
        return found
    overlaps, unpaired = compare(transform, fixed_labels, moving_labels)
    return replace(found, overlaps=tuple(overlaps), unpaired=tuple(unpaired))


def _body(image: sitk.Image) -> sitk.Image:
    """The anatomy with all that it encloses in any slice: lungs are open to the air in 3D."""
    mask = tissue(image)
    within = sitk.GetArrayFromImage(mask) != 0
    cross = ndimage.generate_binary_structure(within.ndim, 1)
    for axis in range(within.ndim) if within.ndim == 3 else ():
        within |= ndimage.binary_fill_holes(within, cross.take([1], axis))
    return Grid.of(mask).image(within.view(np.uint8))


def _pairs(
    transform: Transform, fixed: ArrayLike | Landmarks, moving: ArrayLike | Landmarks
) -> Pairs:
    if isinstance(fixed, Landmarks) and isinstance(moving, Landmarks):
        section = transform.dimension < transform.moving_dimension
        fixed, moving = select(fixed, moving, *match(fixed, moving), section)
    pairs = Pairs.of(fixed, moving, labels=fixed.names if isinstance(fixed, Landmarks) else None)
    sides = []
    for points, axes in (
        (pairs.fixed, transform.dimension),
        (pairs.moving, transform.moving_dimension),
    ):
        if points.shape[1] < axes or not is_flat(points[:, axes - 2 :]):
            raise ValueError(f"the landmarks are {points.shape[1]}D, but the transform is {axes}D")
        sides.append(points[:, :axes])
    return replace(pairs, fixed=sides[0], moving=sides[1])


def _own_domain(transform: Transform, errors: LandmarkErrors | None) -> Grid:
    """The grid of a field or a spline, or a box around the points that there are."""
    if isinstance(first := transform.parts[0], Spline):
        per_node = first.degree**2  # A cubic's Jacobian varies between its nodes.
        return covering(first.grid, tuple(per_node * count for count in first.grid.size))
    points = [transform.fixed] if isinstance(transform, Mapping) else []
    points += [errors.pairs.fixed] if errors else []
    if not points and not isinstance(first, Affine):
        raise ValueError("the transform does not say where it applies: give the fixed image")
    every = np.concatenate(points) if points else np.zeros((1, transform.dimension))
    step = (radius(every) or 1.0) / _CELLS
    return Grid.around(np.r_[every - step, every + step], step)
