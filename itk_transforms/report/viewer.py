"""The slices on the page. Each layer of each slice is defined once, and the panels refer to it.

The script only changes what they refer to, so without it the page still shows its first slices.
"""

import json
from collections.abc import Iterable, Iterator, Sequence

from itk_transforms.images.colours import UNCERTAINTY
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.units import length
from itk_transforms.report import marks, paint
from itk_transforms.report.layers import VOLUME_CHANGE, Layers
from itk_transforms.report.markup import Content, Html, section, tag
from itk_transforms.report.planes import Stack

_MODES = {
    "colour": "Colour overlay",
    "squares": "Checkerboard",
    "first": "Fixed",
    "second": "Moving",
}
_SQUARES = 8  # Of the checkerboard, across.
_LETTERS = 27, 46  # Across a volume's panel, and across a picture's.
_CHANNELS = {  # What becomes of grey: SVG's colour matrices.
    "magenta": "1 0 0 0 0  0 0 0 0 0  1 0 0 0 0  0 0 0 1 0",
    "green": "0 0 0 0 0  1 0 0 0 0  0 0 0 0 0  0 0 0 1 0",
}


def viewer(evaluation: Evaluation, layers: Layers) -> Html:
    """A row of four panels for each direction."""
    filters = [
        tag("filter", tag("feColorMatrix", values=v), id=name, color_interpolation_filters="sRGB")
        for name, v in _CHANNELS.items()
    ]
    definitions = [list(_definitions(evaluation, layers, n)) for n in range(len(layers.stacks))]
    modes = [
        tag("label", tag("input", type="radio", name="mode", id=m, checked=None if n else ""), text)
        for n, (m, text) in enumerate(_MODES.items())
    ]
    remark = ""
    if layers.stacks[0].count > 1:
        remark = "drag a slider to step through the slices, or click a row of a table"
    return section(
        "Alignment",
        remark,
        tag("svg.definitions", tag("defs", filters, definitions)),
        [_row(evaluation, layers, number) for number in range(len(layers.stacks))],
        controls=tag("span", modes),
    )


def _definitions(evaluation: Evaluation, layers: Layers, number: int) -> Iterator[Html]:
    stack, clicks = layers.stacks[number], list(marks.clicks(evaluation, layers.stacks[number]))
    drawn: dict[str, Sequence[Content]] = {
        **layers.elements[number],
        "marks": _by_slice(stack, [*marks.points(evaluation, stack), *clicks]),
        "regions": _by_slice(stack, marks.regions(evaluation, stack)),
    }
    for name, elements in drawn.items():
        for at, element in enumerate(elements):
            yield tag("g", element, id=f"{name}-{number}-{at}")
    yield tag("g", [element for _, element in clicks] * (stack.count > 1), id=f"clicks-{number}")
    side = max(stack.size) / _SQUARES
    squares = "".join(
        f"M{x * side:.1f} {y * side:.1f}h{side:.1f}v{side:.1f}h{-side:.1f}z"
        for x in range(_SQUARES)
        for y in range(1 - x % 2, _SQUARES, 2)
    )
    yield tag("clipPath", tag("path", d=squares), id=f"squares-{number}")


def _by_slice(stack: Stack, found: Iterable[marks.Mark]) -> list[list[Html]]:
    slices: list[list[Html]] = [[] for _ in range(stack.count)]
    for at, element in found:
        slices[at].append(element)
    return slices


