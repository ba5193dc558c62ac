"""Which fixed point belongs with which moving point.

Once two points are partners they stay so, by their IDs. Deleting one point therefore never shifts
the later pairs, as it would if the lists were paired by row.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial import procrustes

from GPWarpLib.scene import frames, markups
from itk_transforms import Landmarks, match_points
from itk_transforms.points.correspondence import corresponding_rows, have_names

SIDES = ("fixed", "moving")
PINNED, EXCLUDED, CHECK = "pinned", "excluded", "check"  # A check point is measured, not fitted.
_FEWEST_FOR_SHAPE = 5  # Points. Fewer fit almost any order.
# Lists are suspect if their Procrustes disparity (Gower 1975), the share of the variance that the
# best similarity leaves, is larger than this.
_MISFIT = 0.25


class Pair(NamedTuple):
    fixed: markups.Point | None
    moving: markups.Point | None
    mark: str

    @property
    def points(self):
        return self.fixed, self.moving

    @property
    def label(self):
        point = self.fixed or self.moving
        return point.label or str(point.index + 1)

    @property
    def unplaced(self):
        """The sides, 0 for fixed and 1 for moving, that have no position."""
        return [side for side in (0, 1) if not (self[side] and self[side].position)]

    @property
    def set_aside(self):
        fixed, moving, mark = self
        return bool(mark == EXCLUDED or (fixed and fixed.skipped) or (moving and moving.skipped))

    @property
    def usable(self):
        return not self.unplaced and not self.set_aside and self.mark != CHECK

    @property
    def is_check(self):
        return self.mark == CHECK and not self.unplaced and not self.set_aside

    @property
    def waiting(self):
        """Whether one point is placed and its partner is due."""
        return len(self.unplaced) == 1 and not self.set_aside

    @property
    def ids(self):
        """The two points' IDs, which identify the pair while it is moved, renamed or marked."""
        return tuple(point.id if point else None for point in self.points)

    @property
    def row(self):
        """The pair as the scene stores it."""
        return [*self.ids, self.mark]


class PairedLists:
    """The fixed and the moving point list."""

    def __init__(self, parameters):
        self._parameters = parameters
        self.notice = ""  # how new points were paired, if the user would not expect it

    @property
    def nodes(self):
        return self._parameters.fixed_points, self._parameters.moving_points

    @property
    def rows(self):
        return self._parameters.points_rows

    @rows.setter
    def rows(self, rows):
        self._parameters.points_rows = rows

    @property
    def known(self):
        """For each side, the IDs of the points that `read` has seen."""
        rows = self.rows
        return [{row[side] for row in rows} for side in (0, 1)]

    def read(self):
        """The pairs, after finding partners for any new points."""
        nodes, rows, known = self.nodes, self.rows, self.known
        if not all(nodes):
            return []
        points = [markups.read(nodes[side], known[side]) for side in (0, 1)]
        pairs = [Pair(points[0].get(f), points[1].get(m), mark) for f, m, mark in rows]
        pairs = [pair for pair in pairs if pair.fixed or pair.moving]
        new = [[p for p in points[side].values() if p.id not in known[side]] for side in (0, 1)]
        if any(new):
            links = _links(*_free(pairs, new))
            if by_shape := _by_shape(*new, links):
                self.notice = (
                    f"Paired {len(by_shape)} points by the shape of the lists, since their order "
                    "does not fit."
                )
            pairs = _with_new_points(pairs, new, by_shape or links)
        self.rows = [pair.row for pair in pairs]
        return pairs

    def mark(self, pairs, mark):
        chosen = {pair.ids for pair in pairs}
        self.rows = [[f, m, mark if (f, m) in chosen else old] for f, m, old in self.rows]

    def delete(self, pairs):
        for side, node in enumerate(self.nodes):
            for index in sorted((pair[side].index for pair in pairs if pair[side]), reverse=True):
                markups.remove(node, index)


def _free(pairs, new):
    """New points pair with each other, and with older points that lack a partner."""
    free = []
    for side in (0, 1):
        lone = [p[side] for p in pairs if not p[1 - side] and not p.set_aside and new[1 - side]]
        free.append(sorted(lone + new[side], key=lambda point: point.index))
    return free


def _with_new_points(pairs, new, links):
    """The pairs and the new points, with the two points of each link joined into one pair."""
    moving_of, linked_moving = dict(links), {moving for _, moving in links}
    alone = [Pair(point, None, "") for point in new[0]]
    alone += [Pair(None, point, "") for point in new[1]]
    return [
        pair._replace(moving=pair.moving or moving_of.get(pair.fixed))
        for pair in pairs + alone
        if pair.fixed or pair.moving not in linked_moving
    ]


def _links(fixed, moving):
    """Partners as the library finds them in files: by label where labels tell, or else in order."""
    if not (fixed and moving):
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            rows = corresponding_rows(_landmarks(fixed), _landmarks(moving))
        return [(fixed[i], moving[j]) for i, j in rows.T]
    except ValueError:  # One list is ahead of the other, as it is between two clicks.
        return list(zip(fixed, moving, strict=False))


def _by_shape(fixed, moving, links):
    """Other partners for unnamed points, if those in `links` fit badly and most are wrong."""
    sides = [[point for point in points if point.position] for points in (fixed, moving)]
    links = [link for link in links if link[0].position and link[1].position]
    lists = list(map(_landmarks, sides)) if all(sides) else []
    if min(map(len, [*sides, links])) < _FEWEST_FOR_SHAPE or have_names(*lists):
        return []
    try:
        misfit = procrustes(*([link[side].position for link in links] for side in (0, 1)))[2]
        rows = match_points(*lists) if misfit > _MISFIT else []
    except ValueError:  # The shapes do not tell either. The fit will say that the pairs disagree.
        return []
    found = [(sides[0][i], sides[1][j]) for i, j in rows]
    confirmed = len(set(found) & set(links))
    return found if confirmed < len(found) / 2 else []


def _landmarks(points):
    positions = frames.flip([point.position or (np.nan,) * 3 for point in points])
    return Landmarks(positions, tuple(point.label for point in points))
