"""Where the search starts. A few clicks cannot show which of them is wrong, but the images can."""

from collections.abc import Generator

import numpy as np

from itk_transforms.images.refine.clicks import fit_of
from itk_transforms.images.refine.levels import Level
from itk_transforms.images.refine.search import Search
from itk_transforms.images.refine.similarity import HALF
from itk_transforms.points.arrays import Ints
from itk_transforms.points.mapping import Mapping

_MOST_LEFT_OUT = 8  # The most clicks that are left out in turn.
_FEW = 16  # More clicks than this judge each other well enough.
_PATCHES = 48


def best_start(level: Level, clicks: Mapping, places: Ints) -> Generator[None, None, Mapping]:
    """The fit as given, of all the clicks, or of all but one: whichever aligns the images best."""
    count = len(clicks.fixed)
    if not clicks.dimension < count <= _FEW or clicks.outliers == "none":
        return clicks
    doubtful = [row for row in np.argsort(-clicks.leave_one_out) if not clicks.trusted[row]]
    choices = [np.arange(count) != row for row in [-1, *doubtful[:_MOST_LEFT_OUT]]]
    starts = [clicks] + [fit_of(clicks, rows) for rows in choices if (rows != clicks.inliers).any()]
    places, scores = places[:_PATCHES], []
    reach = np.full(len(places), HALF[places.shape[1]] / 2)
    for start in starts:
        yield
        scores.append(Search(level.fixed, level.warped(start))(places, reach).scores.mean())
    return starts[int(np.argmax(scores))]
