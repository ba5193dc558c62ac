"""What each of the three views shows."""

import slicer

from GPWarpLib.interface import layout
from GPWarpLib.interface.alias import Alias
from GPWarpLib.interface.uncertainty import UncertaintyMap
from GPWarpLib.scene import nodes, volumes

GREEN, MAGENTA = "vtkMRMLColorTableNodeGreen", "vtkMRMLColorTableNodeMagenta"
_FRAMED = "GPWarp.framed"  # the volume that a view was zoomed to, saved with the scene


class Layers:
    def __init__(self, session):
        self._session = session
        self._tinted = Alias(session.scene, "in green")
        self._unwarped = Alias(session.scene, "before the warp")
        self._warped = Alias(session.scene, "warped live")
        self._uncertainty = UncertaintyMap(session)
        self._assigned = {}

    def update(self):
        """Set the layers that should change, and leave alone what the user chose in a view."""
        views = layout.slice_nodes(self._session.scene)
        if not views:
            return self.remove()
        parameters, frame = self._session.parameters, self._session.frame
        fixed, moving = self._session.volumes
        two = in_two_colours(self._session)
        tinted = self._tinted.show(fixed if two else None, frame, frame.parent, GREEN)
        warped = self._warped.show(moving, frame, frame.output, MAGENTA if two else None)
        # Clicks land right only if the moving view's image is as warped as its points are.
        points_warped = frame.warps(parameters.moving_points)
        differs = moving if frame.warps(moving) != points_warped else None
        alike = self._unwarped.show(differs, frame, frame.output if points_warped else frame.parent)

        self._assign(views[0], fixed, fixed, self._uncertainty.show(), 0.5)
        self._assign(views[1], moving, alike or moving)
        opacity = 1.0 if two else parameters.blend / 100
        self._assign(views[2], fixed, tinted or fixed, warped, opacity, added=two)

    def remove(self):
        for layer in (self._tinted, self._unwarped, self._warped, self._uncertainty):
            layer.remove()
        self._assigned.clear()

    def _assign(self, view, source, background, foreground=None, opacity=0.0, added=False):
        logic = slicer.app.applicationLogic().GetSliceLogic(view)
        wanted = source, background, foreground, opacity, added
        if logic is None or wanted == self._assigned.get(view):
            return
        self._assigned[view] = wanted
        composite = logic.GetSliceCompositeNode()
        framed = composite.GetNodeReference(_FRAMED)
        with slicer.util.NodeModify(composite):
            composite.SetDoPropagateVolumeSelection(source is None)  # Loading must not replace it.
            composite.SetNodeReferenceID(_FRAMED, source and source.GetID())
            composite.SetBackgroundVolumeID(background and background.GetID())
            composite.SetForegroundVolumeID(foreground and foreground.GetID())
            composite.SetForegroundOpacity(opacity)
            composite.SetCompositing(composite.Add if added else composite.Alpha)
        if foreground and foreground.GetNumberOfDisplayNodes() > 1:
            foreground.GetNthDisplayNode(1).Modified()  # A legend does not notice a new layer.
        if source and source is not framed:
            if volumes.is_flat(source):
                logic.RotateSliceToLowestVolumeAxes()
            logic.FitSliceToVolume(background, *view.GetDimensions()[:2])
            logic.SnapSliceOffsetToIJK()


def in_two_colours(session):
    return session.parameters.two_colours and all(map(_is_grey, session.volumes))


def _is_grey(volume):
    return volume is not None and volume.GetImageData().GetNumberOfScalarComponents() == 1


def keep_out(node, *names):
    """Show a point list in every view but these, where it would mislead."""
    if nodes.in_scene(node) and (display := node.GetDisplayNode()):
        barred = [layout.slice_node(node.GetScene(), name) for name in names]
        views = nodes.of_class(node.GetScene(), "vtkMRMLAbstractViewNode")
        wanted = [view.GetID() for view in views if view not in barred]
        if all(barred) and list(display.GetViewNodeIDs()) != wanted:
            display.SetViewNodeIDs(wanted)
