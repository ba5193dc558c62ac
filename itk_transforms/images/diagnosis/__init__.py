"""Mistakes that spoil every pair alike, which outlier rejection therefore cannot see."""

from dataclasses import replace

import SimpleITK as sitk

from itk_transforms.files.images import ImageLike
from itk_transforms.images.diagnosis.misreading import find_misreading
from itk_transforms.images.diagnosis.outside import find_outside
from itk_transforms.images.diagnosis.readings import DiagnosedError, Diagnosis, Reading
from itk_transforms.inputs.placement import voxels_for
from itk_transforms.points.fit import fit_pairs
from itk_transforms.points.grid import Grid
from itk_transforms.points.mapping import Mapping, require_fit

__all__ = [
    "DiagnosedError",
    "Diagnosis",
    "Reading",
    "diagnose",
    "diagnose_fit",
    "find_misreading",
    "find_outside",
]


def diagnose(mapping: Mapping, fixed: ImageLike, moving: ImageLike) -> Diagnosis | None:
    """Whether the landmarks of a fit are outside their images, flipped or exchanged. None if not.

    >>> from itk_transforms import fit
    >>> image = sitk.Image(40, 40, sitk.sitkUInt8)
    >>> found = diagnose(fit([[-9, -9], [-30, -9]], [[9, 9], [30, 9]]), image, image)
    >>> found.kind, found.readings[0].flipped
    ('outside', ('fixed',))
    """
    require_fit(mapping)
    images = voxels_for(mapping, "fixed", fixed), voxels_for(mapping, "moving", moving)
    return diagnose_fit(mapping, *images)


def diagnose_fit(mapping: Mapping, fixed: sitk.Image, moving: sitk.Image) -> Diagnosis | None:
    """`diagnose`, for images that are in the mapping's coordinates.

    Clicks that correct a transform are judged by a fit of their own, without it.
    """
    if not len(clicks := mapping.given_clicks):
        return None
    if outside := find_outside(clicks, Grid.of(fixed), Grid.of(moving)):
        return outside
    alone = fit_pairs(clicks, replace(mapping.options, reach=None)) if mapping.initial else mapping
    return find_misreading(alone, fixed, moving, mapping.initial)
