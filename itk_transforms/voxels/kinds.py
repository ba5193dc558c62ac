"""What an image's values are, where its file or its Slicer node says so.

The kind is a metadata key of the SimpleITK image. Readers set it, `resample` passes it on, and
writers record it where the format can.
"""

from typing import Literal, cast, get_args

import numpy as np
import SimpleITK as sitk

Kind = Literal["labels", "intensities", "ct", "vectors", "tensors"]
ORIENTED = ("vectors", "tensors")
_KEY = "gpwarp_kind"


def declare(image: sitk.Image, kind: Kind | None) -> sitk.Image:
    """Say what the image holds, and return it. None says nothing.

    >>> import numpy as np
    >>> from itk_transforms import resample
    >>> labels = declare(sitk.GetImageFromArray(np.array([[0.0, 7.5]] * 2)), "labels")
    >>> resample(labels, sitk.TranslationTransform(2, [0.75, 0]), labels)[0, 0]
    7.5
    """
    if kind is None:
        return image
    if kind not in get_args(Kind):
        raise ValueError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
    if not can_hold(image, kind):
        raise ValueError(
            f"a {image.GetDimension()}D image of {image.GetNumberOfComponentsPerPixel()} x "
            f"{image.GetPixelIDTypeAsString()} cannot hold {kind}"
        )
    image.SetMetaData(_KEY, kind)
    return image


def declared(image: sitk.Image) -> Kind | None:
    """What the image is said to hold, or None."""
    return cast(Kind, image.GetMetaData(_KEY)) if image.HasMetaDataKey(_KEY) else None


def can_hold(image: sitk.Image, kind: Kind) -> bool:
    """Vectors and tensors need floating-point pixels with the right number of components."""
    if kind not in ORIENTED:
        return True
    axes, components = min(image.GetDimension(), 3), image.GetNumberOfComponentsPerPixel()
    fits = components == axes if kind == "vectors" else (axes == 3 and components == 6)
    return fits and np.issubdtype(sitk.GetArrayViewFromImage(image).dtype, np.floating)
