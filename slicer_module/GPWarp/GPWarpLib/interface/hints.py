"""Points that the module offers: the predicted partner, and the suggested next landmark."""

from GPWarpLib.scene import frames, markups, nodes

PINK = (1.0, 0.3, 0.9)


class Hint:
    """One pink point in a list of its own, so that it is never saved or fitted by mistake."""

    def __init__(self, scene, name):
        self._scene, self._name = scene, name
        self.node = self._shown = None

    @property
    def position(self):
        """Where the point is now, in its parent's RAS, or None."""
        if nodes.in_scene(self.node) and self.node.GetNumberOfControlPoints():
            return tuple(self.node.GetNthControlPointPosition(0))
        return None

    @property
    def dragged(self):
        return self.position not in (None, self._shown)

    def show(self, position, parent, label):
        """Put the point at a position under a transform node. Return whether it is new."""
        if not nodes.in_scene(self.node):
            self.node = nodes.add_scratch(self._scene, markups.LIST, self._name)
            markups.set_colours(self.node, PINK, PINK)
            self.node.GetDisplayNode().SetGlyphTypeFromString("ThickCross2D")
            self.node.GetDisplayNode().SetGlyphScale(4)
            self.node.GetDisplayNode().SetOccludedVisibility(True)  # It may lie inside a model.
        frames.put_under(self.node, parent)
        new = self.position is None
        if new or tuple(position) != self._shown:
            markups.fill(self.node, [position], [label])
            self._shown = self.position
        return new

    def hide(self):
        # The list stays: Slicer may still be handling the click that released its point.
        if nodes.in_scene(self.node):
            self.node.RemoveAllControlPoints()

    def remove(self):
        nodes.remove(self.node)
