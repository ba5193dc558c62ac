"""The report's tables. A row that has a place begins with a link to it."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

import numpy as np

from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.deformation import range_text
from itk_transforms.images.evaluation.disagreement import Region
from itk_transforms.images.evaluation.landmarks import LandmarkErrors
from itk_transforms.images.evaluation.overlap import Agreement, Overlap
from itk_transforms.images.evaluation.spread import Spread
from itk_transforms.images.evaluation.units import coordinate_unit, coordinates, folded_size
from itk_transforms.points.arrays import Floats
from itk_transforms.points.corrections import Correction, corrections, stands_alone
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import Pairs
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.report.links import Links
from itk_transforms.report.markup import Content, Html, numbers, section, table, tag
from itk_transforms.wording import format_number

_MOST_ROWS = 2000
_SPREAD = "Mean", "SD", "Median", "95%", "Largest"
_NONE = "\N{EN DASH}"


@dataclass(frozen=True)
class Tables:
    evaluation: Evaluation
    links: Links

    def __iter__(self) -> Iterator[Html]:
        found = self.evaluation
        if found.disagreement and found.disagreement.regions:
            yield self._regions()
        yield self._deformation()
        if found.overlaps:
            yield self._overlaps()
        if found.landmarks:
            yield self._errors(found.landmarks)
        if mapping := found.mapping:
            if clicks := corrections(mapping):
                yield self._corrections(mapping, clicks)
            if (~mapping.automatic & ~stands_alone(mapping)).any():
                yield self._verdicts(mapping)

    def _regions(self) -> Html:
        found = self.evaluation.disagreement
        assert found
        names = [tag("th", "Ring"), tag("th", "Gain in squared correlation", colspan=2)]
        names += [tag("th.number", f"Shift, {self.evaluation.unit('fixed')[0]}")]
        rows = [
            tag(
                "tr",
                tag("td", self._ring(number, region)),
                _bar(f"{region.gain:.2f}", region.gain),
                tag("td.number", self._length(float(np.linalg.norm(region.shift)), "fixed")),
                self._place("fixed", region.centre),
            )
            for number, region in enumerate(found.regions, 1)
        ]
        remark = "a shift would align them better here: look, and add a pair if it is so"
        head = tag("tr", names, self._side("fixed"))
        return section("Where the images still disagree", remark, table(rows, head=head))

    def _ring(self, number: int, region: Region) -> Content:
        transform = self.evaluation.transform
        partner = transform((region.centre + region.shift)[: transform.dimension])
        return self.links.to(str(number), "ring", region.centre, partner, radius=region.radius)

    def _deformation(self) -> Html:
        found = self.evaluation
        jacobian, trip, unit = found.jacobian, found.consistency, found.unit("fixed")[0]
        folded_amount, power = folded_size(found)
        size, exponent = ("volume", "³") if power == 3 else ("area", "²")
        volume = f"{format_number(folded_amount)} {unit}{exponent}"
        mean, _, _, _, largest = self._spread(trip.distances, "fixed")
        way = "the backward registration" if trip.independent else "its own inverse"
        span = jacobian.span
        if found.anatomy is not None:
            span += f"; in the anatomy {range_text(*jacobian.in_anatomy)}"
        folded = tag("tr", tag("th", "Folded"), tag("td", "nothing"))
        if fraction := jacobian.folded_fraction:
            amount = tag("td.bad", f"{volume}, {format_number(100 * fraction)}% of the image")
            folded = tag("tr", tag("th", self.links.to("Folded", "place", jacobian.worst)), amount)
        distances = f"mean {mean} {unit}, largest {largest} {unit}"
        rows = [
            tag("tr", tag("th", "Transform"), tag("td", _kind(found.transform))),
            tag("tr", tag("th.wide", "Jacobian determinant"), tag("td", span)),
            folded,
            tag("tr", tag("th", f"There and back through {way}"), tag("td", distances)),
        ]
        remark = f"the Jacobian is moving {size} per fixed {size}"
        return section("Deformation", remark, table(rows))

    def _overlaps(self) -> Html:
        def cells(agreement: Agreement | None) -> list[Html]:
            surface = agreement.surface if agreement else None
            mean, _, _, most, largest = self._spread(surface, "fixed")
            return numbers([f"{agreement.dice:.3f}" if agreement else _NONE, mean, most, largest])

        def row(number: int, overlap: Overlap) -> Html:
            name = f"{overlap.name} (guide)" if overlap.guided else overlap.name
            link = self.links.to(name, "label", overlap.after.worst[0], label=number)
            return tag("tr", tag("td", link), cells(overlap.before), cells(overlap.after))

        found = self.evaluation
        names = numbers(["Dice", "Mean", "95%", "Haus\N{SOFT HYPHEN}dorff"], "th")
        groups = [tag("th.side", when, colspan=4) for when in ("Before", "After")]
        header = tag("tr", tag("th"), groups), tag("tr", tag("th", "Label"), names, names)
        guides_last = sorted(enumerate(found.overlaps), key=lambda numbered: numbered[1].guided)
        rows = [row(number, overlap) for number, overlap in guides_last]
        remark = f"Dice, and the distance between the surfaces in {found.unit('fixed')[0]}"
        return section("Overlap", remark, table(rows, head=header))

    def _errors(self, errors: LandmarkErrors) -> Html:
        (unit, _), pairs, before = self.evaluation.unit(), errors.pairs, errors.distances_before
        totals = table(
            tag("tr", tag("td", "Before"), numbers(self._spread(errors.before))),
            tag("tr", tag("td", "After"), numbers(self._spread(errors.after))),
            head=tag("tr", tag("th", f"{len(pairs)} pairs, {unit}"), numbers(_SPREAD, "th")),
        )
        distances, order = errors.distances, np.argsort(-errors.distances, kind="stable")
        rows = [
            self._row(
                pairs,
                row,
                "landmark",
                tag("td.number", self._length(np.nan if before is None else before[row])),
                _bar(self._length(distances[row]), distances[row] / (distances[order[0]] or 1)),
            )
            for row in order[:_MOST_ROWS]
        ]
        names = [tag("th", "Label"), tag("th.number", f"Before, {unit}")]
        names += [tag("th.wide", f"After, {unit}", colspan=2)]
        listing = self._listing(names, rows, len(pairs))
        remark = "the target registration error, worst first"
        return section("Independent landmarks", remark, totals, listing)

    def _corrections(self, mapping: Mapping, clicks: list[Correction]) -> Html:
        """The clicks that are not met, and then the others in their order."""
        farthest, unit = max(click.moved for click in clicks) or 1, self.evaluation.unit()[0]
        rows = [
            self._row(
                mapping.pairs,
                click.row,
                "pair" if mapping.inliers[click.row] else "rejected",
                tag("td", "met" if click.met else tag("b.bad", "not met")),
                _bar(self._length(click.moved), click.moved / farthest),
                tag("td.number", self._length(click.left)),
            )
            for click in sorted(clicks, key=lambda click: click.met)[:_MOST_ROWS]
        ]
        names = [tag("th", "Label"), tag("th", "Status")]
        names += [tag("th.wide", f"Moved, {unit}", colspan=2), tag("th.number", f"Left, {unit}")]
        listing = self._listing(names, rows, len(clicks))
        remark = "how far each clicked place was moved, and how far it still is from the click"
        return section("Corrections", remark, listing)

    def _verdicts(self, mapping: Mapping) -> Html:
        """The user's own pairs: the rejected ones, and then the others in their order."""
        order = np.argsort(mapping.inliers, kind="stable")
        own = order[~(mapping.automatic | stands_alone(mapping))[order]]
        remarks = [["used" if used else tag("b.bad", "rejected")] for used in mapping.inliers]
        for row in np.flatnonzero(mapping.trusted).tolist():
            remarks[row].append(", trusted")
        for first, second in (*mapping.swaps, *(swap[::-1] for swap in mapping.swaps)):
            remarks[first].append(f", swapped with {mapping.labels[second]}?")
        for row in self.evaluation.folding_pairs:
            remarks[row].append(", folds the warp")
        distances = mapping.leave_one_out
        shares = np.where(np.isfinite(distances), distances, 0)
        shares = shares / (shares[own].max() or 1)
        rows = [
            self._row(
                mapping.pairs,
                row,
                "pair" if mapping.inliers[row] else "rejected",
                tag("td", remarks[row]),
                _bar(self._length(distances[row]), shares[row]),
            )
            for row in own[:_MOST_ROWS]
        ]
        names = [tag("th", "Label"), tag("th", "Status")]
        names += [tag("th.wide", f"Leave-one-out, {self.evaluation.unit()[0]}", colspan=2)]
        listing = self._listing(names, rows, len(own))
        remark = "each with its distance from where the other pairs would put it"
        return section("Landmarks of the fit", remark, listing)

    def _listing(self, names: Content, rows: list[Html], total: int) -> Content:
        more = tag("small", f"and {total - len(rows)} more") if total > len(rows) else None
        return table(rows, head=tag("tr", names, self._side("fixed"), self._side("moving"))), more

    def _row(self, pairs: Pairs, row: int, kind: str, *cells: Content) -> Html:
        fixed, moving = pairs.fixed[row], pairs.moving[row]
        name = tag("td", self.links.to(pairs.labels[row], kind, fixed, moving))
        places = self._place("fixed", fixed), self._place("moving", moving)
        return tag(f"tr.{kind}", name, cells, places)

    def _side(self, side: str) -> Html:
        frame = coordinate_unit(self.evaluation, side).replace("mm", "LPS mm")
        return tag("th.side", f"{side.capitalize()}, {frame}")

    def _place(self, side: str, point: Floats) -> Html:
        """One cell, which can wrap between the coordinates where there is little room."""
        return tag("td.side.soft", ", ".join(coordinates(self.evaluation, side, point)))

    def _length(self, distance: float, side: str = "moving") -> str:
        return (
            format_number(distance / self.evaluation.unit(side)[1])
            if np.isfinite(distance)
            else _NONE
        )

    def _spread(self, spread: Spread | None, side: str = "moving") -> list[str]:
        values = astuple(spread) if spread else [np.nan] * len(_SPREAD)
        return [self._length(x, side) for x in values]


def _kind(transform: Transform) -> Content:
    """A linear transform is given in full, so that the report alone can reproduce it."""
    if not isinstance(whole := chain(transform), Affine):
        return "deformable"
    rows = [[tag("br"), "\N{EM SPACE}".join(f"{x:z.5g}" for x in row)] for row in whole.matrix[:-1]]
    name = "linear"
    if isinstance(transform, Mapping) and not transform.initial:
        name = transform.options.model.replace("deformable", name)
    return f"{name}, with this matrix from fixed to moving physical space:", rows


def _bar(text: str, share: float) -> Content:
    bar = tag("div.bar", style=f"width: {share:.1%}")
    return tag("td.number.narrow", text), tag("td.bars", bar)
