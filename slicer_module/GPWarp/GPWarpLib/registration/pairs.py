"""Which fixed point belongs with which moving point.

Once two points are partners they stay so, by their IDs. Deleting one point therefore never shifts
the later pairs, as it would if the lists were paired by row.
"""

import warnings
from typing import NamedTuple

import numpy as np

from GPWarpLib.scene import frames, markups
from itk_transforms.points.correspondence import corresponding_rows
from itk_transforms.points.landmarks import Landmarks

SIDES = ("fixed", "moving")
PINNED, EXCLUDED = "pinned", "excluded"


class Pair(NamedTuple):
    fixed: markups.Point | None
    moving: markups.Point | None
    mark: str
    automatic: bool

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
        return self.mark == EXCLUDED or any(point.skipped for point in self[:2] if point)

    @property
    def usable(self):
        return not self.unplaced and not self.set_aside

    @property
    def waiting(self):
        """Whether one point is placed and its partner is due."""
        return len(self.unplaced) == 1 and not self.set_aside

    @property
    def row(self):
        return [self.fixed and self.fixed.id, self.moving and self.moving.id, self.mark]


class PairedLists:
    """A fixed and a moving point list: the user's "points", or the automatic "matches"."""

    def __init__(self, parameters, kind):
        self._parameters = parameters
        self.kind = kind
        self.roles = tuple(f"{side}_{kind}" for side in SIDES)

    @property
    def nodes(self):
        return tuple(getattr(self._parameters, role) for role in self.roles)

    @property
    def rows(self):
        return getattr(self._parameters, f"{self.kind}_rows")

    @rows.setter
    def rows(self, rows):
        setattr(self._parameters, f"{self.kind}_rows", rows)

    def read(self):
        """The pairs, after finding partners for any new points."""
        nodes, rows = self.nodes, self.rows
        if not all(nodes):
            return []
        known = [{row[side] for row in rows} for side in (0, 1)]
        points = [markups.read(nodes[side], known[side]) for side in (0, 1)]
        automatic = self.kind == "matches"
        pairs = [Pair(points[0].get(f), points[1].get(m), mark, automatic) for f, m, mark in rows]
        pairs = [pair for pair in pairs if pair.fixed or pair.moving]
        new = [[p for p in points[side].values() if p.id not in known[side]] for side in (0, 1)]
        if any(new):
            pairs = _with_new_points(pairs, new, automatic)
        self.rows = [pair.row for pair in pairs]
        return pairs

    def mark(self, pairs, mark):
        chosen = {tuple(pair.row[:2]) for pair in pairs}
        self.rows = [[f, m, mark if (f, m) in chosen else old] for f, m, old in self.rows]

    def delete(self, pairs):
        for side, node in enumerate(self.nodes):
            for index in sorted((pair[side].index for pair in pairs if pair[side]), reverse=True):
                markups.remove(node, index)


def _with_new_points(pairs, new, automatic):
    """New points pair with each other, and with older points that lack a partner."""
    free = []
    for side in (0, 1):
        lone = [p[side] for p in pairs if not p[1 - side] and not p.set_aside and new[1 - side]]
        free.append(sorted(lone + new[side], key=lambda point: point.index))
    links = _links(*free) if all(free) else []
    partner = dict(links), {moving: fixed for fixed, moving in links}
    alone = [Pair(point, None, "", automatic) for point in new[0]]
    alone += [Pair(None, point, "", automatic) for point in new[1]]
    return [
        pair._replace(moving=pair.moving or partner[0].get(pair.fixed))
        for pair in pairs + alone
        if pair.fixed or pair.moving not in partner[1]
    ]


def _links(fixed, moving):
    """Partners as the library finds them in files: by label where labels tell, or else in order."""
    lists = [
        Landmarks(
            frames.flip([point.position or (np.nan,) * 3 for point in points]),
            tuple(point.label for point in points),
        )
        for points in (fixed, moving)
    ]
    try:
        with warnings.catch_warnings(action="ignore"):
            return [(fixed[i], moving[j]) for i, j in corresponding_rows(*lists).T]
    except ValueError:  # One list is ahead of the other, as it is between two clicks.
        return list(zip(fixed, moving, strict=False))
