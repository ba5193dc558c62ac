"""The slow checks of a fit, in steps: for folds, for mistaken lists, and for doubtful places."""

from GPWarpLib.registration import assessment, matching
from GPWarpLib.registration.assessment import Alert
from GPWarpLib.registration.background import in_background
from GPWarpLib.scene import drawings, models, volumes
from itk_transforms import diagnose, find_folding, suggest_landmarks
from itk_transforms.points.suggest import most_informative

PLACES = 10  # in the list of doubtful ones
_CANDIDATES = 500  # of a model's vertices


def inspection_steps(session, check_sides):
    """Look for folds and, with `check_sides`, for flipped or exchanged lists.

    It returns an `Alert` or None for each of the two.
    """
    mapping, grid = session.mapping, session.region
    compares = bool(check_sides and session.fitted and matching.can_compare(session))
    images = matching.readers(session) if compares else None

    # The images' own result and its corrections cannot fold, and are slow to search.
    may_fold = not session.parameters.automatic or session.parameters.kernel == "ard"

    def work(_):
        folds = find_folding(mapping, grid) if may_fold else None
        mistake = diagnose(mapping, *(read() for read in images)) if images else None
        outside = mapping.fixed[list(mistake.rows)].tolist() if mistake else []
        return (
            Alert(folds.message, [list(folds.worst)]) if folds and folds.fraction else None,
            Alert(mistake.text[:1].upper() + mistake.text[1:], outside) if mistake else None,
        )

    return (yield from in_background(work))


def doubtful_steps(session):
    """Returns where a pair would help most, in the frame of the fit, and the uncertainty there."""
    mapping, frame, (fixed, moving) = session.mapping, session.frame, session.volumes
    if not (fixed or session.models[0]) or not assessment.has_uncertainty(session):
        raise ValueError("Choose the fixed image, and press Register or place a few pairs first.")
    if fixed:
        image = volumes.reader(fixed, frame)
        shown = volumes.grid_of(moving, frame) if moving else None
        mask = drawings.mask_reader(session.parameters.mask, frame)
        points = yield from in_background(
            lambda _: suggest_landmarks(mapping, image(), mask(), PLACES, moving=shown)
        )
    else:
        vertices = models.vertices_of(session.models[0], frame, _CANDIDATES)
        points = yield from in_background(
            lambda _: vertices[most_informative(mapping, vertices, min(PLACES, len(vertices)))]
        )
    return list(zip(points, mapping.uncertainty(points).tolist(), strict=True))
