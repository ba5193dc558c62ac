"""An evaluation in sentences, for every front end."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np

from itk_transforms.images.evaluation.landmarks import count_fitted
from itk_transforms.images.evaluation.units import length, place
from itk_transforms.points.arrays import Floats
from itk_transforms.points.corrections import corrections
from itk_transforms.points.findings import Finding
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.summary import NOT_MEASURED, accuracy, summarise
from itk_transforms.points.transforms.spline import Spline
from itk_transforms.voxels.grid import in_grid_dimension
from itk_transforms.voxels.probe import inside
from itk_transforms.wording import abridged_list, count_with_noun, format_number

if TYPE_CHECKING:
    from itk_transforms.images.evaluation.evaluation import Evaluation
    from itk_transforms.images.evaluation.overlap import Overlap

# A registration did harm if it multiplied the mean error, or lowered the mean Dice, by this much.
_WORSE = 1.1
_LESS_OVERLAP = 0.02


class Located(str):
    """A sentence about a `point` of the fixed image, to which the report can lead."""

    point: Floats

    @classmethod
    def at(cls, point: Floats, text: str) -> Located:
        sentence = cls(text)
        sentence.point = point
        return sentence


def stated(mapping: Mapping, finding: Finding) -> str:
    """A finding's sentence, at the first place that it concerns."""
    places = finding.where(mapping.fixed)
    return Located.at(places[0], finding.text) if len(places) else finding.text


def summary(evaluation: Evaluation, matched: Literal["image", "surface"] = "image") -> list[str]:
    """The problems, a fit's own findings, the measures, and where to click next."""
    lines = problems(evaluation)
    if evaluation.mapping:
        findings = summarise(evaluation.mapping, *evaluation.unit(), matched=matched)
        lines += [finding.text for finding in findings if not finding.serious]
    return [*lines, *_measures(evaluation), *cautions(evaluation), *advice(evaluation)]


def problems(evaluation: Evaluation) -> list[str]:
    """Why the registration is not to be taken for a success."""
    mapping, jacobian = evaluation.mapping, evaluation.jacobian
    found = [stated(mapping, each) for each in mapping.findings if each.serious] if mapping else []
    if evaluation.diagnosis:
        text = evaluation.diagnosis.text
        found.append(text[0].upper() + text[1:])
    elif _misses_moving_image(evaluation):
        found.append("The transform takes all of the fixed image outside the moving one.")
    elif _did_harm(evaluation):
        found.append("The transform aligns the two sides less well than no transform at all.")
    found += evaluation.doubts
    if jacobian.median < 0 and not mapping:
        found.append("The transform is a mirror image.")
    if fraction := jacobian.folded_fraction:
        text = f"The warp folds in {format_number(100 * fraction)}% of the image"
        text += f", most at {place(evaluation, jacobian.worst)}."
        if mapping and (rows := evaluation.folding_pairs):
            text += f" Check these pairs: {abridged_list(mapping.labels[row] for row in rows)}."
        found.append(Located.at(jacobian.worst, text))
    return found


def cautions(evaluation: Evaluation) -> Iterator[str]:
    """What the measures leave out, or flatter."""
    if (errors := evaluation.landmarks) and errors.fitted:
        count = f"{errors.fitted} of the {len(errors.pairs)} landmarks"
        yield f"The mapping was fitted to {count}, so their errors understate the true one."
    if evaluation.guided:
        yield "The registration was fitted to the guides, so their overlap measures no accuracy."
    mapping = evaluation.mapping
    if mapping and not accuracy(mapping):
        if corrections(mapping) and not evaluation.landmarks:
            yield NOT_MEASURED
    elif mapping and count_fitted(mapping.initial, mapping.fixed[~mapping.automatic]):
        yield "The initial mapping knew some of these pairs, so leaving one out flatters the fit."
    if "fixed" not in evaluation.images and isinstance(evaluation.transform.parts[0], Spline):
        yield "With no fixed image, the transform's whole grid was judged, margins included."
    if evaluation.unpaired:
        yield f"Left out what only one side has: {abridged_list(evaluation.unpaired)}."


def advice(evaluation: Evaluation) -> Iterator[str]:
    """Where a click would do most good."""
    if evaluation.diagnosis:
        return
    mapping = evaluation.mapping
    if mapping and evaluation.suggestion is not None:
        which = "A" if mapping.automatic.all() else "Another"
        where = place(evaluation, evaluation.suggestion)
        text = f"{which} landmark would help most in the fixed image at {where}."
        yield Located.at(evaluation.suggestion, text)
        if not (mapping.initial or mapping.automatic.any()):
            return  # Clicks alone are not expected to align fine detail.
    if evaluation.disagreement and (regions := evaluation.disagreement.regions):
        where = place(evaluation, regions[0].centre)
        text = f"The images seem most out of line at {where}: look there first."
        yield Located.at(regions[0].centre, text)


def mean_dice(overlaps: Sequence[Overlap]) -> tuple[float | None, float]:
    """The mean Dice coefficient of the labels or structures, before and after."""
    before = [overlap.before.dice for overlap in overlaps if overlap.before]
    after = float(np.mean([overlap.after.dice for overlap in overlaps]))
    return float(np.mean(before)) if before else None, after


def _measures(evaluation: Evaluation) -> Iterator[str]:
    if errors := evaluation.landmarks:
        numbers = errors.after.mean, errors.after.std, errors.after.largest
        mean, std, largest = (length(evaluation, x) for x in numbers)
        text = f"Error at {count_with_noun(len(errors.pairs), 'landmark')}: mean {mean}, "
        text += f"standard deviation {std}, largest {largest} ({errors.worst})."
        if errors.before:
            text += f" Before: mean {length(evaluation, errors.before.mean)}."
        yield text
    for overlaps, noun in (evaluation.held_out, "label"), (evaluation.guided, "guide"):
        if overlaps:
            (before, after), worst = mean_dice(overlaps), min(overlaps, key=lambda o: o.after.dice)
            text = f"Dice of {count_with_noun(len(overlaps), noun)}: mean {after:.3f}, "
            text += f"lowest {worst.after.dice:.3f} ({worst.name})."
            yield text + ("" if before is None else f" Before: mean {before:.3f}.")
    if evaluation.backward:
        distances = evaluation.consistency.distances
        mean, largest = (
            length(evaluation, x, "fixed") for x in (distances.mean, distances.largest)
        )
        yield f"Inverse consistency: mean {mean}, largest {largest}."
    jacobian = evaluation.jacobian
    text = f"Its Jacobian is {jacobian.span}."
    yield text if jacobian.folded_fraction else f"The warp does not fold. {text}"


def _misses_moving_image(evaluation: Evaluation) -> bool:
    if evaluation.fixed is None or "moving" not in evaluation.images:
        return False
    grid = evaluation.images["moving"].grid
    return not inside(
        in_grid_dimension(evaluation.transform(evaluation.samples()), grid), grid
    ).any()


def _did_harm(evaluation: Evaluation) -> bool:
    if (errors := evaluation.landmarks) and errors.before:
        return errors.after.mean > _WORSE * errors.before.mean + 1e-6 * evaluation.unit()[1]
    if evaluation.overlaps:
        before, after = mean_dice(evaluation.overlaps)
        return before is not None and after < before - _LESS_OVERLAP
    return False
