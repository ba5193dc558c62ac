"""Which images the slice views show."""

from typing import NamedTuple

import slicer
import vtk

from GPWarpLib.interface import layout
from GPWarpLib.interface.alias import Alias
from GPWarpLib.interface.timers import timer
from GPWarpLib.interface.uncertainty import UncertaintyMap
from GPWarpLib.registration.parameters import DRAWINGS
from GPWarpLib.scene import nodes, volumes

GREEN, MAGENTA = "vtkMRMLColorTableNodeGreen", "vtkMRMLColorTableNodeMagenta"
FLICKER_MS = 400


class _ViewLayers(NamedTuple):
    """A view's layers. `source` is the image that the background stands for."""

    source: object
    background: object
    labels: object
    foreground: object = None
    opacity: float = 0.0
    added: bool = False


class Layers:
    """Calls `disturbed()` if a view is given another image, as by the Data module's eye."""

    def __init__(self, session, framing, disturbed):
        self._session, self._framing, self._disturbed = session, framing, disturbed
        kinds = "in green", "before the warp", "warped live", "labels before", "labels warped"
        self._aliases = {kind: Alias(session.scene, kind) for kind in kinds}
        self._uncertainty = UncertaintyMap(session)
        self._observers = nodes.Observers(self._on_composite_changed)
        self._flicker = timer(self._flip, FLICKER_MS)
        self._assigned = {}  # for each composite node, its view and its content

    @property
    def flickering(self):
        return self._flicker.active

    def flicker(self, on):
        if on:
            self._flicker.start()
        else:
            self._flicker.stop()
        self._assigned.clear()

    def update(self):
        """Set the layers. True if an image had to be put back."""
        rows = layout.rows(self._session.scene)
        self._observers.watch([])
        if not rows:
            self.remove()
            return False
        contents, put_back = self._contents(), False
        for row in rows:
            for view, content in zip(row, contents, strict=True):
                put_back |= self._assign(view, content)
        self._observers.watch((each, vtk.vtkCommand.ModifiedEvent) for each in self._assigned)
        return put_back

    def remove(self):
        self._observers.watch([])
        self._flicker.stop()
        for layer in (*self._aliases.values(), self._uncertainty):
            layer.remove()
        self._assigned.clear()

    def _contents(self):
        """What the fixed, the moving and the result views show."""
        session, parameters, frame = self._session, self._session.parameters, self._session.frame
        fixed, moving = session.volumes
        two_colours = in_two_colours(session) and not self.flickering
        resampled, revision = session.resampled
        if revision != session.revision or not nodes.in_scene(resampled):
            resampled = None
        fixed_labels, moving_labels = self._labels(resampled)

        def alias(kind, node, parent, colour=None):
            return self._aliases[kind].show(node, frame, parent, colour)

        def beside_points(kind, node):
            """Clicks land right only if the moving view's images are as warped as its points."""
            warp = frame.warp_of(parameters.moving_points)
            differs = node if frame.warp_of(node) is not warp else None
            return alias(kind, differs, warp or frame.parent) or node

        parent = frame.output if session.mapping else frame.parent
        # With a mapping but no parent, the output node has been deleted.
        is_warped = bool(session.mapping and parent)
        live = moving if is_warped or not session.mapping else None
        warped = alias("warped live", live, parent, MAGENTA if two_colours else None)
        warped_labels = alias("labels warped", moving_labels if is_warped else None, parent)
        if nodes.is_a(resampled, volumes.LABELS):
            warped_labels = resampled
        elif resampled and not two_colours:
            warped = resampled
        tinted = alias("in green", fixed if two_colours else None, frame.parent, GREEN)
        opacity = 1.0 if two_colours else parameters.blend / 100
        return (
            _ViewLayers(fixed, fixed, fixed_labels, self._uncertainty.show(), 0.5),
            _ViewLayers(
                moving,
                beside_points("before the warp", moving),
                beside_points("labels before", moving_labels),
            ),
            _ViewLayers(fixed, tinted or fixed, warped_labels, warped, opacity, two_colours),
        )

    def _labels(self, resampled):
        """Each side's label map. The one loaded last is on both, until its side is known."""
        session, scene = self._session, self._session.scene
        maps = [
            node
            for node in nodes.of_class(scene, volumes.LABELS)
            if node.GetImageData() and not node.GetHideFromEditors() and node not in session.volumes
        ]
        given = session.parameters
        moving = [n for n in (given.data, given.moving_labels, given.moving_mask) if n in maps]
        moving += [node for node in maps[::-1] if session.frame.warp_of(node)]
        fixed = [node for node in (given.fixed_labels, given.mask) if node in maps]
        known = [*fixed, *moving, session.resampled[0]]
        active = nodes.selection_node(scene).GetActiveLabelVolumeID()
        either = [node for node in maps if node.GetID() == active and node not in known]
        return (next(iter(side + either), None) for side in (fixed, moving))

    def _assign(self, view, content):
        """Give a view its layers, and return whether someone else had changed them.

        A foreground that the user chose in the fixed or the moving view is left as it is.
        """
        logic = slicer.app.applicationLogic().GetSliceLogic(view)
        if logic is None:
            return False
        composite = logic.GetSliceCompositeNode()
        unchanged = self._assigned.get(composite) == (view, content)
        disturbed = unchanged and self._is_disturbed(composite)
        if unchanged and not disturbed:
            return False
        self._assigned[composite] = view, content
        with slicer.util.NodeModify(composite):
            composite.SetDoPropagateVolumeSelection(content.source is None)
            composite.SetBackgroundVolumeID(nodes.id_of(content.background))
            composite.SetLabelVolumeID(nodes.id_of(content.labels))
            composite.SetForegroundVolumeID(nodes.id_of(content.foreground))
            composite.SetForegroundOpacity(content.opacity)
            composite.SetCompositing(composite.Add if content.added else composite.Alpha)
        drawings = (getattr(self._session.parameters, name) for name in DRAWINGS)
        if content.labels and any(nodes.is_a(each, volumes.LABELS) for each in drawings):
            view.UseLabelOutlineOn()  # Filled, a mask would hide all that there is to look at.
        if content.foreground and content.foreground.GetNumberOfDisplayNodes() > 1:
            content.foreground.GetNthDisplayNode(1).Modified()  # A legend misses a new layer.
        self._framing.frame(logic, content.source, again=disturbed)
        return disturbed

    def _is_disturbed(self, composite):
        view, content = self._assigned[composite]
        column, labels = layout.column_of(view), composite.GetLabelVolumeID()
        if content.source and composite.GetBackgroundVolumeID() != nodes.id_of(content.background):
            return True
        if column == layout.RESULT and content.foreground:
            return composite.GetForegroundVolumeID() != nodes.id_of(content.foreground)
        if not labels or labels == nodes.id_of(content.labels):
            return False
        other = view.GetScene().GetNodeByID(labels)
        return column == layout.MOVING and bool(other and self._session.frame.warp_of(other))

    def _on_composite_changed(self, composite, _event):
        if not self._session.scene.IsBatchProcessing() and self._is_disturbed(composite):
            self._disturbed()

    def _flip(self):
        for composite, (view, _) in self._assigned.items():
            if layout.column_of(view) == layout.RESULT:
                is_opaque = composite.GetForegroundOpacity() >= 1
                composite.SetForegroundOpacity(0.0 if is_opaque else 1.0)
        self._flicker.start()


