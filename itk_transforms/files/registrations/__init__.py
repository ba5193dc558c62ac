"""Other programs' registrations: one reader a program, and a fixed-to-moving transform from all."""

from itk_transforms.files.registrations.read import read_transform

__all__ = ["read_transform"]
