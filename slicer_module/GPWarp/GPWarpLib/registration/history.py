"""Undo and redo for the point lists, their marks and the automatic result."""

from collections import deque
from typing import NamedTuple

import slicer

DEPTH = 100


class _State(NamedTuple):
    """The work as it was. `copies` are those of the lists, if there were any."""

    pairs: list
    automatic: object
    copies: list


class History:
    def __init__(self, lists, store):
        self._lists, self._store = lists, store
        self._past, self._future, self._present = deque(maxlen=DEPTH), [], None

    @property
    def pairs(self):
        """The pairs as they were last recorded, or None."""
        return self._present.pairs if self._present else None

    @property
    def can_undo(self):
        return bool(self._past)

    @property
    def can_redo(self):
        return bool(self._future)

    def record(self, pairs):
        """Add a step, if anything changed."""
        now = pairs, self._store.get()
        if self._present is None or self._present[:2] != now:
            if self._present:
                self._past.append(self._present)
                self._future.clear()
            self._present = _State(*now, _copy(self._lists, pairs))

    def undo(self):
        self._move(self._past, self._future)

    def redo(self):
        self._move(self._future, self._past)

    def _move(self, source, target):
        if not source:
            return
        before = self._present
        target.append(before)
        state = self._present = source.pop()
        if state.automatic is not before.automatic:
            self._store.set(state.automatic)
        if state.pairs != before.pairs:
            for node, copy in zip(self._lists.nodes, state.copies, strict=True):
                with slicer.util.NodeModify(node):
                    # Copying into a list that has points would restart its numbering from 1.
                    node.SetFixedNumberOfControlPoints(False)
                    node.RemoveAllControlPoints()
                    node.CopyContent(copy)
            self._lists.rows = [pair.row for pair in state.pairs]


def _copy(lists, pairs):
    if not all(lists.nodes):
        return []
    copies = [slicer.vtkMRMLMarkupsFiducialNode() for _ in lists.nodes]
    for side, (copy, node) in enumerate(zip(copies, lists.nodes, strict=True)):
        copy.CopyContent(node)
        kept = {pair[side].index for pair in pairs if pair[side]}
        for index in reversed(range(copy.GetNumberOfControlPoints())):
            if index not in kept:
                copy.RemoveNthControlPoint(index)
            elif copy.GetNthControlPointPositionStatus(index) == copy.PositionPreview:
                copy.UnsetNthControlPointPosition(index)
    return copies
