"""What the job of `gpwarp register` hands back, for images and for surfaces."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.points.mapping import Mapping
from itk_transforms.workflows.maps import MAPS, map_names

# Patterns of the files that only some runs write.
OPTIONAL = (
    *("warped.*", "field.*", "inverse.h5", "registration.dcm", "report.html", "evaluation.json"),
    *map_names(MAPS),
)


@dataclass(frozen=True)
class Result:
    mapping: Mapping
    evaluation: Evaluation
    summary: list[str]
    warnings: list[str]
    files: list[Path]


@contextmanager
def recording_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect warnings in place of showing them, even those that an earlier job gave too."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield caught


def distinct_messages(caught: list[warnings.WarningMessage]) -> list[str]:
    return list(dict.fromkeys(str(warning.message) for warning in caught))
