"""Undo and redo for the point lists and their marks."""

from collections import deque
from typing import NamedTuple

import slicer

from GPWarpLib.scene import nodes

DEPTH = 100


class _State(NamedTuple):
    """One PairedLists as it was. `copies` is None if there were no lists."""

    pairs: list
    copies: list | None


class History:
    def __init__(self):
        self._past, self._future, self._present = deque(maxlen=DEPTH), [], None

    @property
    def can_undo(self):
        return bool(self._past)

    @property
    def can_redo(self):
        return bool(self._future)

    def record(self, contents):
        """Add a step, if anything changed. `contents` maps each PairedLists to its pairs."""
        before = self._present or {}
        states = {
            lists: before[lists]
            if lists in before and before[lists].pairs == pairs
            else _State(pairs, _copy(lists, pairs))
            for lists, pairs in contents.items()
        }
        if before and states != before:
            self._past.append(before)
            self._future.clear()
        self._present = states

    def undo(self, create):
        self._move(self._past, self._future, create)

    def redo(self, create):
        self._move(self._future, self._past, create)

    def _move(self, source, target, create):
        """Go one step. `create(lists)` returns the nodes of a PairedLists, made anew if need be."""
        if not source:
            return
        target.append(self._present)
        self._present = source.pop()
        for lists, state in self._present.items():
            if state is target[-1][lists]:
                continue
            if state.copies is None:
                for node in lists.nodes:
                    nodes.remove(node)
                continue
            for node, copy in zip(create(lists), state.copies, strict=True):
                with slicer.util.NodeModify(node):
                    # Copying into a list that has points would restart its numbering from 1.
                    node.SetFixedNumberOfControlPoints(False)
                    node.RemoveAllControlPoints()
                    node.CopyContent(copy)
            lists.rows = [pair.row for pair in state.pairs]


def _copy(lists, pairs):
    if not all(lists.nodes):
        return None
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
