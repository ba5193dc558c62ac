"""A registration with whatever there is to judge it by."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import SimpleITK as sitk

from itk_transforms.caching import cached_property
from itk_transforms.images.diagnosis import Diagnosis, find_misreading, find_outside
from itk_transforms.images.evaluation.deformation import Consistency, Jacobian
from itk_transforms.images.evaluation.disagreement import Disagreement, find_disagreement
from itk_transforms.images.evaluation.landmarks import LandmarkErrors, misreading_at
from itk_transforms.images.evaluation.overlap import Overlap
from itk_transforms.images.evaluation.record import to_json
from itk_transforms.images.evaluation.summary import summary
from itk_transforms.images.trust import find_folding, suggest_landmarks
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.grid import Grid

_SAMPLES = 500  # Points, for the inverse consistency and the typical uncertainty.


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` found. Lengths are physical, and a part that lacks its inputs is None.

    Attributes:
        images: The grids and units of the "fixed" and the "moving" image, where they are known.
        stored: The same as their files have them, before they were brought to one scale.
        domain, anatomy: The fixed grid that is judged, and a mask of what matters in it.
        landmarks: The error at the independent landmarks.
        overlaps, unpaired: Each label or structure that both sides have, and the others' names.
        doubts: Signs in the files that the transform was not made for these images.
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
    doubts: tuple[str, ...] = ()
    stored: dict[str, Canvas] = field(default_factory=dict)

    @property
    def mapping(self) -> Mapping | None:
        """The transform, if it is a fit with pairs and verdicts."""
        return self.transform if isinstance(self.transform, Mapping) else None

    @property
    def held_out(self) -> tuple[Overlap, ...]:
        """The overlaps that measure accuracy: those of structures that guided nothing."""
        return tuple(overlap for overlap in self.overlaps if not overlap.guided)

    @property
    def guided(self) -> tuple[Overlap, ...]:
        """The overlaps of the structures that guided the registration."""
        return tuple(overlap for overlap in self.overlaps if overlap.guided)

    @cached_property
    def jacobian(self) -> Jacobian:
        """The change of volume over the fixed image, and any folding."""
        return Jacobian.of(self.transform, self.domain, self.anatomy)

    @cached_property
    def folding_pairs(self) -> tuple[int, ...]:
        """The rows of a fit's pairs that make it fold."""
        if not (self.mapping and self.jacobian.folded_fraction):
            return ()
        return find_folding(self.transform, self.domain).pairs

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
            found = misreading_at(self.transform, self.landmarks)
            if found is None and len(self.images) == 2:
                return find_outside(self.landmarks.pairs, *(self.images[s].grid for s in SIDES))
            return found
        if self.fixed is None or self.moving is None or self._was_fitted_here:
            return None
        return find_misreading(self.transform, self.fixed, self.moving)

    @cached_property
    def suggestion(self) -> Floats | None:
        """Where in the fixed image the next landmark would help a fit most."""
        mapping = self.mapping
        if not mapping or self.fixed is None:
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
        return summary(self)

    def to_json(self) -> str:
        """The numbers, in the images' units. Of the images it holds no header or name."""
        return to_json(self)

    @property
    def _was_fitted_here(self) -> bool:
        known = self.mapping.images if self.mapping else {}
        return len(known) == 2 and all(
            np.array_equal(known[side].grid.corners, self.images[side].grid.corners)
            for side in SIDES
        )

    def __repr__(self) -> str:
        return "\n".join(self.summary())
