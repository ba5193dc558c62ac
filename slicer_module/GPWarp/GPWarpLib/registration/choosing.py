"""Choosing inputs. Work belongs to the images and lists that it was done on.

So to replace one of those is to turn to another registration, and to choose it again is to come
back. Both stay in the scene, each with its own marks, automatic result and transform.
"""

import contextlib

from GPWarpLib.registration.parameters import DRAWINGS, Parameters, add_node, registrations
from GPWarpLib.scene import frames, nodes, volumes

IMAGES, LISTS = ("fixed_volume", "moving_volume"), ("fixed_points", "moving_points")


def choose(scene, parameters, chosen):
    """Set these roles to these nodes. Return whether the images' work so far was set aside."""
    old = Parameters(scene, parameters.writable())
    wanted = {role: getattr(old, role) for role in IMAGES + LISTS} | chosen
    changed = [role for role in IMAGES + LISTS if wanted[role] is not getattr(old, role)]
    other_images = any(_replaces(old, role, wanted[role]) for role in changed if role in IMAGES)
    other_lists = not set(changed).isdisjoint(LISTS)
    set_aside = old.has_work if other_images else (other_lists and old.has_pairs)

    new = None
    if changed and (other_images or other_lists or not old.has_work):
        must_agree = IMAGES + LISTS if chosen.keys() & LISTS else IMAGES
        new = _earlier(scene, wanted, must_agree)
    if new is None and set_aside:
        new = _copy(scene, old, other_images)
    if new is None:  # There is no work to keep, so this registration serves again.
        if other_lists:
            old.points_rows = []
        if other_images:
            _forget_images(old)
    else:
        # An idle transform goes along, so that trying out lists leaves no trail of nodes.
        if not (other_images or new.transform or frames.is_in_use(scene, old.transform)):
            new.transform, old.transform = old.transform, None
            new.written = old.written = False
        turn_to(scene, parameters, new.node)
        if not old.has_pairs and old.automatic in (None, new.automatic):
            nodes.remove(old.node)
    with _showing_own_points(parameters):
        for role, node in chosen.items():
            setattr(parameters, role, node)
    for role in IMAGES:
        if volumes.has_voxels(chosen.get(role)):
            parameters.grids = parameters.grids | {role: _grid(chosen[role])}
    parameters.node.SetName(title(parameters))
    return other_images and set_aside and not (parameters.has_work or other_lists)


def turn_to(scene, parameters, node):
    """Make a registration the one at hand."""
    with _showing_own_points(parameters):
        parameters.use(node)
    parameters.visit = 1 + max(each.visit for each in registrations(scene))


@contextlib.contextmanager
def _showing_own_points(parameters):
    """Lists that are set aside would be taken for the present ones, so they are hidden."""
    before = [getattr(parameters, role) for role in LISTS]
    yield
    after = [getattr(parameters, role) for role in LISTS]
    if before != after:
        for points in filter(None, before + after):
            points.SetDisplayVisibility(points in after)


def title(parameters):
    """A registration's name, such as "MR to CT (F, M)"."""
    images, lists = (
        [node.GetName() for role in roles if (node := getattr(parameters, role))]
        for roles in (IMAGES, LISTS)
    )
    brackets = f"({', '.join(lists)})" if lists else ""
    return f"{' to '.join(images[::-1])} {brackets}".strip() or "New registration"


def _replaces(parameters, role, node):
    """Whether an image differs from the one worked on, which may have been deleted since."""
    if getattr(parameters, role):
        return True
    known = parameters.grids.get(role)
    return known is not None and (not volumes.has_voxels(node) or known != _grid(node))


def _grid(volume):
    return [
        list(volume.GetImageData().GetDimensions()),
        volumes.ijk_to_ras(volume).round(3).tolist(),
    ]


def _earlier(scene, wanted, roles):
    """The last visited of the registrations that have work on these nodes, or None."""
    found = [
        each
        for each in registrations(scene)
        if each.has_work and all(getattr(each, role) is wanted[role] for role in roles)
    ]
    has_nodes = any(wanted[role] for role in roles)
    return max(found, key=lambda each: each.visit, default=None) if has_nodes else None


def _copy(scene, old, other_images):
    new = Parameters(scene, add_node(scene))
    new.node.CopyContent(old.node)
    new.node.CopyReferences(old.node)
    new.points_rows, new.last_fit, new.written, new.transform = [], ["", ""], False, None
    if other_images:
        for role in (*LISTS, *DRAWINGS, "automatic", "start"):
            setattr(new, role, None)
        _forget_images(new)
    return new


def _forget_images(parameters):
    if parameters.written:
        parameters.transform = parameters.start = None
    parameters.data, parameters.written, parameters.grids = None, False, {}
