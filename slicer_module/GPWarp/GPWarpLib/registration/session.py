"""The registration at hand: its inputs in the scene, and the fit that follows them."""

import functools

import slicer

from GPWarpLib.registration import automatic, choosing, solving, version1
from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.registration.hardening import Hardening
from GPWarpLib.registration.history import History
from GPWarpLib.registration.output import Output
from GPWarpLib.registration.pairs import PINNED, PairedLists
from GPWarpLib.registration.parameters import Parameters, find_node, registrations
from GPWarpLib.registration.start import Start
from GPWarpLib.scene import frames, markups, nodes, volumes

USED, UNUSED = (0.1, 0.9, 0.9), (1.0, 0.2, 0.2)


@functools.lru_cache(maxsize=1)
def session_of(scene):
    """The panel and the console share one, or each would take the other's fits for edits."""
    return Session(scene)


class Session:
    """Call `update` after any change to the scene. The panel does so by itself."""

    def __init__(self, scene):
        self.scene = scene
        self.parameters = Parameters(scene)
        self.points = PairedLists(self.parameters)
        self.automatic = automatic.ResultStore(scene, self.parameters)
        self.start, self.output = Start(), Output(self)
        self.history = History(self.points, self.automatic)
        self.pairs = []
        self.fitted = []  # the usable pairs, which are the first rows of the mapping
        self.input = None
        self.base = None  # what the pairs correct: the automatic result, or the start
        self.mapping = None  # a Mapping; or the base, which may be any Transform, with no pairs
        self.revision = 0  # It counts the mappings. New labels do not make a new one.
        self.resampled = None, 0  # the last resampled volume, and the revision that made it
        self.notice = ""  # something that `update` did, of which the user should be told
        self._hardening = Hardening()
        self._history_of = None  # the parameter node and the lists that the history is of
        self._basis = None  # all that the mapping was made from, the parameter node first

    @property
    def frame(self):
        given = self.parameters
        anchors = given.fixed_volume, given.fixed_points, given.moving_points
        return frames.Frame(given.transform, given.start, anchors)

    @property
    def volumes(self):
        """The fixed and moving volumes. One that is not chosen or has no voxels is None."""
        chosen = self.parameters.subjects
        return tuple(node if volumes.has_voxels(node) else None for node in chosen)

    @property
    def models(self):
        """The fixed and moving models, where those were chosen in place of images."""
        chosen = self.parameters.subjects
        return tuple(node if nodes.is_a(node, "vtkMRMLModelNode") else None for node in chosen)

    @property
    def waiting_pair(self):
        """The first pair that lacks one point, or None."""
        return next((pair for pair in self.pairs if pair.waiting), None)

    @property
    def rejected(self):
        """The pairs that the fit found to be outliers."""
        inliers = self.mapping.inliers if self.fitted else []
        return [pair for pair, inlier in zip(self.fitted, inliers, strict=False) if not inlier]

    @property
    def region(self):
        """The fixed image's grid or, without one, the transform's."""
        fixed = self.volumes[0]
        return volumes.grid_of(fixed, self.frame) if fixed else self.output.domain

    def choose(self, **chosen):
        """Set any of fixed_volume, moving_volume, fixed_points, moving_points, mask, moving_mask,
        fixed_labels, moving_labels, start, data, and transform, which is the output.
        """
        parameters, lists = self.parameters, self.points.nodes
        self._find_registration()
        output, start = chosen.get("transform"), chosen.get("start")
        if output and output is chosen.get("start", parameters.start):
            raise ValueError(f"{output.GetName()} is the start. Choose another node as the output.")
        if "transform" in chosen or (start is parameters.transform and start is not None):
            self.output.release()
        if choosing.choose(self.scene, parameters, chosen):
            self.notice = (
                "The work so far belongs to the other images, and comes back with them. To use "
                "its points here, choose the lists under Inputs and output."
            )
        if start:
            self.automatic.set(None)
        if self.points.nodes != lists:
            for node in filter(None, self.points.nodes):
                markups.set_colours(node, USED, UNUSED)

    def create_lists(self):
        """Make the point lists that are missing, each placed as its image is."""
        for role, image in zip(choosing.LISTS, choosing.IMAGES, strict=True):
            if getattr(self.parameters, role) is None:
                placing_transforms = self.frame.placing_transforms(getattr(self.parameters, image))
                node = markups.add_list(self.scene, role.replace("_", " ").capitalize())
                frames.put_under(node, placing_transforms[0] if placing_transforms else None)
                self.choose(**{role: node})

    def update(self):
        """Bring the pairs, the mapping and the transform node up to date with the scene."""
        try:
            self._read()
            self._fit()
        except Exception:
            self.input = self.base = self.mapping = self._basis = None
            self.fitted, self.revision = [], self.revision + 1
            raise
        finally:
            self._colour_points()

    def drag(self, node):
        """Follow a list's dragged point with a draft. Return False if `update` is needed."""
        if not (self.fitted and self.parameters.transform):
            return False
        usable = [pair for pair in self.points.read() if pair.usable]
        now = FitInput.of(usable, self.parameters, self.frame)
        if now.options != self.input.options:
            return False
        # A point under the transform would run away from the cursor as the warp followed it.
        if now.digest != self.input.digest and not self.frame.follows(node):
            self.output.write_draft(solving.draft(self, now))
        return True

    def _find_registration(self):
        """A scene may have been closed, or added with a registration of its own."""
        node = find_node(self.scene)
        others = [each for each in registrations(self.scene) if each.stored is not node]
        if added := [each for each in others if each.current and each.has_work]:
            self.notice = (
                f"The added scene holds another registration, {choosing.title(added[-1])}. "
                "Choose it under Advanced."
            )
            for each in added:
                each.node.SetName(choosing.title(each))
        self.parameters.use(node)
        self.parameters.check_version()
        if self.parameters.version == 1:
            version1.upgrade(self)

    def _read(self):
        self.pairs = []
        self._find_registration()
        if self._hardening.follow(self):
            self._history_of = None  # Undo would bring back coordinates without their transform.
        lists = self.points.nodes
        if lists[0] and lists[0] is lists[1]:
            raise ValueError("The fixed and moving points are the same list. Choose two lists.")
        self.pairs = self.points.read()
        self.notice, self.points.notice = self.points.notice or self.notice, ""
        if self._history_of != (self.parameters.node, lists):
            self._history_of = self.parameters.node, lists
            self.history = History(self.points, self.automatic)
        self._pin_correction()
        self.history.record(self.pairs)

    def _pin_correction(self):
        """A pair that is placed or moved on top of a result is meant to disagree with it."""
        parameters, known = self.parameters, {pair.points for pair in self.history.pairs or ()}
        has_base = bool(parameters.automatic or parameters.start)
        corrects = has_base and parameters.model == "deformable"
        places = {(fixed.position, moving.position) for fixed, moving in known if fixed and moving}
        usable = [pair for pair in self.pairs if pair.usable]
        new = [pair for pair in usable if (pair.fixed.position, pair.moving.position) not in places]
        if corrects and self.history.pairs is not None and len(new) == 1:
            self.points.mark(new, PINNED)
            self.pairs = self.points.read()

    def _fit(self):
        parameters, frame = self.parameters, self.frame
        for node in (parameters.fixed_points, parameters.fixed_volume):
            if warp := frame.warp_of(node):
                raise ValueError(
                    f"{node.GetName()} is fixed, but it is under {warp.GetName()}. "
                    "Take it out in the Data module."
                )
        self.fitted = [pair for pair in self.pairs if pair.usable]
        self.input = FitInput.of(self.fitted, parameters, frame)
        found = self.automatic.get()
        source = found or self.start.get(self)
        grids = automatic.grids_of(self) if found else None
        basis = parameters.node, self.input.digest, source, grids
        if basis != self._basis:
            self.base, self.mapping = solving.solve(self, source, grids)
            if self._basis and self._basis[0] is parameters.node and not parameters.transform:
                parameters.written = False
            self.revision, self._basis = self.revision + 1, basis
        self.mapping = self.input.named(self.mapping)
        if self.mapping:
            self.output.write()
        elif all(self.points.nodes) or not any(self.points.nodes):
            self.output.clear()

    def _colour_points(self):
        """Select the points that the fit uses, since a list has another colour for the rest."""
        rejected = set(self.rejected)
        for side, node in enumerate(self.points.nodes if self.pairs else ()):
            with slicer.util.NodeModify(node):
                for pair in filter(lambda pair: pair[side], self.pairs):
                    used = pair not in rejected and not pair.set_aside
                    node.SetNthControlPointSelected(pair[side].index, used)
