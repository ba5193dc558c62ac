"""Drawn structures, which guide a registration together with the images."""
