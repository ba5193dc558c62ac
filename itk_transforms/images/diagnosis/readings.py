"""The other ways to take landmarks or a transform, and the diagnosis that names them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from itk_transforms.errors import CheckError
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.probe import swap_ras_lps


@dataclass(frozen=True)
class Reading:
    """Another way to take landmarks or a transform. With no field set, it is the given way.

    Attributes:
        flipped: The sides, "fixed" or "moving", whose coordinates are RAS for LPS, or the reverse.
        exchanged: Whether fixed and moving have changed places.
        indices: Whether the numbers count voxels.
    """

    flipped: tuple[str, ...] = ()
    exchanged: bool = False
    indices: bool = False

    @property
    def text(self) -> str:
        parts = []
        if self.indices:
            parts.append("their numbers as pixels or voxels")
        if self.exchanged:
            parts.append("fixed and moving exchanged")
        if self.flipped:
            parts.append(f"a RAS/LPS flip of the {' and the '.join(self.flipped)} points")
        return " and ".join(parts)

    def apply(self, transform: Transform, points: Floats) -> tuple[Floats, Floats]:
        """Where fixed points go if the transform is read this way, and the Jacobians there."""
        before = self._flip("fixed", np.eye(transform.dimension))
        after = self._flip("moving", np.eye(transform.moving_dimension))
        if self.exchanged:
            found, _ = transform.solve(points @ before)
            slopes = np.linalg.pinv(transform.jacobian(found)).astype(float)
        else:
            found, slopes = transform(points @ before), transform.jacobian(points @ before)
        return found @ after, after @ slopes @ before

    def fixed_points(self, mapping: Mapping) -> Floats:
        """Where this reading says that the fixed image was clicked."""
        return self._flip("fixed", mapping.moving if self.exchanged else mapping.fixed)

    def _flip(self, side: str, points: Floats) -> Floats:
        return swap_ras_lps(points) if side in self.flipped else points


@dataclass(frozen=True)
class Diagnosis:
    """Why landmarks or a transform do not belong to their images as they were given.

    Attributes:
        kind: Points are "outside" their image, or another reading fits far better: "misread".
        problem: The start of the sentence, which the readings complete.
        readings: The ones that would put it right. Points outside may have none.
        rows: Of the user's own pairs, those with a point outside.
    """

    kind: Literal["outside", "misread"]
    problem: str
    readings: tuple[Reading, ...]
    rows: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        """The diagnosis as a sentence."""
        return self.worded(lambda reading: reading.text)

    def worded(self, cure: Callable[[Reading], str]) -> str:
        """The diagnosis, with a front end's own words for each reading."""
        cures = "; or with ".join(map(cure, self.readings))
        if self.kind == "misread":
            return f"{self.problem} with {cures}."
        advice = f"All would be inside with {cures}" if cures else "Correct or remove them"
        return f"{self.problem}. {advice}."


class DiagnosedError(CheckError):
    """Refused landmarks. A front end can word the `diagnosis` in its own terms."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis.text)
        self.diagnosis, self.args = diagnosis, (diagnosis,)  # It is pickled by its `args`.


def usual_misreadings(transform: Transform) -> list[Reading]:
    """The usual ways to get a transform, or its landmarks, wrong."""
    if transform.dimension != transform.moving_dimension:
        return [Reading(("moving",))]
    flips = ("fixed",), ("moving",), ("fixed", "moving")
    return [Reading(exchanged=True), *map(Reading, flips)]
