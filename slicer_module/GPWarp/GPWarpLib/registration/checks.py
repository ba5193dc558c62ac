"""The slow checks of a fit, in steps: for folds, for mistaken lists, and for doubtful places."""

from GPWarpLib.registration import assessment, matching
from GPWarpLib.registration.background import in_background
from GPWarpLib.scene import volumes
from itk_transforms import diagnose, find_folding, suggest_landmarks

PLACES = 10  # in the list of doubtful ones


def inspection_steps(session, sides):
    """Look for folds and, with `sides`, for flipped or exchanged lists. Returns the warnings."""
    mapping, grid = session.mapping, session.region
    wanted = sides and session.fitted and matching.can_compare(session)
    images = matching.readers(session) if wanted else None

    # The images' own result and its corrections cannot fold, and are slow to search.
    may_fold = not session.parameters.automatic or session.parameters.kernel == "ard"

    def work(_):
        folds = may_fold and find_folding(mapping, grid)
        mistake = images and diagnose(mapping, *(read() for read in images))
        return folds.message if folds and folds.fraction else "", mistake.text if mistake else ""

    return (yield from in_background(work))


def doubtful_steps(session):
    """Returns where a pair would help most, in the frame of the fit, and the uncertainty there."""
    mapping, (fixed, moving) = session.mapping, session.volumes
    if fixed is None or not assessment.has_uncertainty(session):
        raise ValueError("Choose the fixed image, and press Register or place a few pairs first.")
    image, mask = volumes.reader(fixed, session.frame), matching.mask_reader(session)
    shown = moving and volumes.grid_of(moving, session.frame)
    points = yield from in_background(
        lambda _: suggest_landmarks(mapping, image(), mask(), PLACES, moving=shown)
    )
    return list(zip(points, mapping.uncertainty(points).tolist(), strict=True))
