"""The report's parts, put into one file."""

import base64
import datetime
import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files

from itk_transforms import __version__
from itk_transforms.atomic import atomic
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.scale import at_one_scale, in_one_dimension
from itk_transforms.report.correcting import Command, correcting
from itk_transforms.report.headline import headline
from itk_transforms.report.links import Links
from itk_transforms.report.markup import Content, Html, tag
from itk_transforms.report.surfaces import surface_views
from itk_transforms.report.tables import Tables
from itk_transforms.report.viewer import viewer
from itk_transforms.report.viewer_data import ViewerData
from itk_transforms.report.volume import Volume
from itk_transforms.surfaces.gaps import Gaps
from itk_transforms.surfaces.surface import Surface
from itk_transforms.voxels.padding import without_padding

_UNCERTAINTY = (
    " The uncertainty is the radius expected to hold the matching point 95% of the time; it is not"
    " a measured error."
)
_IMPORT = re.compile(r'^import [^;]* from "\./(\w+\.js)";\n', re.MULTILINE)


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
    write_image_report(evaluation, path, title, notes, Command())


def write_image_report(
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    title: str,
    notes: Sequence[str],
    command: Command,
    sections: Content = None,
) -> None:
    """The same, with what is known of the command that would correct it.

    Further `sections` go between the viewer and the tables.
    """
    viewer_data = ViewerData.of(evaluation)
    links = viewer_data.links if viewer_data else Links({})
    parts = [
        headline(evaluation, notes, links),
        [viewer(viewer_data), correcting(command, has_transform=True)] if viewer_data else None,
        sections,
        Tables(evaluation, links),
    ]
    write_page(parts, path, title, _UNCERTAINTY if evaluation.mapping else "", viewer_data)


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
    views, links = surface_views(evaluation.mapping, surfaces, gaps.tolerance), Links({})
    parts = [headline(evaluation, notes, links, gaps), views, Tables(evaluation, links)]
    write_page(parts, path, title, _UNCERTAINTY)


def write_starting_page(
    images: Mapping[str, Image], path: str | os.PathLike[str], title: str, command: Command
) -> None:
    """Write a page on which to click pairs in two images, by side, that have no transform yet."""
    images = at_one_scale(in_one_dimension(images))
    viewer_data = ViewerData(
        {side: Volume.of(without_padding(image.compared())) for side, image in images.items()},
        {side: replace(image.canvas, grid=image.grid) for side, image in images.items()},
        {side: image.canvas for side, image in images.items()},
    )
    verdict = tag("h1.check", "Not registered: click a few pairs to start from")
    write_page(
        [verdict, viewer(viewer_data), correcting(command, has_transform=False)],
        path,
        title,
        viewer_data=viewer_data,
    )


def write_page(
    parts: Content,
    path: str | os.PathLike[str],
    title: str,
    footnote: str = "",
    viewer_data: ViewerData | None = None,
) -> None:
    """One file that loads nothing. Only a page with `viewer_data` has a script."""
    script = Html(_bundled("main.js", set()))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # The Content Security Policy lets the page load nothing, and run only this script.
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; "
    policy += f"script-src 'sha256-{digest}'"
    head = [
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("title", title or "gpwarp report"),
        tag("style", _shipped("page.css")),
        tag("noscript", tag("style", ".live { display: none; } div.stills { display: flex; }")),
    ]
    body = [
        tag("p.title", tag("span", title), tag("time", datetime.date.today().isoformat())),
        parts,
        tag("footer", f"gpwarp {__version__}.", footnote),
        [viewer_data.element(), tag("script", script, type="module")] if viewer_data else None,
    ]
    text = "<!doctype html>\n" + tag("html", tag("head", head), tag("body", body), lang="en")
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def _bundled(name: str, done: set[str]) -> str:
    """A module of the script, after those that it imports, since a lone page can import nothing."""
    if name in done:
        return ""
    done.add(name)
    source = _shipped(f"script/{name}")
    imported = "".join(_bundled(other, done) for other in _IMPORT.findall(source))
    return imported + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)


def _shipped(name: str) -> Html:
    return Html(files(__package__).joinpath(name).read_text(encoding="utf-8"))
