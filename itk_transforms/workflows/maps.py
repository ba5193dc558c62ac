"""The Jacobian and the uncertainty as images on the fixed grid."""

from collections.abc import Iterable
from pathlib import Path

from itk_transforms.files.images import write_image
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.deformation import determinants
from itk_transforms.images.trust import uncertainty_image
from itk_transforms.inputs.image import Image

MAPS = ("jacobian", "uncertainty")


def map_names(kinds: Iterable[str]) -> list[str]:
    return [f"{kind}.nii.gz" for kind in dict.fromkeys(kinds)]


def write_maps(kinds: Iterable[str], found: Evaluation, fixed: Image | None, folder: Path) -> None:
    """The uncertainty is the 95% radius, in the unit of the report."""
    for kind in set(kinds):
        if kind == "jacobian":
            image = determinants(found.transform, found.domain)
        elif found.mapping:
            image = uncertainty_image(found.mapping, found.domain)
            image *= 1 / found.unit()[1]
        else:
            raise ValueError("only a mapping.json, given alone, knows its uncertainty")
        write_image(
            (fixed.stored if fixed else found.domain).place(image), folder / map_names([kind])[0]
        )
