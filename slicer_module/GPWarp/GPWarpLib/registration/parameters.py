"""What the module keeps in the scene.

Saved scenes must open in every later release. So the names below never change their meaning, a
new setting needs a default that acts as before, and any other change raises VERSION and converts.
"""

import json

import slicer

VERSION = 1
TAG = "GPWarp"


def find_node(scene):
    return scene.GetSingletonNode(TAG, "vtkMRMLScriptedModuleNode")


class _Setting:
    """A value stored as JSON."""

    def __init__(self, default):
        self._default = json.dumps(default)

    def __set_name__(self, _, name):
        self._name = name

    def __get__(self, parameters, _):
        node = parameters.node
        return json.loads((node and node.GetParameter(self._name)) or self._default)

    def __set__(self, parameters, value):
        parameters.writable().SetParameter(self._name, json.dumps(value))


class _Reference:
    """A node, or None."""

    def __set_name__(self, _, name):
        self._name = name

    def __get__(self, parameters, _):
        node = parameters.node
        return node and node.GetNodeReference(self._name)

    def __set__(self, parameters, node):
        parameters.writable().SetNodeReferenceID(self._name, node and node.GetID())


class Parameters:
    __slots__ = ("_scene",)

    fixed_volume = _Reference()
    moving_volume = _Reference()
    fixed_points = _Reference()
    moving_points = _Reference()
    fixed_matches = _Reference()
    moving_matches = _Reference()
    mask = _Reference()
    transform = _Reference()

    outliers = _Setting("auto")
    kernel = _Setting("multiscale")
    exact = _Setting(False)

    # Rows of [fixed point's ID or null, moving point's ID or null, "" | "pinned" | "excluded"].
    points_rows = _Setting([])
    matches_rows = _Setting([])
    # The last fit, as [digest of its input, Mapping.to_json()], so that a scene opens to the warp
    # that it was saved with, whatever a later release would make of the points.
    last_fit = _Setting(["", ""])

    link_views = _Setting(True)
    turn_view = _Setting(False)
    show_uncertainty = _Setting(False)
    two_colours = _Setting(False)
    blend = _Setting(50)

    def __init__(self, scene):
        self._scene = scene

    @property
    def too_new(self):
        node = find_node(self._scene)
        return node is not None and int(node.GetParameter("version") or 0) > VERSION

    @property
    def node(self):
        """The parameter node, if there is one that this release understands."""
        return None if self.too_new else find_node(self._scene)

    def check_version(self):
        if self.too_new:
            raise ValueError("This scene is from a newer GPWarp. Update the module to work on it.")

    def writable(self):
        self.check_version()
        node = self.node
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetSingletonTag(TAG)
            node.SetName(TAG)
            self._scene.AddNode(node)
        if not node.HasParameter("version"):  # Closing a scene empties the node.
            node.SetAttribute("ModuleName", TAG)
            node.SetParameter("version", str(VERSION))
        return node
