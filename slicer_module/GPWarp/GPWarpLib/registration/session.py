"""One registration: its inputs in the scene, and the fit that follows them."""

import slicer

from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.registration.hardening import Hardening, carry_along
from GPWarpLib.registration.history import History
from GPWarpLib.registration.output import Output
from GPWarpLib.registration.pairs import PairedLists
from GPWarpLib.registration.parameters import Parameters
from GPWarpLib.scene import frames, markups, volumes
from GPWarpLib.scene.nodes import in_scene
from itk_transforms.points.mapping import Mapping

USED, MATCHED, UNUSED = (0.1, 0.9, 0.9), (0.55, 0.65, 1.0), (1.0, 0.2, 0.2)


class Session:
    """Call `update` after any change to the scene. The panel does so by itself."""

    def __init__(self, scene):
        self.scene = scene
        self.parameters = Parameters(scene)
        self.points = PairedLists(self.parameters, "points")
        self.matches = PairedLists(self.parameters, "matches")
        self.output = Output(scene, self.parameters)
        self.history = History()
        self.pairs = []  # the user's, then the matches
        self.fitted = []  # the usable pairs, one for each row of the mapping
        self.input = self.mapping = None
        self.notice = ""  # something that `update` did, of which the user should be told
        self._hardening = Hardening()
        self._history_of = self._digest = None
        self._set_aside = {}  # the marks and matches of lists that were chosen earlier

    @property
    def frame(self):
        return frames.Frame(self.parameters.transform)

    @property
    def volumes(self):
        """The fixed and moving volumes. One that is not chosen or has no voxels is None."""
        chosen = self.parameters.fixed_volume, self.parameters.moving_volume
        return tuple(node if node and node.GetImageData() else None for node in chosen)

    def mask_image(self):
        mask = self.parameters.mask
        return volumes.image_of(mask, self.frame) if mask and mask.GetImageData() else None

    def choose(self, **nodes):
        """Set inputs: fixed_volume, moving_volume, fixed_points, moving_points or mask."""
        points, matches = self.points, self.matches
        before, work = points.nodes, (points.rows, matches.rows, matches.nodes)
        for role, node in nodes.items():
            setattr(self.parameters, role, node)
        if points.nodes == before:
            return
        self.output.release_if_used()
        self._set_aside[before] = work
        points.rows, matches.rows, found = self._set_aside.get(points.nodes, ([], [], (None, None)))
        for role, old, new in zip(matches.roles, matches.nodes, found, strict=True):
            setattr(self.parameters, role, new if in_scene(new) else None)
            for node in filter(in_scene, (old, new)):
                node.SetDisplayVisibility(node is new)
        for node in filter(None, points.nodes):
            markups.set_colours(node, USED, UNUSED)

    def create(self, lists):
        """The nodes of `self.points` or `self.matches`, made if they are missing."""
        automatic = lists is self.matches
        carriers = self.points.nodes if automatic else self.volumes
        for role, node, carrier in zip(lists.roles, lists.nodes, carriers, strict=True):
            if node is None:
                node = markups.add_list(self.scene, role.replace("_", " ").capitalize())
                if automatic:
                    _style_matches(node)
                    setattr(self.parameters, role, node)
                else:
                    self.choose(**{role: node})
                frames.put_under(node, carrier and carrier.GetParentTransformNode())
        return lists.nodes

    def update(self):
        """Bring the pairs, the mapping and the transform node up to date with the scene."""
        try:
            self._read()
            self._fit()
        except Exception:
            self.input, self.mapping, self.fitted = None, None, []
            raise
        finally:
            self._colour_points()

    def drag(self, node):
        """Follow a list's dragged point with a draft. False if more changed: `update` is due."""
        if not (self.mapping and self.parameters.transform):
            return False
        usable = [pair for pair in self.points.read() + self.matches.read() if pair.usable]
        now = FitInput.of(usable, self.parameters, self.frame) if usable else None
        if now is None or now.options != self.input.options:
            return False
        # A point under the transform would run away from the cursor as the warp followed it.
        if now.digest != self._digest and not self.frame.warps(node):
            self.output.write_draft(self.mapping.moved(now.fixed, now.moving))
        return True

    def _read(self):
        self.pairs = []
        self.parameters.check_version()
        self._follow_parents()
        nodes = self.points.nodes
        if nodes[0] and nodes[0] is nodes[1]:
            raise ValueError("The fixed and moving points are the same list. Choose two lists.")
        contents = {self.points: self.points.read()}
        contents[self.matches] = self.matches.read() if all(nodes) else []
        self.pairs = contents[self.points] + contents[self.matches]
        if self._history_of != nodes:
            self._history_of, self.history = nodes, History()
        self.history.record(contents)

    def _follow_parents(self):
        """Keep the matches with the user's lists, and undo no hardening or editing."""
        parameters, transform = self.parameters, self.parameters.transform
        volume, lists = self.volumes[1], self.points.nodes
        nodes = [volume, *lists, *self.matches.nodes]
        changes = self._hardening.notice(nodes)
        for leader, follower in zip(lists, self.matches.nodes, strict=True):
            carry_along(follower, leader, changes)
        self._hardening.notice(nodes)  # That was not the user's doing.
        hardened = {node: change.was_under for node, change in changes.items() if change.hardened}
        if hardened.keys() - {volume}:
            self._history_of = None  # Undo would bring back coordinates without their transform.
        if self.output.edited or transform in hardened.get(lists[1], ()):
            why = "it was edited" if self.output.edited else "the moving points were hardened"
            self.notice = f"{transform.GetName()} no longer follows the pairs, because {why}."
            parameters.transform = None
        elif transform in hardened.get(volume, ()):
            parameters.moving_volume = None
            self.notice = (
                f"{volume.GetName()} was hardened, so the moving points no longer lie on it. "
                "To go on, load the original as the moving image."
            )

    def _fit(self):
        parameters, frame = self.parameters, self.frame
        for node in (parameters.fixed_points, parameters.fixed_volume):
            if frame.warps(node):
                raise ValueError(
                    f"{node.GetName()} is fixed, but it is under {frame.output.GetName()}. "
                    "Take it out in the Data module."
                )
        self.fitted = [pair for pair in self.pairs if pair.usable]
        if not self.fitted:
            self.input = self.mapping = None
            if all(self.points.nodes):
                self.output.clear()
            return
        self.input = FitInput.of(self.fitted, parameters, frame)
        digest = self.input.digest
        if self.mapping is None or digest != self._digest:
            saved_digest, saved = parameters.last_fit
            self.mapping = Mapping.from_json(saved) if saved_digest == digest else self.input.fit()
            self._digest = digest
            parameters.last_fit = [digest, self.mapping.to_json()]
        self.output.write(self.mapping, *self.volumes)

    def _colour_points(self):
        """A list has two colours, for selected points and the rest. The rest are the unused."""
        inliers = self.mapping.inliers if self.mapping else []
        rejected = {pair for pair, inlier in zip(self.fitted, inliers, strict=True) if not inlier}
        for lists in (self.points, self.matches):
            pairs = [pair for pair in self.pairs if pair.automatic == (lists is self.matches)]
            for side, node in enumerate(lists.nodes if pairs else ()):
                with slicer.util.NodeModify(node):
                    for pair in filter(lambda pair: pair[side], pairs):
                        used = pair not in rejected and not pair.set_aside
                        node.SetNthControlPointSelected(pair[side].index, used)


def _style_matches(node):
    markups.set_colours(node, MATCHED, UNUSED)
    node.SetLocked(True)  # They would get in the way of dragging the user's points.
    node.GetDisplayNode().SetGlyphScale(1.2)
    node.GetDisplayNode().SetPointLabelsVisibility(False)
