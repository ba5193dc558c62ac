"""Judging any registration, by the measures of AAPM TG-132 (Brock et al., 2017)."""

from itk_transforms.images.evaluation.evaluation import Evaluation
from itk_transforms.images.evaluation.inputs import evaluate

__all__ = ["Evaluation", "evaluate"]
