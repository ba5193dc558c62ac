"""What a registration of many images gives, and its last stage, which warps each of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from itk_transforms.files.images import ImageLike, converted_like
from itk_transforms.images.constants import DAMAGED, UNUSUAL
from itk_transforms.images.groups.members import Member
from itk_transforms.images.warp import warp
from itk_transforms.images.work import Arrays, Results, Work
from itk_transforms.inputs import scale
from itk_transforms.inputs.image import Image
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding, FindingKind
from itk_transforms.points.grid import Grid
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.transforms.base import Transform
from itk_transforms.voxels.arrays import image_of, voxels_of
from itk_transforms.voxels.content import default_fill
from itk_transforms.voxels.description import inherit
from itk_transforms.voxels.positions import mark_unplaced
from itk_transforms.wording import abridged_list

Noun = Literal["frame", "section", "subject", "atlas"]

_DOUBTS: dict[FindingKind, str] = {
    "weak": "Shares so little with the rest that it may be unrelated, and has no say",
    "ambiguous": "Fits almost as well in another pose",
    "mirrored": "Fits far better as its mirror image",
    "no partner": "Has no partner for a piece of the anatomy",
}


@dataclass(frozen=True, eq=False)
class Group:
    """Many images in one common space.

    Attributes:
        mappings: From the common space to each image. One that was left out has None.
        image: The corrected series, the volume or the template.
        agreement: How well each image matches the rest, as a multiple of the median; or NaN.
        findings: What to look at. Their `rows` count the images, from 0.
    """

    mappings: tuple[Mapping | None, ...]
    image: Any
    agreement: Floats
    findings: tuple[Finding, ...]


@dataclass(eq=False)
class Aligned:
    """A group while its parts are where `Work` has put them, which may be on disk.

    Attributes:
        common: The common space. Its voxels are the template, or else have the results' type.
        errors: Why each of the others was left out. This may name a file, as no finding does.
        thickness: The distance between sections, in the common space's `units` of x.
    """

    noun: Noun
    members: Sequence[Member]
    common: Image
    results: Results = field(default_factory=Results)
    scores: dict[int, float] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)
    thickness: float | None = None

    def finish(
        self, work: Work, rows: Sequence[int], mapping: Callable[[int], Callable[[Image], Mapping]]
    ) -> None:
        """Warp each image by `mapping(row)(image)`, which is between the working grids."""
        place = replace(self.common, data=None, dicom=None)
        channels = self.common.voxels.GetNumberOfComponentsPerPixel() if self.is_joined else 0

        def task(row: int) -> Callable[[], Arrays]:
            return partial(_warped_member, self.members[row], place, channels, mapping(row))

        self.results = work.stage("warped", rows, task, 1)
        self.errors |= self.results.errors
        if self.is_joined and not self.results.rows:
            raise ValueError(f"no {self.noun} can be warped; of the first: {self.errors[rows[0]]}")

    @property
    def is_joined(self) -> bool:
        """Whether the result is the warped images, one after the other, and not a template."""
        return self.noun in ("frame", "section")

    def note(self, kind: FindingKind, text: str, rows: Iterable[int]) -> None:
        """Add a finding about these images, if there are any."""
        if found := tuple(sorted(rows)):
            self.notes.append(Finding(kind, f"{text}: {self.noun} {abridged_list(found)}.", found))

    def note_doubts(self, registered: Results) -> None:
        """Add the "doubts" of each image's own registration, as `doubts_of` gives them."""
        for kind, text in _DOUBTS.items():
            self.note(kind, text, (n for n in registered.rows if kind in registered[n]["doubts"]))

    @property
    def agreement(self) -> Floats:
        scores = np.full(len(self.members), np.nan)
        scores[self.results.rows] = [self.scores[row] for row in self.results.rows]
        return np.asarray(scores / (np.nanmedian(scores) or 1))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those that were left out, those that match far worse than most, and the notes."""
        agreement, derived = self.agreement, replace(self, notes=[])
        text = "Left out, as missing, unreadable, blank or unrelated"
        derived.note("left out", text, self.errors)
        spread = 1.48 * np.nanmedian(np.abs(agreement - 1))  # A robust standard deviation.
        poor = np.flatnonzero(agreement < min(1 - UNUSUAL * spread, DAMAGED))
        derived.note("weak", "Unlike the others, so perhaps damaged or misplaced", poor.tolist())
        return tuple(sorted([*derived.notes, *self.notes], key=lambda finding: not finding.serious))

    @property
    def doubts(self) -> dict[int, list[str]]:
        """What is serious about each image that was not left out."""
        found: dict[int, list[str]] = {}
        for finding in self.findings:
            for row in finding.rows:
                if finding.serious and row not in self.errors:
                    found.setdefault(row, []).append(finding.text.rpartition(":")[0])
        return found

    def mapping(self, row: int) -> Mapping | None:
        if row not in self.results:
            return None
        return Mapping.from_json(self.results[row]["mapping"].tobytes())

    def voxels(self, row: int) -> np.ndarray:
        """One warped image, [1, z, y, x, channel]. One that was left out is background."""
        if row in self.results:
            return self.results[row]["voxels"]
        like = voxels_of(self.common.voxels)
        shape = 1, *(*self.common.grid.size, 1)[2::-1], like.shape[-1]
        return np.broadcast_to(np.array(default_fill(self.common.voxels)).astype(like.dtype), shape)

    @property
    def grid(self) -> Grid:
        """The grid of the whole result."""
        stored = self.common.stored
        if self.noun != "section":
            return stored
        size = (*stored.size, len(self.members))
        if self.thickness and stored.calibration and stored.calibration.measured:
            raised, units = replace(stored.raised(1), size=size), (*stored.units, stored.units[0])
            return raised.calibrated([*stored.pixel_size, self.thickness], units)
        if self.thickness:
            depth = self.thickness * stored.spacing[0] / stored.pixel_size[0]
            return replace(stored.raised(depth), size=size, calibration=None)
        return replace(stored.raised(1 if stored.calibration else None), size=size)

    @property
    def dtype(self) -> np.dtype:
        """The type of number that holds the values of every image."""
        return np.result_type(*{self.results[row]["voxels"].dtype for row in self.results.rows})

    def image(self) -> sitk.Image:
        """The corrected series, the volume or the template."""
        if not self.is_joined:
            assert self.common.data is not None
            whole = self.common.data
        else:
            axis = 1 if self.noun == "section" else 0  # Sections lie along z, and frames along t.
            first = self.voxels(self.results.rows[0])
            shape = [*first.shape[:axis], len(self.members), *first.shape[axis + 1 :]]
            voxels = np.empty(shape, self.dtype)
            for row, part in enumerate(voxels.swapaxes(0, axis)):
                part[:] = self.voxels(row).reshape(part.shape)
            whole = image_of(voxels, self.grid, self.members[0].period)
            whole = inherit(whole, self.common.voxels)
        return whole if self.common.is_placed else mark_unplaced(whole)

    def group(self, given: ImageLike | Sequence[ImageLike | None]) -> Group:
        """All of it in memory, with the image in the form of those that were given."""
        if isinstance(given, list | tuple):
            given = next(each for each in given if each is not None)
        mappings = tuple(map(self.mapping, range(len(self.members))))
        image = converted_like(self.image(), given)
        if isinstance(image, np.ndarray) and self.noun == "frame" and self.grid.dimension == 2:
            image = image[:, 0]  # In an image, pictures in time are volumes of one slice.
        return Group(mappings, image, self.agreement, self.findings)


def json_array(transform: Transform) -> np.ndarray:
    """A transform's JSON as bytes in an array, since a task's results must be arrays."""
    return np.frombuffer(transform.to_json().encode(), np.uint8)


def doubts_of(mapping: Mapping) -> np.ndarray:
    """The kinds of a mapping's findings, as an array of text."""
    return np.array([finding.kind for finding in mapping.findings], str)


def _warped_member(
    member: Member, common: Image, channels: int, mapping_of: Callable[[Image], Mapping]
) -> Arrays:
    image = member.image()
    if channels and (own := image.voxels.GetNumberOfComponentsPerPixel()) != channels:
        raise ValueError(f"it has {own} channels, and the others have {channels}")
    mapping = mapping_of(image)
    warped = warp(image.voxels, mapping, common.grid)
    stored = scale.as_stored(mapping, {"fixed": common, "moving": image})
    return {"mapping": json_array(stored), "voxels": voxels_of(warped).copy()}