def show_in_ordinary_views(session, result=None):
    """Put the fixed image in Slicer's own views that are empty; or in all, with a result on it."""
    for view in nodes.of_class(session.scene, "vtkMRMLSliceNode"):
        logic = slicer.app.applicationLogic().GetSliceLogic(view)
        if layout.column_of(view) or logic is None or session.volumes[0] is None:
            continue
        composite = logic.GetSliceCompositeNode()
        before = composite.GetBackgroundVolumeID()
        if (result or not before) and before != nodes.id_of(session.volumes[0]):
            composite.SetBackgroundVolumeID(nodes.id_of(session.volumes[0]))
            logic.FitSliceToVolume(session.volumes[0], *view.GetDimensions()[:2])
        if nodes.is_a(result, volumes.LABELS):
            composite.SetLabelVolumeID(nodes.id_of(result))
        elif result:
            composite.SetForegroundVolumeID(nodes.id_of(result))
            composite.SetForegroundOpacity(0.5)


def show_alone(volume):
    """Put a volume in all views that are not kept for another, as loading it would."""
    nodes.selection_node(volume.GetScene()).SetActiveVolumeID(volume.GetID())
    slicer.app.applicationLogic().PropagateVolumeSelection()


def in_two_colours(session):
    return session.parameters.two_colours and all(map(_is_grey, session.volumes))


def _is_grey(volume):
    if volume is None or volume.IsA(volumes.LABELS) or volume.IsA(volumes.TENSORS):
        return False
    return volume.GetImageData().GetNumberOfScalarComponents() == 1
