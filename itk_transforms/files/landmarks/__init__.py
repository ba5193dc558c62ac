"""Landmark files. Each format has a small reader, and all of them give points in LPS."""

from itk_transforms.files.landmarks.read import read_landmarks, read_pairs
from itk_transforms.files.landmarks.write import write_landmarks

__all__ = ["read_landmarks", "read_pairs", "write_landmarks"]
