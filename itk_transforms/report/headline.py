"""The top of the report: the verdict, the main numbers and the findings."""

from collections.abc import Iterator, Sequence

import numpy as np

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.summary import advice, cautions, mean_dice, problems, stated
from itk_transforms.images.evaluation.units import length
from itk_transforms.points.corrections import corrections
from itk_transforms.points.pairs import SIDES
from itk_transforms.points.summary import accuracy, summarise
from itk_transforms.report.links import Links
from itk_transforms.report.markup import Content, Html, tag
from itk_transforms.surfaces.gaps import Gaps
from itk_transforms.wording import count_with_noun, format_number

_MOST_LINES = 12  # So many findings of one kind are listed. The table of the pairs has them all.


def headline(
    evaluation: Evaluation, notes: Sequence[str], links: Links, gaps: Gaps | None = None
) -> Content:
    """`gaps` are those between two surfaces, if the registration is not of images."""
    serious, lines = problems(evaluation), [*notes, *cautions(evaluation)]
    if mapping := evaluation.mapping:
        findings = summarise(mapping, *evaluation.unit())
        for kind in "corrected", "rejected", "contradicted", "swapped", "note":
            lines += [stated(mapping, each) for each in findings if each.kind == kind][:_MOST_LINES]
    items = [
        tag("li", links.sentence(line)) for line in dict.fromkeys([*lines, *advice(evaluation)])
    ]
    tiles = _tiles(evaluation, "" if serious else "good", gaps)
    return [
        _verdict(evaluation, [links.sentence(line) for line in serious], bool(lines), gaps),
        tag("div.tiles", tiles),
        tag("section", tag("ul", items)) if items else None,
    ]


def _verdict(
    evaluation: Evaluation, serious: list[Content], has_notes: bool, gaps: Gaps | None
) -> Html:
    """The heading. It is green only for a fit that its own pairs bear out.

    Any other result is left to the reader's judgement, since no one tolerance suits all uses.
    """
    mapping = evaluation.mapping
    if serious:
        return tag("h1.bad", "Check this before you use the result:", [[" ", s] for s in serious])
    if not mapping or evaluation.landmarks or evaluation.overlaps:
        return tag("h1", "Registration check: judge it by the numbers and the pictures")
    if mapping.automatic.all() and gaps:
        return tag("h1", "Registered from the surfaces alone: look at the pictures")
    if mapping.automatic.all():
        return tag("h1", "Registered from the images alone: look through the slices")
    if count := int((~mapping.inliers & ~mapping.automatic).sum()):
        verbs = "pairs look wrong and were" if count > 1 else "pair looks wrong and was"
        return tag("h1.check", f"Registered; {count} {verbs} left out")
    if (clicks := corrections(mapping)) and all(click.met for click in clicks):
        met = "the click was" if len(clicks) == 1 else f"all {len(clicks)} clicks were"
        look = "at the pictures" if gaps else "through the slices"
        return tag("h1", f"Corrected, and {met} met: look {look}")
    if has_notes or not accuracy(mapping):
        return tag("h1.check", "Registered, with something to check")
    return tag("h1.good", "Registered: no pair was rejected, and the warp does not fold")


def _tiles(evaluation: Evaluation, good: str, gaps: Gaps | None) -> Iterator[Html]:
    """The main numbers. `good` is the style of a favourable one, or "" after a problem."""
    mapping, jacobian = evaluation.mapping, evaluation.jacobian
    yield _accuracy(evaluation)
    if gaps:
        shares = " and ".join(f"{gaps.met(side).mean():.0%} of the {side}" for side in SIDES)
        remark = f"mean, where they meet: {shares} surface"
        yield _tile("Surface distance", length(evaluation, gaps.mean), remark)
    if clicks := corrections(mapping) if mapping else []:
        met, moved = sum(click.met for click in clicks), max(click.moved for click in clicks)
        remark = "its place moved by" if len(clicks) == 1 else "their places moved by up to"
        remark += f" {length(evaluation, moved)}"
        style = good if met == len(clicks) else "check"
        yield _tile("Clicks met", f"{met} of {len(clicks)}", remark, style)
    if evaluation.held_out:
        before, after = mean_dice(evaluation.held_out)
        earlier = "" if before is None else f"; {before:.3f} before"
        yield _tile("Overlap", f"{after:.3f}", f"mean Dice{earlier}")
    if evaluation.guided:
        after = mean_dice(evaluation.guided)[1]
        yield _tile("Guides met", f"{after:.3f}", "mean Dice; it measures no accuracy")
    if mapping:
        own = ~mapping.automatic
        # The matches of two surfaces are only a sample, so their number means nothing.
        matches = 0 if gaps else int((mapping.inliers & mapping.automatic).sum())
        if own.sum() > len(clicks):
            rejected = int((own & ~mapping.inliers).sum())
            remark = f"{rejected or 'none'} rejected"
            if matches:
                remark += f"; {matches} more found in the images"
            count = f"{own.sum() - rejected} of {own.sum()}"
            yield _tile("Pairs used", count, remark, "check" if rejected or not good else good)
        elif matches:
            remark = "found in the images" if own.any() else "found in the images, with no clicks"
            yield _tile("Matches", str(matches), remark)
    if fraction := jacobian.folded_fraction:
        remark = "of the image; red on the deformed grid"
        yield _tile("Folding", f"{format_number(100 * fraction)}%", remark, "bad")
    else:
        yield _tile("Folding", "none", f"the Jacobian is {jacobian.span}", good)
    if evaluation.backward:
        mean = length(evaluation, evaluation.consistency.distances.mean, "fixed")
        yield _tile("Inverse consistency", mean, "mean distance, there and back")
    if evaluation.uncertainties is not None:
        typical = length(evaluation, float(np.median(evaluation.uncertainties)))
        if gaps:
            where = "on the fixed surface"
        elif evaluation.anatomy is None:
            where = "around the landmarks"
        else:
            where = "in the anatomy"
        yield _tile("Uncertainty", typical, f"median 95% radius {where}")


def _accuracy(evaluation: Evaluation) -> Html:
    """Matches share their errors, so their leave-one-out distance is never quoted."""
    mapping = evaluation.mapping
    if errors := evaluation.landmarks:
        worst = length(evaluation, errors.after.largest)
        remark = f"mean at {count_with_noun(len(errors.pairs), 'landmark')}; worst {worst}"
        if errors.before:
            remark += f"; {length(evaluation, errors.before.mean)} before"
        if errors.fitted:
            remark += f"; too low, as {errors.fitted} were fitted"
        mean = length(evaluation, errors.after.mean)
        return _tile("Accuracy", mean, remark, "check" if errors.fitted else "")
    if mapping and (found := accuracy(mapping)):
        remark = f"mean leave-one-out distance; worst {length(evaluation, found.largest)}"
        return _tile("Accuracy", length(evaluation, found.mean), remark)
    if mapping and not mapping.automatic.all() and not corrections(mapping):
        return _tile("Accuracy", "unknown", "too few pairs to leave one out", "check")
    return _tile("Accuracy", "not measured", "that takes independent landmarks", "check")


def _tile(name: str, value: str, remark: str, style: str = "") -> Html:
    return tag("div.tile", name, tag(f"b.{style}", value), tag("small", remark))
