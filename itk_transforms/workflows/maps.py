"""The Jacobian and the uncertainty as images on the fixed grid, or on a slide's overview."""

from collections.abc import Iterable
from pathlib import Path

from itk_transforms.files.images import write_image
from itk_transforms.images.evaluation import Evaluation
from itk_transforms.images.evaluation.deformation import determinant_image
from itk_transforms.images.trust import uncertainty_image
from itk_transforms.inputs.image import Image

MAPS = ("jacobian", "uncertainty")


def map_names(kinds: Iterable[str]) -> list[str]:
    return [f"{kind}.nii.gz" for kind in dict.fromkeys(kinds)]


def write_maps(
    kinds: Iterable[str], evaluation: Evaluation, fixed: Image | None, folder: Path
) -> None:
    """The uncertainty is the 95% radius, in the unit of the report."""
    stored = fixed.on(fixed.stored).overview_grid if fixed else evaluation.domain
    domain = fixed.on(evaluation.domain).overview_grid if fixed else evaluation.domain
    for kind in set(kinds):
        if kind == "jacobian":
            image = determinant_image(evaluation.transform, domain)
        elif evaluation.mapping:
            image = uncertainty_image(evaluation.mapping, domain)
            image *= 1 / evaluation.unit()[1]
        else:
            raise ValueError("only a mapping.json, given alone, knows its uncertainty")
        write_image(stored.place(image), folder / map_names([kind])[0])
