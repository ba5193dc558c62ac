"""A saved transform with the images that it is between, among which new ones find their place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.apply.thumbnails import were_registered
from itk_transforms.files.registrations import read_transform
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform, chain

SIDES = ("fixed", "moving")


@dataclass(frozen=True)
class Registration:
    transform: Transform
    findings: list[Finding]
    images: dict[str, Canvas]  # by side, as far as they are known
    of_copies: bool = False  # whether the user says that they are whole copies of what is given

    @classmethod
    def load(cls, names: Sequence[str], thumbnails: tuple[Path, Path] | None) -> Registration:
        """The files' transforms, one after another from the fixed image to the moving one."""
        links = [read_transform(name) for name in names]
        transform = chain(*links) if links[1:] else links[0]
        findings = [f for link in links if isinstance(link, Mapping) for f in link.findings]
        if thumbnails:
            small = (Given.open(file, None, transform.dimension).own for file in thumbnails)
            return cls(transform, findings, dict(zip(SIDES, small, strict=True)), of_copies=True)
        images = {
            side: link.images[side]
            for side, link in zip(SIDES, (links[0], links[-1]), strict=True)
            if isinstance(link, Mapping) and side in link.images
        }
        return cls(transform, findings, images)

    def place(self, given: dict[str, Given], same: str | None) -> dict[str, Given]:
        """Each side's image in the mapping's coordinates. See `Given.laid_over` for `same`."""
        if self.of_copies:
            return {side: image.covering(self.images[side]) for side, image in given.items()}
        laid = {side: image.laid_over(self.images.get(side), same) for side, image in given.items()}
        doubtful = [side for side, image in laid.items() if image is None]
        if doubtful and not self._bears_out_thumbnails(given):
            raise given[doubtful[0]].question(self.images[doubtful[0]].grid)
        return {side: laid[side] or given[side].covering(self.images[side]) for side in given}

    def _bears_out_thumbnails(self, given: dict[str, Given]) -> bool:
        if not all(side in given and side in self.images for side in SIDES):
            return False
        grids = [self.images[side].grid for side in SIDES]
        return were_registered(self.transform, [given[side] for side in SIDES], grids)
