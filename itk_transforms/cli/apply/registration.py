"""A saved transform with the images that it is between, among which new ones find their place."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.apply.thumbnails import were_registered
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.files.registrations.read import flagged, frames_of_reference, read_transform
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform, chain

SIDES = ("fixed", "moving")
OTHER = {"fixed": "moving", "moving": "fixed"}


@dataclass(frozen=True)
class Registration:
    transform: Transform
    findings: list[Finding]
    images: dict[str, Canvas]  # by side, as far as they are known
    frames: dict[str, str]  # their DICOM frames of reference, as `Canvas` holds them
    spaces: dict[str, str]  # as in `Mapping`
    of_copies: bool = False  # whether the user says that they are whole copies of what is given

    @classmethod
    def load(
        cls, names: Sequence[str], thumbnails: tuple[Path, Path] | None = None
    ) -> Registration:
        """The files' transforms, one after another from the fixed image to the moving one."""
        files, inverses = zip(*map(flagged, names), strict=True)
        saved = [read_transform(file) for file in files]
        links = [t.inverted() if back else t for t, back in zip(saved, inverses, strict=True)]
        _warn_of_mixed_units(files, saved, inverses)
        transform = chain(*links) if links[1:] else links[0]
        findings = [f for link in saved if isinstance(link, Mapping) for f in link.findings]
        images, frames, spaces = {}, {}, {}
        for side, end in zip(SIDES, (0, -1), strict=True):
            link, own = saved[end], OTHER[side] if inverses[end] else side
            if isinstance(link, Mapping) and own in link.images:
                images[side], frames[side] = link.images[own], link.images[own].frame
            elif isinstance(link, Mapping) and own in link.spaces:
                spaces[side] = link.spaces[own]
            elif frame := frames_of_reference(files[end]).get(own):
                frames[side] = frame
        if thumbnails:
            small = (Given.open(file, None, transform.dimension).own for file in thumbnails)
            images = {
                side: replace(canvas, grid=grid_in(spaces.pop(side, "lps"), canvas.grid))
                for side, canvas in zip(SIDES, small, strict=True)
            }
        return cls(transform, findings, images, frames, spaces, of_copies=bool(thumbnails))

    def place(self, given: dict[str, Given], same: str | None) -> dict[str, Given]:
        """Each side's image in the mapping's coordinates. See `Given.laid_over` for `same`."""
        given = {
            side: replace(image, grid=grid_in(self.spaces[side], image.grid))
            if side in self.spaces
            else image
            for side, image in given.items()
        }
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


def _warn_of_mixed_units(
    files: Sequence[Path], saved: Sequence[Transform], inverses: Sequence[bool]
) -> None:
    """The image between two links is not given, so nothing can convert one's unit to the next's."""
    ends = []
    for file, link, back in zip(files, saved, inverses, strict=True):
        spaces = link.spaces if isinstance(link, Mapping) else {}
        ends.append((file, *(spaces.get(side, "lps") for side in SIDES[:: -1 if back else 1])))
    for (first, _, leaves), (second, enters, _) in pairwise(ends):
        if leaves != enters:
            warnings.warn(
                f"{first} ends in the space {leaves}, but {second} starts in {enters}: the chain "
                "is right only if the two agree on the image between them.",
                stacklevel=2,
            )
