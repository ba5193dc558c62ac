"""Landmarks and the Gaussian process: numpy and scipy only."""
