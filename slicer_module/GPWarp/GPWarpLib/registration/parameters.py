"""What the module keeps in the scene: one parameter node for each registration.

Saved scenes must open in every later release. So the names below never change their meaning, a
new setting needs a default that acts as before, and any other change raises VERSION and converts.
"""

import json

import slicer

from GPWarpLib.scene import nodes

VERSION = 2
MASKS, STRUCTURES = ("mask", "moving_mask"), ("fixed_labels", "moving_labels")
DRAWINGS = MASKS + STRUCTURES
MODULE, CLASS = "GPWarp", "vtkMRMLScriptedModuleNode"


def registrations(scene):
    """The contents of each parameter node, oldest first."""
    found = nodes.of_class(scene, CLASS)
    return [Parameters(scene, node) for node in found if node.GetAttribute("ModuleName") == MODULE]


def add_node(scene):
    node = slicer.vtkMRMLScriptedModuleNode()
    node.SetName(MODULE)
    node.SetAttribute("ModuleName", MODULE)
    node.SetParameter("version", str(VERSION))
    return scene.AddNode(node)


def replace_singleton(scene):
    """Version 1 kept a singleton, which outlives its scene, and which an added scene overwrites."""
    if old := scene.GetSingletonNode(MODULE, CLASS):
        if old.HasParameter("version"):
            new = add_node(scene)
            new.CopyContent(old)
            new.CopyReferences(old)
            new.SetAttribute("ModuleName", MODULE)
        scene.RemoveNode(old)


def find_node(scene):
    """The registration at hand. One in an added scene takes over only if this one has no work."""
    replace_singleton(scene)
    every = registrations(scene)
    current = [each for each in every if each.current] or every
    if not current:
        return None
    return next((each for each in current if each.has_work), current[-1]).stored


class _Setting:
    """A value stored as JSON."""

    def __init__(self, default):
        self._default = json.dumps(default)

    def __set_name__(self, _, name):
        self._name = name

    def __get__(self, parameters, _):
        node = parameters.node
        text = node.GetParameter(self._name) if node else None
        return json.loads(text or self._default)

    def __set__(self, parameters, value):
        parameters.writable().SetParameter(self._name, json.dumps(value))


class _Reference:
    """A node, or None."""

    def __set_name__(self, _, name):
        self._name = name

    def __get__(self, parameters, _):
        node = parameters.node
        return node.GetNodeReference(self._name) if node else None

    def __set__(self, parameters, node):
        parameters.writable().SetNodeReferenceID(self._name, nodes.id_of(node))


class Parameters:
    """The contents of a parameter node: of the one given, or else of the one at hand."""

    __slots__ = ("_node", "_scene")

    fixed_volume = _Reference()  # an image or a model
    moving_volume = _Reference()
    fixed_points = _Reference()
    moving_points = _Reference()
    mask = _Reference()  # in the fixed image
    moving_mask = _Reference()
    fixed_labels = _Reference()  # a segmentation or a label map that guides Register
    moving_labels = _Reference()
    start = _Reference()
    transform = _Reference()
    data = _Reference()  # what Resample and Apply transform act on, if not the moving image
    automatic = _Reference()  # a text node: see automatic.py

    model = _Setting("deformable")
    outliers = _Setting("auto")
    kernel = _Setting("multiscale")
    exact = _Setting(False)

    # Whether the user was working on this registration, and not on another of the scene's.
    current = _Setting(True)
    # Higher for one that the user turned to later.
    visit = _Setting(0)
    # The grids of the images as they were chosen, to tell a reloaded image from another one.
    grids = _Setting({})
    # Rows of [fixed point's ID or null, moving point's ID or null, mark]. See pairs.py.
    points_rows = _Setting([])
    # The last fit, as [digest of its input, Mapping.to_json() without its start], so that a scene
    # opens to the warp that it was saved with, whatever a later release would make of the points.
    last_fit = _Setting(["", ""])
    # Whether the fit was given a transform node. If that is deleted, only a new fit makes another.
    written = _Setting(False)

    three_planes = _Setting(False)
    link_views = _Setting(True)
    turn_view = _Setting(False)
    show_uncertainty = _Setting(False)
    show_matches = _Setting(False)
    show_grid = _Setting(False)
    two_colours = _Setting(False)
    blend = _Setting(50)

    def __init__(self, scene, node=None):
        self._scene, self._node = scene, node

    def use(self, node):
        """Make this the registration at hand."""
        self._node = node
        for other in registrations(self._scene):
            if other.node and other.current != (other.node is node):  # Write only what changes.
                other.current = other.node is node

    @property
    def stored(self):
        """The parameter node, if there is one."""
        if not nodes.in_scene(self._node):
            self._node = find_node(self._scene)
        return self._node

    @property
    def version(self):
        return int(self.stored.GetParameter("version") or 0) if self.stored else VERSION

    @property
    def node(self):
        """The parameter node, if there is one that this release understands."""
        return self.stored if self.version <= VERSION else None

    @property
    def subjects(self):
        """The fixed and the moving image or model. Each may be None."""
        return self.fixed_volume, self.moving_volume

    @property
    def has_pairs(self):
        return bool(self.fixed_points and self.moving_points and self.points_rows)

    @property
    def has_work(self):
        return self.has_pairs or self.automatic is not None

    def check_version(self):
        if self.version > VERSION:
            raise ValueError("This scene is from a newer GPWarp. Update the module to work on it.")

    def writable(self):
        self.check_version()
        if self.stored is None:
            self._node = add_node(self._scene)
        return self._node
