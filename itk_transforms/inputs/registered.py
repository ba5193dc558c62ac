"""A transform with what is known of the two images that it is between."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeAlias

from itk_transforms.files.landmarks.spaces import SPACES, grid_in
from itk_transforms.files.registrations.read import (
    Name,
    frames_of_reference,
    path_and_inverse_flag,
    read_each,
)
from itk_transforms.inputs.image import Image
from itk_transforms.inputs.overlay import laid_over
from itk_transforms.inputs.proportions import voxel_to_voxel
from itk_transforms.points.findings import Finding
from itk_transforms.points.grid import Canvas
from itk_transforms.points.mapping import Mapping
from itk_transforms.points.pairs import OTHER
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, TransformLike, as_transform
from itk_transforms.points.transforms.chain import Composite, chain
from itk_transforms.points.transforms.inverse import Inverse

# A transform or its file, or a chain of those from the fixed image to the moving one.
Transforms: TypeAlias = TransformLike | Name | Sequence[TransformLike | Name]


@dataclass(frozen=True, eq=False)
class Registered(Composite):
    """A transform, and what its files or its fit say of each side.

    Attributes:
        images, spaces, findings: As in `Mapping`.
        frames: The digests of the DICOM frames of reference, as `Canvas` holds them.
        links: For a chain, the transforms that it was made of.
        is_inverse: Whether it was given as the inverse of another.
        of_thumbnails: Whether `images` are known to be whole, smaller copies of the real ones.
    """

    transform: Transform
    images: dict[str, Canvas] = field(default_factory=dict)
    frames: dict[str, str] = field(default_factory=dict)
    spaces: dict[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    links: tuple[Registered, ...] = ()
    is_inverse: bool = False
    of_thumbnails: bool = False

    @classmethod
    def of(cls, given: Transforms) -> Registered:
        if isinstance(given, str | os.PathLike):
            given = [given]
        if isinstance(given, Sequence):
            return _chained(_links(given))
        match transform := as_transform(given):
            case Registered():
                return transform
            case Inverse(Mapping() as forward):
                return cls.of(forward).inverted()
            case Mapping(images=images):
                frames = {side: image.frame for side, image in images.items() if image.frame}
                return cls(transform, images, frames, transform.spaces, transform.findings)
        return cls(transform)

    @property
    def parts(self) -> tuple[Transform, ...]:
        return self.transform.parts

    @property
    def axes(self) -> dict[str, int]:
        """The dimension of each side."""
        return {"fixed": self.dimension, "moving": self.moving_dimension}

    def inverted(self) -> Registered:
        return Registered(
            self.transform.inverted(),
            {OTHER[side]: image for side, image in self.images.items()},
            {OTHER[side]: frame for side, frame in self.frames.items()},
            {OTHER[side]: space for side, space in self.spaces.items()},
            self.findings,
            tuple(link.inverted() for link in reversed(self.links)),
            not self.is_inverse,
            self.of_thumbnails,
        )


def read_transform(path: Name | Sequence[Name], *more: Name) -> Transform:
    """Read a registration, as the map from fixed to moving points (LPS) that resamples its image.

    Give several files in the order in which a point passes through them, from the fixed image to
    the moving one. That is the order of antsApplyTransforms, the warp before the affine, and as
    there "[file,1]" is a file's inverse.

    >>> import tempfile, SimpleITK as sitk
    >>> shift, zoom = (f"{tempfile.mkdtemp()}/a.tfm" for _ in range(2))
    >>> sitk.WriteTransform(sitk.TranslationTransform(2, [1, 0]), shift)
    >>> sitk.WriteTransform(sitk.ScaleTransform(2, [10, 10]), zoom)
    >>> read_transform(shift, zoom)([2, 3]).tolist()
    [30.0, 30.0]
    """
    found = Registered.of([*([path] if isinstance(path, str | os.PathLike) else path), *more])
    knows_its_sides = bool(found.images or found.frames or found.spaces)
    is_deformable_chain = bool(found.links) and not isinstance(found.transform, Affine)
    # A plain transform is returned unless the wrapper knows more. A `Mapping` knows it all itself.
    if (knows_its_sides or is_deformable_chain) and not isinstance(found.transform, Mapping):
        return found
    return found.transform


def _links(given: Sequence[TransformLike | Name]) -> list[Registered]:
    names = [each for each in given if isinstance(each, str | os.PathLike)]
    stored, links = iter(read_each(names)), []
    for each in given:
        if isinstance(each, str | os.PathLike):
            (file, inverse), transform = path_and_inverse_flag(each), next(stored)
            frames = frames_of_reference(file)
            link = Registered(transform, frames=frames) if frames else Registered.of(transform)
            links.append(link.inverted() if inverse else link)
        else:
            links.append(Registered.of(each))
    return links


def _chained(links: list[Registered]) -> Registered:
    if not links:
        raise ValueError("expected at least one transform")
    if len(links) == 1:
        return links[0]
    steps = [links[0].transform]
    for number, (first, second) in enumerate(pairwise(links), 1):
        steps += [*_conversion(first, second, number), second.transform]
    ends = {"fixed": links[0], "moving": links[-1]}
    return Registered(
        chain(*steps),
        {side: link.images[side] for side, link in ends.items() if side in link.images},
        {side: link.frames[side] for side, link in ends.items() if side in link.frames},
        {side: link.spaces[side] for side, link in ends.items() if side in link.spaces},
        tuple(finding for link in links for finding in link.findings),
        tuple(links),
    )


def _conversion(first: Registered, second: Registered, number: int) -> list[Affine]:
    """The change from the coordinates in which one link ends to those in which the next starts.

    The list is empty if they are the same. `number` counts the first link from 1, for messages.
    """
    end_space, start_space = first.spaces.get("moving", "lps"), second.spaces.get("fixed", "lps")
    end_image, start_image = first.images.get("moving"), second.images.get("fixed")
    links, axes = f"transforms {number} and {number + 1} of the chain", first.moving_dimension
    if end_image and start_image:
        if (laid := laid_over(Image.of(end_image), start_image)) is None:
            raise ValueError(
                f"{links} meet in pictures of different sizes: list them from the fixed image to "
                "the moving one, and register one picture in both"
            )
        return [] if laid.grid is laid.stored else [voxel_to_voxel(laid.stored, laid.grid, axes)]
    if end_space == start_space:
        return []
    if not (image := end_image or start_image):
        raise ValueError(
            f"{links} have different units, and neither knows the image between them: one ends in "
            f"{end_space} ({SPACES[end_space]}), and the other starts in {start_space} "
            f"({SPACES[start_space]}). Register with the images, or fit in one space"
        )
    return [voxel_to_voxel(grid_in(end_space, image.grid), grid_in(start_space, image.grid), axes)]
