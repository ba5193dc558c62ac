"""Letting the images or models register themselves, or correct one pair."""

from GPWarpLib.registration import editing
from GPWarpLib.registration.automatic import AutomaticResult, grids_of
from GPWarpLib.registration.background import in_background
from GPWarpLib.registration.parameters import DRAWINGS, MASKS, STRUCTURES
from GPWarpLib.scene import drawings, models, volumes
from GPWarpLib.scene.drawings import SEGMENTATION
from itk_transforms import CheckError, MatchError
from itk_transforms import register as register_images
from itk_transforms.images.diagnosis import DiagnosedError
from itk_transforms.images.refine import snap
from itk_transforms.images.steps import run_to_end


def register(session):
    """Register the images or models: from any pairs or start, or else alone."""
    return run_to_end(register_steps(session))


def register_steps(session):
    """Yields the fraction done, and returns a sentence for the user.

    Nothing changes before the last step, so to cancel, close the generator.
    """
    session.update()
    fixed, moving = model_readers(session) if any(session.models) else readers(session)
    drawn = structure_readers(session, with_hidden=False) | _mask_readers(session)
    given, grids = session.input, grids_of(session)
    start, began = session.start.get(session), _stamp(session)
    if any(session.models) and (start or drawn):
        raise ValueError(
            "Register finds the pose of models by itself, or from your pairs. Under Inputs and "
            "output, choose no start, mask or structures."
        )

    def work(progress):
        options = {name: given.options[name] for name in ("model", "kernel", "outliers")}
        if len(given.fixed):
            points = {"fixed_points": given.fixed, "moving_points": given.moving, "refine": True}
            options = given.options | points | {"labels": given.labels}
        options |= {name: read() for name, read in drawn.items()}
        options |= {"initial": start, "progress": progress}
        result = _registered(fixed(), moving(), options)
        if not result.automatic.any():  # The pairs came back alone, with a last note on why.
            raise MatchError(result.notes[-1])
        found = AutomaticResult(result, given.digest, grids)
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
        if options["initial"]:
            raise ValueError(
                "The start aligns the images far better when inverted or flipped. Invert it in "
                "the Transforms module, or choose no start."
            ) from None
        raise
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
        raise ValueError("That compares images, and cannot be done with models.")
    if not all(session.volumes):
        raise ValueError("Choose the fixed and moving images first.")
    for volume in session.volumes:
        if volume.IsA(volumes.TENSORS):
            raise ValueError(
                f"{volume.GetName()} holds tensors. Register a scalar map of it, such as FA, and "
                "then resample the tensors."
            )
    return [volumes.reader(volume, session.frame) for volume in session.volumes]


def model_readers(session):
    """The same for two models."""
    if not all(session.models):
        raise ValueError("Choose two models, or two images.")
    return [models.reader(model, session.frame) for model in session.models]


def structure_readers(session, with_hidden):
    """The same for both sides' structures, by their names in the library, if any were chosen."""
    fixed, moving = (getattr(session.parameters, name) for name in STRUCTURES)
    if not (fixed or moving):
        return {}
    if not (fixed and moving) or fixed.IsA(SEGMENTATION) != moving.IsA(SEGMENTATION):
        raise ValueError("As Structures, choose two segmentations or two label maps, or neither.")
    if fixed is moving:
        raise ValueError("The fixed and moving structures are the same node. Choose two.")
    return {
        name: drawings.structures_reader(node, session.frame, with_hidden)
        for name, node in zip(STRUCTURES, (fixed, moving), strict=True)
    }


def _mask_readers(session):
    chosen = {name: node for name in MASKS if (node := getattr(session.parameters, name))}
    return {name: drawings.mask_reader(node, session.frame) for name, node in chosen.items()}


def _stamp(session):
    """A value that changes whenever Register's input does."""
    parameters = session.parameters
    shown = [volumes.stamp(each) for each in session.volumes if each]
    shown += [models.stamp(each) for each in session.models if each]
    places = [session.frame.stamp(each) if each else None for each in parameters.subjects]
    chosen = [getattr(parameters, name) for name in ("start", *DRAWINGS)]
    return shown, places, chosen, session.input.digest if session.input else None
