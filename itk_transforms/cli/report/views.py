"""Each slice of the report: before, after, the deformed grid and the uncertainty."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from itk_transforms.cli.findings import Findings
from itk_transforms.cli.report import paint
from itk_transforms.cli.report.planes import Plane, planes
from itk_transforms.files.landmarks.probe import grey_at
from itk_transforms.images.content import has_bright_background, tissue
from itk_transforms.images.field import displacement_field
from itk_transforms.images.trust import jacobian_image, uncertainty_image
from itk_transforms.points.arrays import Floats, radius
from itk_transforms.points.mapping import Mapping

_SHARP = 480  # pixels across, at least, for thin lines
_WARP_SAMPLES, _UNCERTAINTY_SAMPLES = 120, 48  # across


@dataclass(frozen=True)
class View:
    plane: Plane
    pictures: dict[str, str]  # data URLs


@dataclass(frozen=True)
class Views:
    slices: list[View]
    shifted: bool  # Whether "before" had to move the moving image to bring it into view.
    typical: float  # The median uncertainty in the specimen,
    limits: tuple[float, float]  # and the ends of its colour scale.


def draw(findings: Findings, fixed: sitk.Image, moving: sitk.Image, warped: sitk.Image) -> Views:
    mapping = findings.mapping
    kept = mapping.fixed[mapping.inliers]
    shown = planes(findings.fixed.grid, _centre(findings, kept))
    shift = np.median(mapping.moving[mapping.inliers] - kept, axis=0)
    shifted = bool(np.linalg.norm(shift) > 0.5 * radius(findings.fixed.grid.corners))
    points = [plane.points() for plane in shown]
    greys = [grey_at(fixed, at) for at in points]
    befores = [grey_at(moving, at + shift * shifted) for at in points]
    afters = [grey_at(warped, at) for at in points]
    window = paint.Window(greys, has_bright_background(fixed))
    other = paint.Window(afters, has_bright_background(moving))
    inks = [window.ink(grey) for grey in greys]
    match = paint.matched([other.ink(after) for after in afters], inks)

    mask = tissue(fixed)
    radii, tissues = zip(*(_uncertainty(mapping, plane, mask) for plane in shown), strict=True)
    within = np.concatenate([r[t >= 0.5 * t.max()] for r, t in zip(radii, tissues, strict=True)])
    low, typical, high = np.percentile(within, [0, 50, 98]).tolist()
    high = max(high, 1.5 * low, 1e-9)

    slices = []
    for i, plane in enumerate(shown):
        level = (radii[i] - low) / (high - low)
        pictures = {
            "grid": _deformed_grid(mapping, plane, other.shade(other.ink(afters[i]))),
            "uncertainty": paint.heat(window.shade(inks[i]), level, tissues[i]),
        }
        for when, grey in (("before", befores[i]), ("after", afters[i])):
            ink = match(other.ink(grey))
            pictures[when] = paint.overlay(inks[i], ink, window)
            pictures[f"{when}_checkerboard"] = paint.checkerboard(inks[i], ink, window)
        slices.append(View(plane, {name: paint.data_url(p) for name, p in pictures.items()}))
    return Views(slices, shifted, typical, (low, high))


def _centre(findings: Findings, kept: Floats) -> Floats:
    """Where the slices cross: at the worst fold, or else amid the landmarks."""
    return np.asarray(findings.folding.worst or np.median(kept, axis=0))


def _values(image: sitk.Image, plane: Plane) -> Floats:
    return np.asarray(sitk.GetArrayFromImage(image).reshape(*plane.size[::-1], -1))


def _uncertainty(mapping: Mapping, plane: Plane, mask: sitk.Image) -> tuple[Floats, Floats]:
    """Each pixel's radius, and how far it is tissue, from 0 to 1."""
    coarse = plane.resized(_UNCERTAINTY_SAMPLES)
    radii = _values(uncertainty_image(mapping, coarse.grid), coarse)[..., 0]
    share = plane.grid.sample(sitk.Cast(mask, sitk.sitkFloat32))
    return paint.enlarged(radii, plane.size), (2 * _values(share, plane)[..., 0]).clip(0, 1)


def _deformed_grid(mapping: Mapping, plane: Plane, grey: Floats) -> Floats:
    """A square grid on the moving image, turned to face the viewer, as the warp leaves it."""
    coarse, sharp = plane.resized(_WARP_SAMPLES), plane.resized(max(*plane.size, _SHARP))
    targets = coarse.points() + _values(displacement_field(mapping, coarse.grid), coarse)
    slopes = np.stack([np.diff(targets, axis=axis).mean(axis=(0, 1)) for axis in (1, 0)], axis=1)
    left, stretch, right = np.linalg.svd(slopes, full_matrices=False)
    pixel = (stretch.mean() or 1) * max(coarse.size) / max(sharp.size)
    flat = (targets - targets.mean(axis=(0, 1))) @ left @ right / pixel
    determinant = _values(jacobian_image(mapping, coarse.grid), coarse)[..., 0]
    determinant = determinant * np.sign(np.median(determinant))  # A mirror image is no fold.
    layers = grey, flat[..., 0], flat[..., 1], determinant
    return paint.deformed_grid(*(paint.enlarged(layer, sharp.size) for layer in layers))
