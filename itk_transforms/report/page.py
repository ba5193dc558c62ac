"""The report's parts, put into one file."""

import base64
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.report.headline import headline
from itk_transforms.report.layers import Layers
from itk_transforms.report.markup import Content, Html, tag
from itk_transforms.report.surfaces import surface_views
from itk_transforms.report.tables import Tables
from itk_transforms.report.viewer import viewer
from itk_transforms.surfaces.gaps import Gaps
from itk_transforms.surfaces.surface import Surface

_UNCERTAINTY = (
    " The uncertainty is the radius expected to hold the matching point 95% of the time; it is not"
    " a measured error."
)


def write_report(
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    *,
    title: str = "",
    notes: Sequence[str] = (),
) -> None:
    """Write what `evaluate` found as one HTML page. Given both images, it shows their slices.

    Args:
        title: A line above the verdict, such as the case and the date.
        notes: Further sentences for the list of findings.

    >>> import SimpleITK as sitk
    >>> from itk_transforms import evaluate, fit
    >>> image, mapping = sitk.Image(40, 40, sitk.sitkUInt8), fit([[9, 9]], [[10, 9]])
    >>> write_report(evaluate(mapping, fixed=image, moving=image), "report.html")
    """
    if not isinstance(evaluation, Evaluation):
        raise ValueError(f"expected the result of evaluate, not a {type(evaluation).__name__}")
    layers = None
    if evaluation.fixed is not None and evaluation.moving is not None:
        layers = Layers.of(evaluation, evaluation.fixed)
    parts = [
        headline(evaluation, notes),
        viewer(evaluation, layers) if layers else None,
        Tables(evaluation, layers.stacks if layers else []),
    ]
    _write(evaluation, parts, path, title)


def write_surface_report(
    evaluation: Evaluation,
    surfaces: dict[str, Surface],
    gaps: Gaps,
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
) -> None:
    """The same for a mapping between these two surfaces, which it shows."""
    assert evaluation.mapping
    views = surface_views(evaluation.mapping, surfaces, gaps.tolerance)
    parts = [headline(evaluation, notes, gaps), views, Tables(evaluation, [])]
    _write(evaluation, parts, path, title)


def _write(
    evaluation: Evaluation, parts: Content, path: str | os.PathLike[str], title: str
) -> None:
    write_page(parts, path, title, _UNCERTAINTY if evaluation.mapping else "")


def write_page(parts: Content, path: str | os.PathLike[str], title: str, remark: str = "") -> None:
    """One file that loads nothing. The `remark` is for its footer."""
    script = _shipped("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", title or "gpwarp report"),
        tag("style", _shipped("page.css")),
    ]
    body = [
        tag("p.title", title) if title else None,
        parts,
        tag("footer", f"gpwarp {__version__}.", remark),
        tag("script", script),
    ]
    text = "<!doctype html>\n" + tag("html", tag("head", head), tag("body", body), lang="en")
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def _shipped(name: str) -> Html:
    return Html(files(__package__).joinpath(name).read_text(encoding="utf-8"))
