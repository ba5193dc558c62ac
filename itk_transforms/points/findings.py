"""What the user should know about a registration, as data that each front end can sort."""

from dataclasses import dataclass, replace
from typing import Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from itk_transforms.points.arrays import Floats

_Serious: TypeAlias = Literal[
    "mirrored",
    "zoomed",
    "many rejected",
    "no consensus",
    "not refined",
    "crossing",
    "not met",
    "ambiguous",
    "weak",
    "no partner",
    "left out",
]
FindingKind: TypeAlias = Literal[
    _Serious, "contradicted", "corrected", "used", "accuracy", "rejected", "swapped", "note"
]


@dataclass(frozen=True)
class Finding:
    """One fact: its kind, a sentence that states it, and the rows of the pairs concerned.

    One that is about a part of the anatomy has `places`, which are fixed points.
    """

    kind: FindingKind
    text: str
    rows: tuple[int, ...] = ()
    places: tuple[tuple[float, ...], ...] = ()

    def at(self, points: ArrayLike) -> Self:
        """The same, at these places, (N, D)."""
        return replace(self, places=tuple(map(tuple, np.asarray(points, float).tolist())))

    def where(self, fixed: Floats) -> Floats:
        """Its places, or else those of its pairs among these fixed points. There may be none."""
        return np.array(self.places) if self.places else fixed[list(self.rows)]

    @property
    def serious(self) -> bool:
        """Whether the result should not be taken for a success until someone has looked."""
        return self.kind in get_args(_Serious)
