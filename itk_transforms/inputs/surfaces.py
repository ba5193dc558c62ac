"""The two surfaces of a registration in LPS, and the check that landmarks lie on them."""

import os
import warnings
from collections.abc import Iterable, Mapping

import numpy as np

from itk_transforms.errors import CheckError
from itk_transforms.files.errors import naming
from itk_transforms.files.landmarks.spaces import PHYSICAL, checked_space, to_lps
from itk_transforms.files.meshes.read import is_surface, read_mesh
from itk_transforms.points.arrays import Floats
from itk_transforms.points.findings import Finding
from itk_transforms.points.pairs import SIDES, Pairs
from itk_transforms.surfaces.surface import Samples, Surface
from itk_transforms.voxels.probe import swap_ras_lps

_NEAR = 0.25  # A landmark is on a surface if it is nearer than this share of the RMS radius.


def are_surfaces(fixed: object, moving: object) -> bool:
    """Whether both sides are surfaces. A surface beside an image is refused."""
    if is_surface(fixed) != is_surface(moving):
        side, other = ("fixed", "moving") if is_surface(fixed) else ("moving", "fixed")
        raise ValueError(
            f"the {side} side is a mesh or a list of points, and the {other} side is not: "
            "register two images, or two surfaces"
        )
    return is_surface(fixed)


def read_surfaces(
    given: Mapping[str, object], spaces: Mapping[str, str | None], overrule: bool = True
) -> tuple[dict[str, Surface], dict[str, str], list[Finding]]:
    """The surfaces by side, the spaces that they were read in, and a note on each assumption.

    `spaces` apply to files that do not state their own. If both files do, and `overrule` is set,
    `spaces` replace what they state.
    """
    meshes = {side: read_mesh(each) for side, each in given.items()}
    overrule = overrule and all(len(mesh.spaces) == 1 for mesh in meshes.values())
    surfaces, read_in, notes = {}, {}, []
    for side, (vertices, triangles, possible) in meshes.items():
        source, wanted = given[side], spaces[side]
        path = source if isinstance(source, str | os.PathLike) else None
        is_unstated = len(possible) > 1
        space = checked_space(wanted) if wanted and (overrule or is_unstated) else possible[0]
        if space not in PHYSICAL:
            raise ValueError(f"a surface's `space` is lps or ras, not {space}")
        if space not in possible:
            message = f"Read the {side} surface as {space}, although its file says {possible[0]}."
            warnings.warn(message, stacklevel=2)
        if path and is_unstated and not wanted:
            text = f"The {side} surface's file states no space, and was read as LPS."
            notes.append(Finding("note", text))
        with naming(path or f"the {side} surface", "a surface"):
            surfaces[side] = Surface(to_lps(vertices, space, None), triangles)
        read_in[side] = space
    return surfaces, read_in, notes


def refuse_image_options(given: Iterable[str]) -> None:
    """Refuse the first of these options, which were given and do nothing for surfaces."""
    for name in given:
        raise ValueError(f"`{name}` applies to images, and these are surfaces")


def check_landmarks(pairs: Pairs, surfaces: Mapping[str, Surface], check: bool) -> None:
    """Refuse landmarks that are not 3D or, if `check`, that mostly lie far from their surfaces."""
    if pairs.fixed.shape[1] != 3:
        raise ValueError("the landmarks are 2D, but surfaces are 3D")
    if check:
        for side in SIDES:
            _check_side(side, getattr(pairs, side), surfaces[side].samples)


def _check_side(side: str, points: Floats, samples: Samples) -> None:
    def are_near(places: Floats) -> bool:
        return bool(np.mean(samples.distances(places) < _NEAR * samples.radius) >= 1 / 2)

    if not are_near(points):
        advice = "Do they belong to the other surface, or have another unit?"
        if are_near(swap_ras_lps(points)):
            advice = "They would lie on it with RAS and LPS exchanged: give the right `space`."
        raise CheckError(f"Most {side} landmarks lie far from the {side} surface. {advice}")
