"""A first, rough mapping from the images alone, in any pose."""

from itk_transforms.images.start.choice import start_steps

__all__ = ["start_steps"]
