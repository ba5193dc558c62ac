"""The viewer's panels and controls, which the files in script/ bring to life."""

from collections.abc import Iterator

import numpy as np

from itk_transforms.report.markup import Content, Html, section, tag
from itk_transforms.report.planes import views
from itk_transforms.report.viewer_data import Registration, ViewerData
from itk_transforms.report.volume import Volume

_MODES = {"colour": "Colour overlay", "squares": "Checkerboard", "fade": "Fade"}
_HELP = (
    "Click a panel to move the crosshair, and drag to pan. The wheel then zooms a picture, or "
    "steps through the slices of a volume; with Ctrl it always zooms. Shift and a drag set the "
    "window and level. On the keyboard, the arrows move the crosshair (ten voxels with Shift), "
    "Page Up and Page Down change the slice, + and - zoom, 0 shows the whole image, and Enter "
    "places a point of a pair."
)


def viewer(viewer_data: ViewerData) -> Html:
    """The two images side by side, and four more panels if there is a transform."""
    shown = viewer_data.registration
    panels = [_image_panel(side, volume) for side, volume in viewer_data.volumes.items()]
    if shown:
        panels += _comparing_panels(shown)
    stepping = _button("previous", "Previous"), " ", _button("next", "Next place")
    status = tag("p", "Loading the images.", id="status", role="status", tabindex=-1)
    style = f"--aspect: {_aspect(viewer_data.volumes['fixed']):.3f}"
    notes = [_shrinking_note(side, volume) for side, volume in viewer_data.volumes.items()]
    live = [
        tag("div.toolbar", list(_controls(viewer_data))),
        tag("div.statusbar", tag("span", stepping, id="stepping", hidden=""), status),
        tag("div.three" if shown else "div", panels, id="screens", style=style, aria_busy="true"),
        tag("p.help", tag("small", _HELP, notes)),
    ]
    without = tag("noscript", "Let this page's script run to look through the images and to click.")
    parts = tag("div.live", live), without, _stills(shown) if shown else None
    return tag("div", section("Alignment" if shown else "The two images", "", parts), id="viewer")


def _aspect(volume: Volume) -> float:
    """The panels' width over their height: near the image's own, or square if it can be turned."""
    first, *others = views(volume.grid)
    width, height = (volume.grid.spacing * volume.grid.size)[[first.right[0], first.down[0]]]
    return 1.0 if others else float(np.clip(width / height, 3 / 4, 3 / 2))


def _shrinking_note(side: str, volume: Volume) -> str | None:
    if volume.shrunk == 1:
        return None
    mean = f"each voxel here is the mean of {volume.shrunk}"
    return f" The {side} image is too large for a page: {mean}."


def _controls(viewer_data: ViewerData) -> Iterator[Html]:
    directions = max((views(volume.grid) for volume in viewer_data.volumes.values()), key=len)
    if len(directions) > 1:
        yield _choice("view", {view.name: view.name for view in directions})
    if viewer_data.registration:
        fade = tag("input", type="range", id="fade", value=50, aria_label="From fixed to moving")
        yield _choice("mode", _MODES, fade)
    marks = tag("label", tag("input", type="checkbox", id="marks", checked=""), "Marks")
    yield tag("span", marks, tag("label", tag("input", type="checkbox", id="large"), "Large"))
    yield tag(
        "span",
        _button("zoom-out", "\N{MINUS SIGN}", aria_label="Zoom out"),
        _button("zoom-in", "+", aria_label="Zoom in"),
        _button("whole", "Whole image"),
    )
    onwards = tag("a", "Save and apply them", href="#fix", id="onwards", hidden="")
    yield tag("span", _button("adding", "Add pairs", aria_pressed="false"), onwards)


def _choice(name: str, texts: dict[str, str], *more: Content) -> Html:
    """A group of radio buttons, of which the first is checked."""
    options = []
    for number, (value, text) in enumerate(texts.items()):
        checked = "" if number == 0 else None
        radio = tag("input", type="radio", name=name, value=value, checked=checked)
        options.append(tag("label", radio, text))
    return tag("span", options, more, role="radiogroup", aria_label=name)


def _button(name: str, text: str, **attributes: object) -> Html:
    return tag("button", text, id=name, **attributes)


def _panel(name: str, title: str, legend: Content, *controls: Content) -> Html:
    canvas = tag("canvas", id=name, tabindex=0, role="application", aria_label=title)
    return tag(
        "figure", tag("figcaption", title, tag("small", legend)), canvas, tag("div.under", controls)
    )


def _image_panel(side: str, volume: Volume) -> Html:
    def slider(name: str) -> Html:
        label = f"{name.capitalize()} of the {side} image"
        return tag(
            "div.slider",
            tag("span", name.capitalize()),
            tag("input", type="range", name=name, data_side=side, aria_label=label),
            tag("input", type="number", name=name, data_side=side, aria_label=label),
        )

    names = ["slice", "level", "window"] if len(views(volume.grid)) > 1 else ["level", "window"]
    return _panel(
        side,
        side.capitalize(),
        tag("output", id=f"{side}-place", aria_live="off"),
        map(slider, names),
    )


def _comparing_panels(shown: Registration) -> Iterator[Html]:
    found, mapping = shown.evaluation, shown.evaluation.mapping
    after: list[Content] = [_key("warped"), ": edges should meet"]
    if found.disagreement and found.disagreement.regions:
        after += ["; rings: out of line"]
    if found.landmarks:
        after += ["; + landmark, with an arrow to where its partner landed"]
    if found.overlaps:
        outlines = tag("b.yellow", "fixed"), " and ", tag("b.cyan", "warped")
        after += ["; outlines of the ", outlines, " labels"]
    yield _panel("after", "After", after)
    if shown.shift is not None:
        shifted = ", shifted into view" if np.any(shown.shift) else None
        yield _panel("before", "Before", [_key("moving"), shifted])
    cells, doubt = shown.maps["cells"], shown.maps["doubt"]
    yield _panel(
        "cells", cells.title, ["a square grid on the moving image, warped: ", cells.legend]
    )
    symbols = []
    if mapping and not mapping.automatic.all():
        symbols += ["○ pair", "✕ rejected"]
    if mapping and mapping.automatic.any():
        symbols += ["· match"]
    if found.suggestion is not None:
        symbols += ["★ suggested"]
    yield _panel("doubt", doubt.title, [doubt.legend, tag("br"), "\N{EN SPACE}".join(symbols)])


def _key(other: str) -> Content:
    return [
        tag("span.if-colour", _colours(other)),
        tag("span.if-squares", f"squares of fixed and {other}"),
        tag("span.if-fade", f"a fade from fixed to {other}"),
    ]


def _colours(other: str) -> Content:
    return tag("b.magenta", "fixed"), " and ", tag("b.green", other)


def _stills(shown: Registration) -> Html:
    """For paper, which would show only one direction, and for a reader without scripts."""
    figures = [
        tag(
            "figure",
            tag("figcaption", f"After {view.name.lower()}", tag("small", _colours("warped"))),
            tag("img", src=shown.overlay.still(view, shown.centre), alt=f"{view.name} overlay"),
        )
        for view in views(shown.overlay.fixed.grid)
    ]
    return tag("div.stills" + (".several" if len(figures) > 1 else ""), figures)
