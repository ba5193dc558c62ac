"""How good the fit is, in words, and what to do next."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from GPWarpLib.registration.fitting import FitInput
from GPWarpLib.registration.pairs import CHECK, EXCLUDED, PINNED, SIDES
from itk_transforms import Mapping
from itk_transforms.points.summary import NOT_MEASURED, accuracy, summarise
from itk_transforms.wording import abridged_list

ENOUGH = 4  # pairs, before a mapping from them alone is worth predicting from


class Verdict(NamedTuple):
    label: str
    distance: float  # from the fit without this pair, or NaN
    status: str


class Alert(NamedTuple):
    """Something serious, and the places that it is about: fixed points in the frame of the fit."""

    text: str
    places: Sequence = ()


def verdicts(session):
    """One for each of the session's pairs."""
    distances, rejected = check_distances(session), set(session.rejected)
    if session.fitted:
        distances |= zip(session.fitted, session.mapping.leave_one_out.tolist(), strict=False)
    return [
        Verdict(pair.label, distances.get(pair, math.nan), _status(pair, pair in rejected))
        for pair in session.pairs
    ]


def check_distances(session):
    """For each check point, how far its moving point is from where the mapping puts it."""
    pairs = [pair for pair in session.pairs if pair.is_check]
    if not (pairs and session.mapping):
        return {}
    points = FitInput.of(pairs, session.parameters, session.frame)
    distances = np.linalg.norm(session.mapping(points.fixed) - points.moving, axis=1)
    return dict(zip(pairs, distances.tolist(), strict=True))


def _status(pair, rejected):
    if pair.set_aside:
        return "Excluded" if pair.mark == EXCLUDED else "Skipped"
    if pair.unplaced:
        return f"No {SIDES[pair.unplaced[0]]} point" if pair.waiting else "Not placed"
    if rejected:
        return "Outlier"
    return {PINNED: "Pinned", CHECK: "Check point"}.get(pair.mark, "Used")


def can_predict(session):
    """Whether the mapping is good enough to say where a partner lies."""
    from_pairs_alone = not (session.base or session.parameters.automatic)
    return session.mapping is not None and (not from_pairs_alone or len(session.fitted) >= ENOUGH)


def has_uncertainty(session):
    return isinstance(session.mapping, Mapping)


def next_step(session):
    """What the user should do now, when not placing."""
    if waiting_pair := session.waiting_pair:
        side = SIDES[waiting_pair.unplaced[0]]
        return f"Place one more {side} point, for pair {waiting_pair.label}: press Place pairs."
    if not session.pairs and not session.mapping:
        if all(session.volumes) or all(session.models):
            return "Press Register, or press Place pairs and click matching points."
        return "Choose two images or two models, or load the example."
    if not can_predict(session):
        missing = ENOUGH - len(session.fitted)
        return f"Press Place pairs, and place at least {missing} more, well spread out."
    if session.parameters.transform is None:
        return "The transform node was deleted. The next change, or any result, makes a new one."
    if session.rejected:
        names = abridged_list([pair.label for pair in session.rejected], most=5)
        return (
            f"Check {names}: click the red row, then move a point, or pin the pair if it is right."
        )
    return "Check the Result view. Where the images disagree, place a pair or drag a point."


def summary(session):
    """An `Alert` for each serious finding, and the texts of the others.

    The table shows the rejected pairs, so they are left out.
    """
    findings = []
    if isinstance(session.mapping, Mapping):
        matched = "surface" if all(session.models) else "image"
        findings = summarise(session.mapping, most=1, matched=matched)
    serious = _alerts(session.mapping)
    if session.fitted:
        serious += _alerts(session.base)
    others = [f.text for f in findings if not f.serious and f.kind != "rejected"]
    if session.mapping and (found := session.automatic.get()) and found.result.guides:
        others.append(f"Guided by {abridged_list(found.result.guides)}.")
    if session.base and (session.fitted or not findings):
        start = session.parameters.start
        name = "the automatic result" if session.parameters.automatic else start.GetName()
        others.insert(0, f"Started from {name}.")
    if distances := check_distances(session):
        worst = max(distances, key=distances.get)
        others.append(
            f"Check points: mean {np.mean(list(distances.values())):.3g} mm, "
            f"largest {distances[worst]:.3g} mm ({worst.label})."
        )
    elif any(f.kind == "corrected" for f in findings) and not accuracy(session.mapping):
        others.append(NOT_MEASURED)
    if session.mapping:
        serious += map(Alert, filter(None, (session.start.warning, session.output.warning)))
    return serious, others


def _alerts(mapping):
    findings = mapping.findings if isinstance(mapping, Mapping) else ()
    return [
        Alert(each.text, each.where(mapping.fixed).tolist()) for each in findings if each.serious
    ]
