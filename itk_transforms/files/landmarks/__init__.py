"""Landmark files: one small reader a format, and LPS points from all of them."""

from itk_transforms.files.landmarks.read import read_landmarks, read_pairs
from itk_transforms.files.landmarks.write import write_landmarks

__all__ = ["read_landmarks", "read_pairs", "write_landmarks"]
