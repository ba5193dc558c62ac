"""The function that a fit produces, at points and on lattices."""
