"""The dense stage: every voxel is an observation, under a Markov prior."""
