"""The report's words and numbers, put into page.html."""

from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np
import SimpleITK as sitk

from itk_transforms import __version__
from itk_transforms.cli.findings import Findings
from itk_transforms.cli.report.paint import RAMP
from itk_transforms.cli.report.views import draw
from itk_transforms.points.arrays import Floats


@dataclass(frozen=True)
class Pair:
    label: str
    fixed: Floats  # physical
    coordinates: list[str]  # fixed and moving
    distance: float | None
    rejected: bool
    remarks: list[str]


def page(
    findings: Findings,
    cautions: list[str],
    fixed: sitk.Image,
    moving: sitk.Image,
    warped: sitk.Image,
) -> str:
    mapping, (unit, scale) = findings.mapping, findings.moving.distances
    distances = mapping.leave_one_out[mapping.inliers & ~mapping.automatic] / scale
    distances = distances[np.isfinite(distances)]
    pairs = _pairs(findings)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["figure"] = _figure
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        findings=findings,
        unit=unit,
        scale=scale,
        accuracy=(distances.mean(), distances.max()) if len(distances) else None,
        pairs=pairs,
        rejected=[pair for pair in pairs if pair.rejected],
        longest=max((pair.distance or 0 for pair in pairs), default=0) or 1,
        matches=int((mapping.automatic & mapping.inliers).sum()),
        swaps=[(mapping.labels[i], mapping.labels[j]) for i, j in mapping.swaps],
        notes=[note for note in (*cautions, *mapping.notes) if note not in findings.serious],
        views=draw(findings, fixed, moving, warped),
        ramp=RAMP,
        version=__version__,
    )


def _pairs(findings: Findings) -> list[Pair]:
    """The user's own pairs: the rejected ones, and then the others in their order."""
    mapping = findings.mapping
    distances, remarks = mapping.leave_one_out / findings.moving.distances[1], _remarks(findings)
    return [
        Pair(
            mapping.labels[row],
            mapping.fixed[row],
            findings.fixed.spelled(mapping.fixed[row])
            + findings.moving.spelled(mapping.moving[row]),
            float(distances[row]) if np.isfinite(distances[row]) else None,
            not mapping.inliers[row],
            remarks[row],
        )
        for row in np.argsort(mapping.inliers, kind="stable")
        if not mapping.automatic[row]
    ]


def _remarks(findings: Findings) -> list[list[str]]:
    mapping = findings.mapping
    remarks = [["trusted"] if trusted else [] for trusted in mapping.trusted]
    for first, second in mapping.swaps:
        remarks[first].append(f"swapped with {mapping.labels[second]}?")
        remarks[second].append(f"swapped with {mapping.labels[first]}?")
    for row in findings.folding.pairs:
        remarks[row].append("folds the warp")
    return remarks


def _figure(value: float) -> str:
    """Two significant digits, or all the whole ones."""
    if value < 1e-6:
        return "0"
    return f"{value:.{max(0, 1 - int(np.floor(np.log10(value))))}f}"
