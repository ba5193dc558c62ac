"""Registering many images at once: series, stacks, templates and atlases."""
