"""Measures of how alike two images are, under their published names."""
