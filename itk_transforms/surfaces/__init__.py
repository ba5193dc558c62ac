"""Registering meshes and point clouds, with numpy and scipy alone."""
