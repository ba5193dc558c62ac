"""The side-by-side layouts. Slicer imports this as it starts, so it imports nothing heavy.

A scene stores only its layout's number. Ours take that of Slicer's "default" layout, which no menu
offers, so that someone without the module gets ordinary views and not an empty window.
"""

import qt
import slicer

from GPWarpLib.scene import nodes

_Node = slicer.vtkMRMLLayoutNode
LAYOUT, _ORDINARY = _Node.SlicerLayoutDefaultView, _Node.SlicerLayoutConventionalView
_VERSION_1 = 7147

FIXED, MOVING, RESULT = COLUMNS = "GPWarpFixed", "GPWarpMoving", "GPWarpResult"
ONE_PLANE, THREE_PLANES, MODELS = ("",), ("", "Sagittal", "Coronal"), ("3D",)  # Names of rows.
_COLOURS = "#6EB04B", "#C96FC4", "#8C8C8C"
_FIRST_GROUP = 7147

_VIEW = """
<item><view class="{kind}" singletontag="{column}{row}">{orientation}
  <property name="viewlabel" action="default">{label}</property>
  <property name="viewcolor" action="default">{colour}</property>
</view></item>"""
_ORIENTATION = '<property name="orientation" action="default">{}</property>'


def layout_node(scene):
    return scene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def accept_version_1(scene):
    """Give the number in the first release's scenes some views, until `follow` replaces it."""
    if node := layout_node(scene):
        node.AddLayoutDescription(_VERSION_1, node.GetLayoutDescription(_ORDINARY))


def show(scene, names):
    """Switch to the layout with these rows."""
    if node := layout_node(scene):
        before = len(all_views(scene))
        node.SetLayoutDescription(LAYOUT, _description(names))
        node.SetViewArrangement(LAYOUT)
        if len(all_views(scene)) > before:
            # A new view's slider has posted its first value, which would undo any later scrolling.
            qt.QCoreApplication.sendPostedEvents(None, int(qt.QEvent.MetaCall))


def follow(scene, names):
    """If the layout is ours, give it these rows; or with None, Slicer's ordinary views."""
    node = layout_node(scene)
    if node and node.GetViewArrangement() in (LAYOUT, _VERSION_1):
        if names:
            show(scene, names)
        else:
            node.SetLayoutDescription(LAYOUT, node.GetLayoutDescription(_ORDINARY))
    for row in rows(scene, THREE_PLANES + MODELS):
        for number, view in enumerate(row):
            # Slicer moves the views of a group together, so each column has its own.
            view.SetViewGroup(_FIRST_GROUP + number)


def rows(scene, names=THREE_PLANES):
    """Each of these rows that is shown, as its fixed, moving and result views."""
    node, views = layout_node(scene), {view.GetLayoutName(): view for view in all_views(scene)}
    description = node.GetCurrentLayoutDescription() if node else None
    shown = [name for name in names if f'"{FIXED}{name}"' in (description or "")]
    found = [[views.get(column + name) for column in COLUMNS] for name in shown]
    return list(filter(all, found))


def all_views(scene):
    return nodes.of_class(scene, "vtkMRMLAbstractViewNode")


def column_of(view):
    """FIXED, MOVING or RESULT; or None for one of Slicer's own views."""
    name = view.GetLayoutName() or ""
    return next((column for column in COLUMNS if name.startswith(column)), None)


def _description(names):
    def row(name):
        kind = "vtkMRMLViewNode" if name in MODELS else "vtkMRMLSliceNode"
        orientation = "" if name in MODELS else _ORIENTATION.format(name or "Axial")
        shared = {"kind": kind, "row": name, "orientation": orientation}
        views = "".join(
            _VIEW.format(
                column=column, label=column.removeprefix("GPWarp"), colour=colour, **shared
            )
            for column, colour in zip(COLUMNS, _COLOURS, strict=True)
        )
        return f'<item><layout type="horizontal">{views}</layout></item>'

    return f'<layout type="vertical">{"".join(map(row, names))}</layout>'
