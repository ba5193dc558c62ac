"""Dense registration: a Gaussian process on a lattice, with every voxel as an observation."""

from itk_transforms.images.dense.stage import dense_steps, error_steps

__all__ = ["dense_steps", "error_steps"]
