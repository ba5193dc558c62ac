"""What the text formats of transforms share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from itk_transforms.points.arrays import Floats


def whole_text(path: Path) -> str:
    """The text of a file whose program ends each line, the last too, with a line break.

    Nothing else shows that the last number has all of its digits.
    """
    text = path.read_text("utf-8-sig", "replace")
    if not text.rstrip(" \t").endswith("\n"):
        raise ValueError(
            "it ends in the middle of a line, so it may be cut short. Copy it again or, if you "
            "know that it is whole, end its last line with a line break"
        )
    return text


def finite_numbers(words: Sequence[str] | Floats, name: str) -> Floats:
    try:
        numbers = np.asarray(words, np.float64)
    except ValueError as error:
        raise ValueError(f"its {name} must be numbers: {str(error)[:80]}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"its {name} must be finite")
    return numbers


def require_count(count: int, numbers: Floats, name: str) -> None:
    if len(numbers) != count:
        raise ValueError(f"expected {count} numbers for its {name}, but it has {len(numbers)}")
