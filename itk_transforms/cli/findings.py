"""What a person should know about a registration, for the summary and for the report."""

from dataclasses import dataclass

import SimpleITK as sitk

from itk_transforms.cli.pairs import Sides
from itk_transforms.cli.scan import Scan
from itk_transforms.images.trust import Folding, find_folding, suggest_landmarks
from itk_transforms.points.arrays import Floats
from itk_transforms.points.grid import Canvas
from itk_transforms.points.landmarks import BY_ORDER
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.summary import describe
from itk_transforms.wording import listed


@dataclass(frozen=True)
class Findings:
    mapping: Mapping
    folding: Folding
    suggestion: Floats  # Where in the fixed image the next landmark would help most.
    fixed: Canvas
    moving: Canvas
    pairing: list[str]  # How the pairs came about, where that does not go without saying.

    @property
    def serious(self) -> list[str]:
        """Why the result is not to be taken for a success."""
        return [finding.text for finding in self.mapping.findings if finding.serious]

    def summary(self) -> list[str]:
        lines = describe(self.mapping, *self.moving.distances)
        return [*lines, *self.pairing, self.folding.message, self.advice]

    @property
    def advice(self) -> str:
        place = ", ".join(self.fixed.spelled(self.suggestion))
        place = f"({place}) mm, LPS" if self.fixed.unit == "mm" else f"pixel ({place})"
        return f"Another landmark would help most in the fixed image at {place}."


def examine(
    mapping: Mapping, sides: Sides, fixed: Scan, moving: Scan, mask: sitk.Image | None
) -> Findings:
    suggestion = suggest_landmarks(mapping, fixed.image, mask, moving=moving.grid)[0]
    folding = find_folding(mapping, fixed.grid)
    pairing = [BY_ORDER] if sides.by_order else []
    if labels := [label for label, _, _ in sides.excluded.values()]:
        pairing.append(f"Left out the pairs whose inlier was set to 0: {listed(labels)}.")
    return Findings(mapping, folding, suggestion, fixed.canvas, moving.canvas, pairing)
