"""The report's pictures of two surfaces: posed, warped, and their distance and uncertainty."""

from collections.abc import Iterator

import numpy as np

from itk_transforms.images.colours import UNCERTAINTY, uncertainty_range
from itk_transforms.points.arrays import Floats
from itk_transforms.points.linear import least_squares
from itk_transforms.points.mapping import Mapping
from itk_transforms.report import paint
from itk_transforms.report.markup import Content, Html, section, tag
from itk_transforms.report.splats import Projection
from itk_transforms.surfaces.surface import Samples, Surface
from itk_transforms.wording import format_number

_SAMPLES = 60_000  # Of each surface: about one for every pixel that it covers.
_MAGENTA, _GREEN, _GREY = (0.85, 0.4, 0.85), (0.4, 0.8, 0.4), (0.75, 0.75, 0.75)
_USED, _REJECTED = "#fff", "#c62231"


def surface_views(mapping: Mapping, surfaces: dict[str, Surface], tolerance: float) -> Html:
    """The section with the pictures, along each principal axis and in the moving space.

    A point that is farther than `tolerance` from the other surface has no partner.
    """
    fixed, moving = surfaces["fixed"].sampled(_SAMPLES), surfaces["moving"].sampled(_SAMPLES)
    warped = fixed.warped(mapping)
    posed = fixed.moved(least_squares(fixed.points, warped.points, "similarity"))
    distances, radii = moving.distances(warped.points), mapping.uncertainty(fixed.points)
    met = distances <= tolerance
    farthest = float(np.percentile(distances[met], 99)) if met.any() else tolerance
    farthest, (low, high) = max(farthest, tolerance / 10), uncertainty_range(radii)
    by_distance = np.where(met[:, None], _coloured(distances / farthest), _GREY)
    both = [tag("span.magenta", "fixed"), " and ", tag("span.green", "moving")]
    panels: list[tuple[str, Content, list[tuple[Samples, Floats]]]] = [
        ("Posed", both, [(posed, np.array(_MAGENTA)), (moving, np.array(_GREEN))]),
        ("Warped", both, [(warped, np.array(_MAGENTA)), (moving, np.array(_GREEN))]),
        ("Distance", [_legend(0, farthest), "; grey has no partner"], [(warped, by_distance)]),
        ("Uncertainty", _legend(low, high), [(warped, _coloured((radii - low) / (high - low)))]),
    ]
    figures = []
    for number, projection in enumerate(Projection.around(np.r_[warped.points, moving.points])):
        for name, legend, layers in panels:
            caption = tag("figcaption", name, tag("small", legend)) if number == 2 else None
            image = tag("image", href=paint.data_url(projection.drawn(layers), quality=None))
            marks = _clicks(mapping, projection) if name == "Warped" else None
            box = "0 0 {} {}".format(*projection.size)
            figures.append(tag("figure", tag("svg.slice", image, marks, viewBox=box), caption))
    remark = "from three sides; where the two colours are finely mixed, the surfaces coincide"
    return section("Surfaces", remark, tag("div.panels", figures))


def _coloured(levels: Floats) -> Floats:
    return np.asarray(paint.coloured(levels, UNCERTAINTY, np.ones(len(levels)))[:, :3] / 255)


def _legend(low: float, high: float) -> Content:
    return (
        f"{format_number(low)} ",
        tag("span.ramp", style=paint.css(UNCERTAINTY)),
        f" {format_number(high)} mm",
    )


def _clicks(mapping: Mapping, projection: Projection) -> Iterator[Html]:
    """The user's moving points, hidden ones too. A rejected one is red."""
    rows = np.flatnonzero(~mapping.automatic)
    for row, (x, y, _) in zip(rows, projection.pixels(mapping.moving[rows]).round(1), strict=True):
        style = f"fill: {_USED if mapping.inliers[row] else _REJECTED}"
        yield tag("circle", tag("title", mapping.labels[row]), cx=x, cy=y, r=3, style=style)
