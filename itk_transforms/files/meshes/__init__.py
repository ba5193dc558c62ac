"""Meshes and point clouds: what reading a surface and carrying its file have in common."""
