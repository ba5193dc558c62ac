"""A plot of numbers against the images' order, as SVG."""

from collections.abc import Mapping

import numpy as np

from itk_transforms.points.arrays import Floats
from itk_transforms.report.markup import Html, tag
from itk_transforms.wording import format_number

_WIDTH, _HEIGHT = 1000, 150
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 985, 24, 128
_COLOURS = "#1f5fbf", "#d9730d", "#17794a"


def plot(curves: Mapping[str, Floats], title: str = "") -> Html:
    """Up to three curves, each with its name. They are broken where they are NaN."""
    every = np.array([*curves.values()])
    low, high = np.nanmin(np.append(every, 0)), np.nanmax(np.append(every, 0))
    last = every.shape[1] - 1
    xs = np.linspace(_LEFT, _RIGHT, last + 1)
    parts = [tag("path", d=f"M{_LEFT} {_TOP}V{_BOTTOM}H{_RIGHT}", stroke="#dde2e9")]
    for value, y in (low, _BOTTOM), (high, _TOP + 4):
        parts.append(tag("text", format_number(value), x=_LEFT - 6, y=y, text_anchor="end"))
    for row in np.unique(np.linspace(0, last, 9).round().astype(int)):
        parts.append(tag("text", str(row), x=f"{xs[row]:.0f}", y=_HEIGHT - 5, text_anchor="middle"))
    names = [title]
    for (name, values), colour in zip(curves.items(), _COLOURS, strict=False):
        ys = _BOTTOM + (_TOP - _BOTTOM) * (values - low) / (high - low or 1)
        known = np.isfinite(ys)
        # A value after a gap starts a new line, and "h0" draws a lone value as a dot.
        moves = np.where(np.r_[False, known[:-1]], "L", "M")
        path = "".join(
            f"{m}{x:.1f} {y:.1f}h0"
            for m, x, y in zip(moves[known], xs[known], ys[known], strict=True)
        )
        parts.append(tag("path", d=path, stroke=colour, stroke_linecap="round"))
        if len(curves) > 1:
            names.append(tag("tspan", name, dx=12, fill=colour))
    parts.append(tag("text", names, x=_LEFT, y=14))
    return tag(
        "svg.plot",
        parts,
        viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
        role="img",
        aria_label=title or next(iter(curves)),
    )
