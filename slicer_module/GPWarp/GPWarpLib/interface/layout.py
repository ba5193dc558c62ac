"""The side-by-side layout. Slicer imports this as it starts, so it imports nothing heavy."""

LAYOUT = 7147  # Saved scenes hold this number and the views' names.
FIXED, MOVING, RESULT = "GPWarpFixed", "GPWarpMoving", "GPWarpResult"

_VIEW = """
<item><view class="vtkMRMLSliceNode" singletontag="{0}">
  <property name="orientation" action="default">Axial</property>
  <property name="viewlabel" action="default">{1}</property>
  <property name="viewcolor" action="default">{2}</property>
  <property name="viewgroup" action="default">{3}</property>
</view></item>"""

# Slicer jumps the views of one group to the same place, which is wrong for the moving image.
_VIEWS = (
    (FIXED, "Fixed", "#6EB04B", LAYOUT),
    (MOVING, "Moving", "#C96FC4", LAYOUT + 1),
    (RESULT, "Result", "#8C8C8C", LAYOUT),
)


def layout_node(scene):
    return scene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def register(scene):
    if node := layout_node(scene):
        views = "".join(_VIEW.format(*view) for view in _VIEWS)
        node.AddLayoutDescription(LAYOUT, f'<layout type="horizontal">{views}</layout>')
        if node.GetViewArrangement() == LAYOUT:  # A scene was opened before the layout was known.
            node.SetViewArrangement(LAYOUT)


def show(scene):
    register(scene)
    if node := layout_node(scene):
        node.SetViewArrangement(LAYOUT)


def slice_node(scene, name):
    return scene.GetSingletonNode(name, "vtkMRMLSliceNode")


def slice_nodes(scene):
    """The fixed, moving and result views, or none if another layout is shown."""
    node = layout_node(scene)
    views = [slice_node(scene, name) for name in (FIXED, MOVING, RESULT)]
    return views if node and node.GetViewArrangement() == LAYOUT and all(views) else []
