"""A transform from files, with what they say of the two images that it is between."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from itk_transforms.cli.apply.placement import Given
from itk_transforms.cli.joins import Link, is_reversed
from itk_transforms.cli.scan import Scan
from itk_transforms.files.landmarks.spaces import grid_in
from itk_transforms.files.registrations.read import Registered, flagged, read_transform
from itk_transforms.inputs.proportions import regridded
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas, Grid, is_foreign
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import OTHER, SIDES
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.voxels.spacing import back_on

REVERSED = (
    "The transforms fit their images only in the reverse order: list them from the fixed image "
    "to the moving one."
)


@dataclass(frozen=True)
class Saved:
    transform: Transform
    findings: list[Finding]
    images: dict[str, Canvas]  # by side, as far as they are known
    frames: dict[str, str]  # their DICOM frames of reference, as `Canvas` holds them
    spaces: dict[str, str]  # as in `Mapping`
    links: tuple[Link, ...]

    @classmethod
    def load(cls, names: Sequence[str]) -> Saved:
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
            elif isinstance(link, Registered) and (frame := link.frames.get(own)):
                frames[side] = frame
        given = tuple(zip(saved, inverses, strict=True))
        return cls(transform, findings, images, frames, spaces, given)

    def doubts(self, fixed: Canvas | None, moving: Canvas | None) -> list[str]:
        """The signs that this is not a transform between these images."""
        found = [REVERSED] * is_reversed(self.links, fixed, moving)
        for side, image in zip(SIDES, (fixed, moving), strict=True):
            if image and is_foreign(image.frame, self.frames.get(side)):
                found.append(
                    f"The {side} image is not in the frame of reference that the transform was "
                    "made for: is it the right scan?"
                )
        return found

    def between(self, fixed: Scan | None, moving: Scan | None) -> Transform:
        """The transform between two scans in their true proportions."""
        scans = {"fixed": fixed, "moving": moving}
        known = [self._grid_of(side, scan) if scan else None for side, scan in scans.items()]
        return regridded(self.transform, known, [s.grid if s else None for s in scans.values()])

    def _grid_of(self, side: str, scan: Scan) -> Grid:
        """Where the transform has the scan's voxels: in its landmarks' unit, or as ITK does."""
        if side in self.spaces:
            return grid_in(self.spaces[side], scan.stored)
        if not (registered := self.images.get(side)):
            return scan.stored
        if scan.canvas.unit != "px":
            return back_on(scan.stored, registered.grid)
        given = Given(scan.path, Canvas(scan.stored, "px"), scan, scan.stored)
        if not (laid := given.laid_over(registered, None)):
            raise ValueError(
                f"{scan.path} has another size than the {side} picture that the mapping was made "
                "for: give that picture"
            )
        return laid.grid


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
