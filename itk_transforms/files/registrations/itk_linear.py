"""ITK's linear classes, from their parameters and their fixed parameters."""

from collections.abc import Callable
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from itk_transforms.files import itk_io
from itk_transforms.files.registrations.text import require_count
from itk_transforms.points.arrays import Floats
from itk_transforms.points.transforms.affine import Affine
from itk_transforms.points.transforms.base import Transform, as_transform

_ANY_DIMENSION = {
    "TranslationTransform": sitk.TranslationTransform,
    "ScaleTransform": sitk.ScaleTransform,
    "ScaleLogarithmicTransform": sitk.ScaleTransform,
    "AffineTransform": sitk.AffineTransform,
    "CenteredAffineTransform": sitk.AffineTransform,
    "FixedCenterOfRotationAffineTransform": sitk.AffineTransform,
    "MatrixOffsetTransformBase": sitk.AffineTransform,
    "ScalableAffineTransform": sitk.AffineTransform,
}
# By class and dimension, the class of SimpleITK that does the same.
_CLASSES: dict[tuple[str, int], Callable[[], sitk.Transform]] = {
    **{(kind, n): partial(make, n) for kind, make in _ANY_DIMENSION.items() for n in (2, 3)},
    ("Euler2DTransform", 2): sitk.Euler2DTransform,
    ("Rigid2DTransform", 2): sitk.Euler2DTransform,
    ("CenteredRigid2DTransform", 2): sitk.Euler2DTransform,
    ("Similarity2DTransform", 2): sitk.Similarity2DTransform,
    ("CenteredSimilarity2DTransform", 2): sitk.Similarity2DTransform,
    ("Euler3DTransform", 3): sitk.Euler3DTransform,
    ("CenteredEuler3DTransform", 3): sitk.Euler3DTransform,
    ("Rigid3DTransform", 3): partial(sitk.AffineTransform, 3),
    ("QuaternionRigidTransform", 3): partial(sitk.AffineTransform, 3),
    ("VersorTransform", 3): sitk.VersorTransform,
    ("VersorRigid3DTransform", 3): sitk.VersorRigid3DTransform,
    ("Similarity3DTransform", 3): sitk.Similarity3DTransform,
    ("ScaleVersor3DTransform", 3): sitk.ScaleVersor3DTransform,
    ("ScaleSkewVersor3DTransform", 3): sitk.ScaleSkewVersor3DTransform,
    ("ComposeScaleSkewVersor3DTransform", 3): sitk.ComposeScaleSkewVersor3DTransform,
}


def linear(kind: str, dimension: int, parameters: Floats, fixed: Floats) -> Transform:
    """The transform of one of ITK's linear classes.

    The fixed parameters are the centre and, for Euler angles in 3D, perhaps their order.
    """
    if kind == "IdentityTransform":
        return Affine(np.eye(dimension + 1))
    if (kind, dimension) not in _CLASSES:
        raise ValueError(f"its {dimension}D {kind} is not read. Convert it to a displacement field")
    transform = _CLASSES[kind, dimension]()
    count = transform.GetNumberOfParameters()
    if kind == "QuaternionRigidTransform":
        require_count(7, parameters, f"{kind}'s parameters")
        quaternion = parameters[:4]  # ITK does not normalise it, so its length scales.
        matrix = Rotation.from_quat(quaternion).as_matrix() * (quaternion @ quaternion)
        parameters = np.r_[matrix.ravel(), parameters[4:]]
    elif kind.startswith("Centered"):  # The centre is a parameter, before the translation.
        require_count(count + dimension, parameters, f"{kind}'s parameters")
        first, centre, translation = np.split(parameters, [count - dimension, count])
        parameters, fixed = np.r_[first, translation], np.r_[centre, fixed[dimension:]]
    elif kind.startswith("FixedCenter") and len(parameters) == count + dimension:
        parameters = parameters[:count]  # ITK saves room for a centre, which it never uses.
    elif kind == "ScaleLogarithmicTransform":
        parameters = np.exp(parameters)
    require_count(count, parameters, f"{kind}'s parameters")
    if isinstance(transform, sitk.Euler3DTransform) and len(fixed) == 4:
        transform.SetComputeZYX(bool(fixed[3]))
        fixed = fixed[:3]
    if kind.startswith("Scale") and count == dimension and not len(fixed):
        fixed = np.zeros(dimension)  # Older versions of ITK save no centre for a scaling.
    try:
        if kind != "TranslationTransform":
            require_count(dimension, fixed, f"{kind}'s centre")
            transform.SetCenter(fixed.tolist())
        transform.SetParameters(parameters.tolist())
    except RuntimeError as error:
        raise ValueError(f"its {kind} is impossible: {itk_io.error_message(error)}") from None
    return as_transform(transform)
