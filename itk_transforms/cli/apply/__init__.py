"""The job of `gpwarp apply`: carry images and points across with a saved mapping."""

from itk_transforms.cli.apply.application import Application

__all__ = ["Application"]
