"""Letting the images supply more pairs, or correct one."""

from itk_transforms.images.refine.refinement import refine, refine_steps
from itk_transforms.images.refine.snapping import snap

__all__ = ["refine", "refine_steps", "snap"]
