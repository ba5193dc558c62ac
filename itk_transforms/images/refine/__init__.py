"""Letting the images supply more pairs, or correct one."""

from itk_transforms.images.refine.refinement import refine, refine_steps
from itk_transforms.images.refine.snapping import snap
from itk_transforms.images.refine.stage import match_steps

__all__ = ["match_steps", "refine", "refine_steps", "snap"]