def _row(evaluation: Evaluation, layers: Layers, number: int) -> Html:
    stack = layers.stacks[number]
    at, (width, height) = int(stack.locate(layers.centre[None])[1][0]), stack.size

    def use(name: str, style: str = "", **more: object) -> Html:
        return tag(f"use.{style}", href=f"#{name}-{number}-{at}", **more)

    def overlay(name: str) -> list[Html]:
        inks = ("green", "magenta") if layers.bright else ("magenta", "green")
        return [
            use("fixed", "colour", filter=f"url(#{inks[0]})"),
            use(name, "colour.added", filter=f"url(#{inks[1]})"),
            use("fixed", "squares.first"),
            use(name, "squares", clip_path=f"url(#squares-{number})"),
            use(name, "second"),
        ]

    has_before = "before" in layers.elements[number]
    faint = tag("use", href=f"#clicks-{number}", opacity=0.45)
    contents: list[Content] = [
        [overlay("before") if has_before else use("fixed"), _compass(stack)],
        [overlay("after"), use("regions")],
        [
            tag("rect", width=width, height=height),
            use("after", opacity=0.6),
            use("jacobian"),
            use("grid"),
        ],
        [use("fixed"), use("doubt"), faint, use("marks")],
    ]
    em, panels = round(width / _LETTERS[stack.count == 1], 2), []
    captions = _captions(evaluation, layers, has_before)
    for (title, key), content in zip(captions, contents, strict=True):
        label, box = f"{title} {stack.name}", f"0 0 {width} {height}"
        picture = tag("svg.slice", content, viewBox=box, role="img", aria_label=label)
        caption = [title, tag("small", key)] if number == 0 else None
        panels.append(tag("figure", tag("figcaption", caption), picture))
    grid = tag("div.panels" + ".flat" * (stack.count == 1), panels)
    return tag("div.stack", grid, _slider(evaluation, stack, at), style=f"--letter: {em}px")


def _slider(evaluation: Evaluation, stack: Stack, at: int) -> Html | None:
    if stack.count == 1:
        return None
    unit, scale = evaluation.unit("fixed")
    places = [f"{x / scale:z.4g} {unit}" for x in stack.positions()]
    slider = tag(
        "input", type="range", max=stack.count - 1, value=at, data_places=json.dumps(places)
    )
    return tag("label.slider", tag("b", stack.name), slider, tag("output", places[at]))


def _compass(stack: Stack) -> list[Html]:
    places = ("4%", "50%"), ("96%", "50%"), ("50%", "5%")
    return [tag("text.end", end, x=x, y=y) for end, (x, y) in zip(stack.ends, places, strict=False)]


def _captions(
    evaluation: Evaluation, layers: Layers, has_before: bool
) -> list[tuple[str, Content]]:
    def key(other: str) -> list[Html]:
        return [
            tag("span.colour", tag("b.magenta", "fixed"), " and ", tag("b.green", other)),
            tag("span.squares", f"squares of fixed and {other}"),
            tag("span.first", "fixed"),
            tag("span.second", other),
        ]

    def scale(low: str, ramp: paint.Ramp, high: str) -> Content:
        return [low, " ", tag("span.ramp", style=paint.css(ramp)), " ", high]

    mapping, (low, high) = evaluation.mapping, layers.limits
    symbols = ["+ landmark"] * bool(evaluation.landmarks)
    doubt = "Disagreement", scale("alike", UNCERTAINTY, "unrelated")
    if mapping:
        doubt = "Uncertainty", scale(length(evaluation, low), UNCERTAINTY, length(evaluation, high))
        symbols += ["○ pair", "✕ rejected"] * (not mapping.automatic.all())
        symbols += ["· match"] * bool(mapping.automatic.any())
        symbols += ["★ suggested"] * (evaluation.suggestion is not None)
    after: list[Content] = [key("warped"), ": edges should meet"]
    if evaluation.disagreement and evaluation.disagreement.regions:
        after += [tag("br"), "rings: where they look out of line"]
    before = [key("moving"), ", shifted into view" * layers.shifted]
    change = scale("half", VOLUME_CHANGE, "twice the usual size")
    return [
        ("Before", before) if has_before else ("Section", "as it was given"),
        ("After", after),
        ("Deformation", ["a square grid on the moving image, warped", tag("br"), change]),
        (doubt[0], [doubt[1], tag("br"), "\u2002".join(symbols)]),
    ]
