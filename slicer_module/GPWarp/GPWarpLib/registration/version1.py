"""The migration from version 1 of the parameter node, which kept the matches as two point lists.

They become the automatic result. The lists stay in the scene, hidden, with the excluded ones too.
"""

import json

import numpy as np

from GPWarpLib.registration import automatic, choosing, output
from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.registration.pairs import PINNED, Pair
from GPWarpLib.registration.parameters import VERSION
from GPWarpLib.scene import frames, markups, nodes
from itk_transforms import Mapping, Pairs

_ROLES = ("fixed_matches", "moving_matches")


def upgrade(session):
    parameters, node = session.parameters, session.parameters.node
    for transform in nodes.of_class(session.scene, "vtkMRMLTransformNode"):
        ours = transform is parameters.transform or transform.GetName().startswith(output.NAME)
        if ours and not transform.GetAttribute(frames.OUTPUT):
            transform.SetAttribute(frames.OUTPUT, output.MADE)
    usable = [pair for pair in session.points.read() if pair.usable]
    own = FitInput.of(usable, parameters, session.frame)
    lists = [node.GetNodeReference(role) for role in _ROLES]
    rows = json.loads(node.GetParameter("matches_rows") or "[]")
    matches = _matches(lists, rows, session.frame) if all(lists) else None
    whole = own.with_matches(matches) if matches else own
    if matches:
        whole.options["trusted"][len(usable) :] = matches.trusted.tolist()
    if len(whole.fixed):
        mapping = _saved(parameters.last_fit[1], whole) or whole.fit()
        if matches:
            grids = automatic.grids_of(session)
            session.automatic.set(automatic.AutomaticResult(mapping, own.digest, grids))
            parameters.show_matches, parameters.last_fit = True, ["", ""]
        else:
            own.remember(mapping, parameters)
    for role, points in zip(_ROLES, lists, strict=True):
        node.SetNodeReferenceID(role, None)
        if points:
            points.SetDisplayVisibility(False)
    node.UnsetParameter("matches_rows")
    node.SetParameter("version", str(VERSION))
    choosing.choose(session.scene, parameters, {r: getattr(parameters, r) for r in choosing.IMAGES})


def _matches(lists, rows, frame):
    """The usable matches, or None."""
    points = [markups.read(node) for node in lists]
    pairs = [
        Pair(points[0].get(fixed), points[1].get(moving), mark) for fixed, moving, mark in rows
    ]
    if not (pairs := [pair for pair in pairs if pair.usable]):
        return None
    sides = [frame.from_node(lists[s], [pair[s].position for pair in pairs]) for s in (0, 1)]
    pinned = [pair.mark == PINNED for pair in pairs]
    return Pairs.of(*sides, labels=[pair.label for pair in pairs], trusted=pinned)


def _saved(text, given):
    """The stored fit, unless the points have changed since, as they may without the module."""
    if not text:
        return None
    mapping = Mapping.from_json(text)
    if mapping.fixed.shape != given.fixed.shape:
        return None
    then, now = [mapping.fixed, mapping.moving], [given.fixed, given.moving]
    return mapping if np.allclose(then, now, rtol=0, atol=1e-5) else None
