"""SimpleITK's transforms as ours. This is imported only once someone has passed one."""

import numpy as np
import SimpleITK as sitk

from itk_transforms.points.grid import Grid
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform
from itk_transforms.points.transforms.chain import chain
from itk_transforms.points.transforms.spline import Spline

_LEVER = 1024.0  # The distance at which a linear transform is probed, so that offsets cancel well.


def from_simpleitk(given: sitk.Transform) -> Transform:
    """A transform that maps every point as ITK does."""
    if isinstance(exact := getattr(given, "exact", None), Transform):  # One that we made.
        return exact
    identity = np.eye(given.GetDimension() + 1)
    if given.IsLinear():  # Before Downcast, which does not know every linear class.
        probes = _LEVER * identity[:, :-1]
        *ends, offset = np.array([given.TransformPoint(probe) for probe in probes.tolist()])
        identity[:-1] = np.c_[(ends - offset).T / _LEVER, offset]
        return Affine(identity)
    given = given.Downcast()
    if isinstance(given, sitk.CompositeTransform):
        last_first = reversed(range(given.GetNumberOfTransforms()))
        return chain(*(from_simpleitk(given.GetNthTransform(index)) for index in last_first))
    if isinstance(given, sitk.DisplacementFieldTransform):
        field = given.GetDisplacementField()
        return Spline(identity, Grid.of(field), sitk.GetArrayFromImage(field), 1, bounded=True)
    if isinstance(given, sitk.BSplineTransform) and given.GetOrder() == 3:
        images = given.GetCoefficientImages()
        coefficients = np.stack([sitk.GetArrayViewFromImage(image) for image in images], axis=-1)
        return Spline(identity, Grid.of(images[0]), coefficients, 3, bounded=True)
    raise ValueError(
        f"cannot use this {given.GetName()}: expected a linear transform, a cubic B-spline, a "
        "displacement field or a composite of those"
    )
