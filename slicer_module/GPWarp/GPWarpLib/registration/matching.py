"""Letting the images supply pairs, or correct one."""

from GPWarpLib.registration import editing
from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.scene import markups, volumes
from itk_transforms.images.refine import refine_steps, snap


def refine(session):
    """Replace the matches with new ones, found from the user's pairs.

    Yields the fraction done after each short step, and returns a sentence for the user. Nothing
    changes before the last step, so to cancel, stop iterating.
    """
    own = [pair for pair in session.fitted if not pair.automatic]
    images = _images(session, own)
    frame, mapping, started = session.frame, session.mapping, _stamp(session)
    start = mapping
    if len(own) < len(session.fitted):
        start = FitInput.of(own, session.parameters, frame).fit()
    steps = refine_steps(*images, start, mask=session.mask_image())
    refined = None
    while session.mapping is mapping and _stamp(session) == started:
        if refined:
            return _keep(session, start, refined)
        try:
            yield next(steps)
        except StopIteration as stop:
            refined = stop.value
            session.update()  # The scene may have changed since the caller last looked.
    return "Refining stopped, because the points or images changed. Press Refine again."


def snap_pair(session, pair):
    """Move a pair's moving point to its best match nearby."""
    if pair not in session.fitted:
        raise ValueError(f"Pair {pair.label} is not in the fit. Complete or include it first.")
    best = snap(*_images(session, [pair]), session.mapping, session.fitted.index(pair))
    editing.set_moving_point(session, pair, best)


def _images(session, pairs):
    if not pairs:
        raise ValueError("Place a few pairs first.")
    if not all(session.volumes):
        raise ValueError("Choose the fixed and moving images first.")
    return [volumes.image_of(volume, session.frame) for volume in session.volumes]


def _stamp(session):
    return [v and (volumes.stamp(v), session.frame.stamp(v)) for v in session.volumes]


def _keep(session, start, refined):
    found = refined.automatic
    if not found.any():
        return " ".join(note for note in refined.notes if note not in start.notes)
    labels = [f"match {number}" for number in range(1, found.sum() + 1)]
    sides = refined.fixed[found], refined.moving[found]
    lists = session.create(session.matches)
    for node, points in zip(lists, sides, strict=True):
        markups.fill(node, session.frame.to_node(node, points), labels)
    session.matches.rows = []
    session.update()
    return f"The images supplied {len(labels)} matches."
