"""What a person should know about a registration, for the summary and for the report."""

from dataclasses import dataclass

import SimpleITK as sitk

from itk_transforms.cli.scan import Canvas, Scan
from itk_transforms.images.trust import Folding, find_folding, suggest_landmarks
from itk_transforms.points.arrays import Floats
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.summary import describe


@dataclass(frozen=True)
class Findings:
    mapping: Mapping
    folding: Folding
    suggestion: Floats  # Where in the fixed image the next landmark would help most.
    fixed: Canvas
    moving: Canvas

    def summary(self) -> list[str]:
        lines = describe(self.mapping, self.moving.unit, self.moving.scale)
        return [*lines, self.folding.message, self.advice]

    @property
    def advice(self) -> str:
        place = ", ".join(self.fixed.spelled(self.suggestion))
        place = f"({place}) mm, LPS" if self.fixed.unit == "mm" else f"pixel ({place})"
        return f"Another landmark would help most in the fixed image at {place}."


def examine(mapping: Mapping, fixed: Scan, moving: Scan, mask: sitk.Image | None) -> Findings:
    suggestion = suggest_landmarks(mapping, fixed.image, mask)[0]
    folding = find_folding(mapping, fixed.grid)
    return Findings(mapping, folding, suggestion, fixed.canvas, moving.canvas)
