"""Noticing that a node changed its parent, or was hardened, for which Slicer has no event."""

from typing import NamedTuple

from GPWarpLib.scene import frames, markups, volumes


class Change(NamedTuple):
    was_under: list  # transform nodes, nearest first
    moved: bool  # to another parent, or to none
    hardened: bool


class Hardening:
    def __init__(self):
        self._seen = {}

    def notice(self, nodes):
        """What happened to each node since the last call. Nothing happens to None."""
        before, self._seen, changes = self._seen, {}, {}
        for node in nodes:
            under = frames.ancestors(node)
            was_under, was = before.get(node, (under, None))
            content = _content(node) if under or was_under else None
            self._seen[node] = under, content
            moved = under[:1] != was_under[:1]
            changes[node] = Change(was_under, moved, moved and not under and content != was)
        return changes


def carry_along(follower, leader, changes):
    """Do to a list of matches what was done to the user's list on its side."""
    if follower and changes[leader].moved and not changes[follower].hardened:
        frames.put_under(follower, leader.GetParentTransformNode())
        if changes[leader].hardened:
            for transform in frames.transforms_of(changes[follower].was_under):
                follower.ApplyTransform(transform)


def _content(node):
    if node.IsA(markups.LIST):
        count = node.GetNumberOfControlPoints()
        return [tuple(node.GetNthControlPointPosition(index)) for index in range(count)]
    return volumes.stamp(node)
