"""What the user should know about a registration, as data that each front end can sort."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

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
Kind: TypeAlias = Literal[
    _Serious, "contradicted", "corrected", "used", "accuracy", "rejected", "swapped", "note"
]


@dataclass(frozen=True)
class Finding:
    """One fact: its kind, a sentence that states it, and the rows of the pairs concerned."""

    kind: Kind
    text: str
    rows: tuple[int, ...] = ()

    @property
    def serious(self) -> bool:
        """Whether the result should not be taken for a success until someone has looked."""
        return self.kind in get_args(_Serious)
