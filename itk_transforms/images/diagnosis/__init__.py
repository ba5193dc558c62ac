"""Mistakes that spoil every pair alike, which outlier rejection therefore cannot see."""

import SimpleITK as sitk

from itk_transforms.images.diagnosis.misreading import find_misreading
from itk_transforms.images.diagnosis.outside import find_outside
from itk_transforms.images.diagnosis.readings import DiagnosedError, Diagnosis, Reading
from itk_transforms.points.mapping import Mapping, require_fit
from itk_transforms.voxels.grid import Grid

__all__ = ["DiagnosedError", "Diagnosis", "Reading", "diagnose", "find_misreading", "find_outside"]


def diagnose(mapping: Mapping, fixed: sitk.Image, moving: sitk.Image) -> Diagnosis | None:
    """Whether the landmarks of a fit are outside their images, flipped or exchanged. None if not.

    >>> from itk_transforms import fit
    >>> image = sitk.Image(40, 40, sitk.sitkUInt8)
    >>> found = diagnose(fit([[-9, -9], [-30, -9]], [[9, 9], [30, 9]]), image, image)
    >>> found.kind, found.readings[0].flipped
    ('outside', ('fixed',))
    """
    require_fit(mapping)
    own = mapping.pairs[~mapping.automatic]
    if not len(own):
        return None
    outside = find_outside(own, Grid.of(fixed), Grid.of(moving))
    return outside or find_misreading(mapping, fixed, moving)
