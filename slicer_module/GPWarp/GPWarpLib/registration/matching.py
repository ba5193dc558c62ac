"""Letting the images register themselves, or correct one pair."""

from GPWarpLib.registration import editing
from GPWarpLib.registration.automatic import Automatic, grids_of
from GPWarpLib.registration.background import in_background
from GPWarpLib.scene import nodes, volumes
from itk_transforms import CheckError, MatchError
from itk_transforms import register as register_images
from itk_transforms.images.diagnosis import DiagnosedError
from itk_transforms.images.refine import snap
from itk_transforms.images.steps import finished


def register(session):
    """Register the images: from the user's pairs or start if there are any, or else alone."""
    return finished(register_steps(session))


def register_steps(session):
    """Yields the fraction done, and returns a sentence for the user.

    Nothing changes before the last step, so to cancel, close the generator.
    """
    session.update()
    fixed, moving = readers(session)
    mask, given, grids = mask_reader(session), session.input, grids_of(session)
    start, began = session.start.get(session), _stamp(session)

    def work(progress):
        options = {name: given.options[name] for name in ("model", "kernel", "outliers")}
        if len(given.fixed):
            points = {"fixed_points": given.fixed, "moving_points": given.moving, "refine": True}
            options = given.options | points | {"labels": given.labels}
        options |= {"mask": mask(), "initial": start, "progress": progress}
        result = _registered(fixed(), moving(), options)
        if not result.automatic.any():  # The pairs came back alone, with a last note on why.
            raise MatchError(result.notes[-1])
        found = Automatic(result, given.digest, grids)
        _ = found.text, found.base  # Both are slow and cached, so this thread makes them.
        return found

    steps = in_background(work)
    try:
        while _stamp(session) == began:
            yield next(steps)
    except StopIteration as stop:
        session.update()  # The scene may have changed since the caller last looked.
        if _stamp(session) == began:
            session.automatic.set(stop.value)
            session.update()
            return ""
    finally:
        steps.close()
    return "Registering stopped, because the points or images changed. Press Register again."


def _registered(fixed, moving, options):
    """The library's result. The panel cannot turn its checks off, so only a misreading stops it."""
    try:
        return register_images(fixed, moving, **options)
    except DiagnosedError as error:
        if error.diagnosis.readings:
            raise
    except CheckError:
        raise ValueError(
            "The start aligns the images far better when inverted or flipped. Invert it in the "
            "Transforms module, or choose no start."
        ) from None
    return register_images(fixed, moving, check=False, **options)  # Some points lie outside.


def snap_pair(session, pair):
    """Move a pair's moving point to its best match nearby."""
    if pair not in session.fitted:
        raise ValueError(f"Pair {pair.label} is not in the fit. Complete or include it first.")
    fixed, moving = readers(session)
    best = snap(fixed(), moving(), session.mapping, session.fitted.index(pair))
    editing.set_moving_point(session, pair, best)


def can_compare(session):
    return all(volume and not volume.IsA(volumes.TENSORS) for volume in session.volumes)


def readers(session):
    """For the fixed and the moving image, a function that gives it, to compare with the other."""
    if any(session.models):
        raise ValueError("That compares images. To register models, press Place pairs.")
    if not all(session.volumes):
        raise ValueError("Choose the fixed and moving images first.")
    for volume in session.volumes:
        if volume.IsA(volumes.TENSORS):
            raise ValueError(
                f"{volume.GetName()} holds tensors. Register a scalar map of it, such as FA, and "
                "then resample the tensors."
            )
    return [volumes.reader(volume, session.frame) for volume in session.volumes]


def mask_reader(session):
    mask = session.parameters.mask
    labels = volumes.merged(mask) if nodes.is_a(mask, "vtkMRMLSegmentationNode") else mask
    if not volumes.has_voxels(labels):
        return lambda: None
    return volumes.reader(labels, session.frame, mask)


def _stamp(session):
    """A value that changes whenever Register's input does."""
    parameters = session.parameters
    images = [v and (volumes.stamp(v), session.frame.stamp(v)) for v in session.volumes]
    return images, session.input and session.input.digest, parameters.start, parameters.mask
