"""How good the fit is, in words, and what to do next."""

import math
from typing import NamedTuple

import numpy as np

from GPWarpLib.registration.pairs import EXCLUDED, PINNED, SIDES
from GPWarpLib.scene import volumes
from itk_transforms.images.trust import find_folding, suggest_landmarks
from itk_transforms.points.summary import summarise
from itk_transforms.wording import listed

ENOUGH = 4  # pairs, before the mapping is worth predicting from


class Verdict(NamedTuple):
    label: str
    distance: float  # from the fit without this pair, or NaN
    status: str


def verdicts(session):
    """One for each of the session's pairs."""
    mapping, rows = session.mapping, {pair: row for row, pair in enumerate(session.fitted)}
    result = []
    for pair in session.pairs:
        row = rows.get(pair)
        distance = math.nan if row is None else float(mapping.leave_one_out[row])
        rejected = row is not None and not mapping.inliers[row]
        result.append(Verdict(pair.label, distance, _status(pair, rejected)))
    return result


def _status(pair, rejected):
    if pair.set_aside:
        return "Excluded" if pair.mark == EXCLUDED else "Skipped"
    if pair.unplaced:
        return f"No {SIDES[pair.unplaced[0]]} point" if pair.waiting else "Not placed"
    if rejected:
        return "Outlier"
    if pair.mark == PINNED:
        return "Pinned"
    return "Match" if pair.automatic else "Used"


def next_step(session):
    """What the user should do now, when not placing."""
    waiting = [pair for pair in session.pairs if pair.waiting and not pair.automatic]
    if waiting:
        side = SIDES[waiting[0].unplaced[0]]
        return f"Place one more {side} point, for pair {waiting[0].label}: press Place pairs."
    if not session.pairs and not all(session.volumes):
        return "Choose two images and press Place pairs, or load the example."
    if (missing := ENOUGH - len(session.fitted)) > 0:
        return f"Press Place pairs, and place at least {missing} more, well spread out."
    mapping = session.mapping
    if wrong := [
        mapping.labels[row] for row in np.flatnonzero(~mapping.inliers & ~mapping.automatic)
    ]:
        names = listed(wrong, most=5)
        return (
            f"Check {names}: click the red row, then move a point, or pin the pair if it is right."
        )
    return "Check the Result view. Drag points or add pairs where the images disagree."


def summary(session):
    """The library's account of the fit, without the rejected pairs, which the table shows."""
    findings = summarise(session.mapping) if session.mapping else []
    return [finding.text for finding in findings if finding.kind != "rejected"]


def folding(session):
    """A warning if the warp folds or is too fine for the transform node, or an empty string."""
    if session.mapping is None:
        return ""
    found = find_folding(session.mapping, region(session))
    return found.message if found.fraction else session.output.warning


def region(session):
    """The fixed image's grid or, without one, the transform's."""
    fixed = session.volumes[0]
    return volumes.grid_of(fixed, session.frame) if fixed else session.output.domain


def suggestion(session):
    """Where one more pair would help most, in the frame of the fit."""
    fixed, moving = session.volumes
    if session.mapping is None or fixed is None:
        raise ValueError("Choose the fixed image and place a few pairs first.")
    image = volumes.image_of(fixed, session.frame)
    shown = moving and volumes.grid_of(moving, session.frame)
    return suggest_landmarks(session.mapping, image, session.mask_image(), moving=shown)[0]
