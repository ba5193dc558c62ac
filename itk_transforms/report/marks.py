"""The points that are drawn on the slices: pairs, matches, regions and the suggested landmark."""

from collections.abc import Iterator

import numpy as np

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.points.arrays import Floats
from itk_transforms.report.markup import Html, tag
from itk_transforms.report.planes import Stack

_MOST = 1500  # Marks of one kind.
_MOST_NAMED, _LONGEST_NAME = 12, 14

Mark = tuple[int, Html]  # The nearest slice, and the element.


def points(evaluation: Evaluation, stack: Stack) -> Iterator[Mark]:
    """The matches and the independent landmarks, each for its own slice only."""
    if mapping := evaluation.mapping:
        for x, y, at, _ in _placed(stack, mapping.fixed[mapping.automatic & mapping.inliers]):
            yield at, tag("circle.match", cx=x, cy=y)
    if errors := evaluation.landmarks:
        for x, y, at, row in _placed(stack, errors.pairs.fixed):
            label = tag("title", errors.pairs.labels[row])
            yield at, tag("text.symbol.landmark", "+", label, x=x, y=y)


def clicks(evaluation: Evaluation, stack: Stack) -> Iterator[Mark]:
    """The user's own pairs and the suggested one, which show faintly through the other slices."""
    if mapping := evaluation.mapping:
        used = np.flatnonzero(~mapping.automatic & mapping.inliers)
        rejected = np.flatnonzero(~mapping.automatic & ~mapping.inliers)
        for x, y, at, n in _placed(stack, mapping.fixed[used]):
            yield at, tag("circle.pair", tag("title", mapping.labels[used[n]]), cx=x, cy=y)
        for x, y, at, n in _placed(stack, mapping.fixed[rejected]):
            name = mapping.labels[rejected[n]][:_LONGEST_NAME] * (len(rejected) <= _MOST_NAMED)
            yield at, tag("text.rejected", f"✕ {name}", x=x, y=y, dx="-.4em", dy=".35em")
    if evaluation.suggestion is not None:
        for x, y, at, _ in _placed(stack, evaluation.suggestion[None]):
            yield at, tag("text.symbol", "★", x=x, y=y)


def regions(evaluation: Evaluation, stack: Stack) -> Iterator[Mark]:
    """A numbered ring in each slice that cuts a region where the images differ."""
    found = evaluation.disagreement.regions if evaluation.disagreement else ()
    for number, region in enumerate(found, 1):
        ((x, y, nearest, _),) = _placed(stack, region.centre[None])
        for at in range(stack.count):
            if (height := abs(at - nearest) * stack.grid.spacing[-1]) < region.radius:
                size = round(np.sqrt(region.radius**2 - height**2) / stack.grid.spacing[0], 1)
                yield at, tag("circle.region", cx=x, cy=y, r=size)
                yield at, tag("text.symbol.numeral", str(number), x=x, y=y - size)


def _placed(stack: Stack, fixed: Floats) -> Iterator[tuple[float, float, int, int]]:
    """The place on the page, the slice and the row of each point, or of some if they are many."""
    rows = np.arange(len(fixed))[:: len(fixed) // _MOST + 1]
    places, slices = stack.locate(fixed[rows])
    return zip(*places.round(1).T.tolist(), slices.tolist(), rows.tolist(), strict=True)
