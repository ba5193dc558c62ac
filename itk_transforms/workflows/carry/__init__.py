"""Files of geometry, carried whole through a transform: one module for each kind."""

from itk_transforms.workflows.carry.dispatch import carry

__all__ = ["carry"]
