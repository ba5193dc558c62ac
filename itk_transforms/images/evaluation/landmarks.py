"""The target registration error: at landmarks that took no part in the registration."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import bdtrc

from itk_transforms.images.diagnosis.readings import Diagnosis, Reading, usual_misreadings
from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.points.arrays import Floats, rms_radius
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.base import Transform

_FAR_BETTER = 2 / 3  # Another reading's median error must be under this share of the given one's.
_CHANCE = 1 / 8  # The level of the sign test, which three pairs that all improve just pass.
_AS_GOOD = 1.05  # Errors within this ratio tie, as a flip and an exchange do for a shift.
_MOST_TRIED = 500  # The most pairs that are mapped under each reading.
_SAME = 1e-4  # Points within so many RMS radii are the same, but for a file's rounding.


@dataclass(frozen=True, eq=False)
class LandmarkErrors:
    """Each pair's distance in the moving space, and their `Spread`.

    Attributes:
        offsets: From each moving point to its mapped fixed point, (N, D).
        distances, after: Their lengths.
        distances_before, before: The same with no transform. None for a section in a volume.
        fitted: How many of the pairs the transform was fitted to, which are no fair test of it.
    """

    pairs: Pairs
    offsets: Floats
    fitted: int

    @classmethod
    def of(cls, transform: Transform, pairs: Pairs) -> LandmarkErrors:
        offsets = transform(pairs.fixed) - pairs.moving
        if lost := int(np.isnan(offsets).any(axis=1).sum()):
            raise ValueError(f"the transform is not defined at {lost} of the fixed landmarks")
        return cls(pairs, offsets, count_fitted(transform, pairs.fixed))

    @property
    def distances(self) -> Floats:
        return np.asarray(np.linalg.norm(self.offsets, axis=1))

    @property
    def distances_before(self) -> Floats | None:
        fixed, moving = self.pairs.fixed, self.pairs.moving
        return np.linalg.norm(fixed - moving, axis=1) if fixed.shape == moving.shape else None

    @property
    def after(self) -> Spread:
        return Spread.of(self.distances)

    @property
    def before(self) -> Spread | None:
        return None if (distances := self.distances_before) is None else Spread.of(distances)

    @property
    def worst(self) -> str:
        """The label of the pair with the largest error."""
        return self.pairs.labels[self.distances.argmax()]


def count_fitted(transform: Transform | None, points: Floats) -> int:
    """How many of these fixed points the transform is known to have been fitted to."""
    if not isinstance(transform, Mapping) or not len(transform.rows):
        return 0
    gaps = KDTree(transform.fixed[transform.rows]).query(points)[0]
    return int((gaps <= _SAME * rms_radius(transform.fixed)).sum())


def misreading_at(transform: Transform, errors: LandmarkErrors) -> Diagnosis | None:
    """Whether the transform fits the pairs only backwards, or with RAS and LPS exchanged."""
    rows = slice(None, None, len(errors.pairs) // _MOST_TRIED + 1)
    fixed, moving = errors.pairs.fixed[rows], errors.pairs.moving[rows]
    given = errors.distances[rows]
    limit = _FAR_BETTER * np.median(given)
    if (before := errors.distances_before) is not None:  # A reading must register something.
        limit = min(limit, np.median(before[rows]) / _AS_GOOD)
    readings, medians = usual_misreadings(transform), {}
    if transform.dimension == transform.moving_dimension:
        readings.append(Reading(("fixed", "moving"), exchanged=True))
    for reading in readings:
        other = np.linalg.norm(reading.apply(transform, fixed)[0] - moving, axis=1)
        chance = bdtrc((other < given).sum() - 1, len(given), 0.5)
        if np.median(other) < limit and chance <= _CHANCE * (1 + 1e-9):
            medians[reading] = float(np.median(other))
    if not medians:
        return None
    best = min(medians.values()) * _AS_GOOD + _SAME * rms_radius(moving)
    cures = tuple(reading for reading, median in medians.items() if median <= best)
    return Diagnosis("misread", "the transform fits the landmarks far better", cures)
