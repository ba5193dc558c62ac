"""Noticing that the user hardened a transform into a node, for which Slicer has no event."""

from typing import NamedTuple

from GPWarpLib.scene import frames, markups, volumes


class _Sight(NamedTuple):
    ancestors: list
    content: object


class Hardening:
    def __init__(self):
        self._seen = {}

    def notice(self, nodes):
        """For each node that was hardened since the last call, the transforms that it was under."""
        before, self._seen = self._seen, {node: _look(node) for node in nodes if node}
        return {
            node: before[node].ancestors
            for node, now in self._seen.items()
            if node in before
            and before[node].ancestors
            and not now.ancestors
            and before[node].content != now.content
        }


def _look(node):
    if node.IsA(markups.LIST):
        count = node.GetNumberOfControlPoints()
        content = [tuple(node.GetNthControlPointPosition(index)) for index in range(count)]
    else:
        content = volumes.stamp(node)
    return _Sight(frames.ancestors(node), content)
