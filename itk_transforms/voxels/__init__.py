"""Images in memory: their arrays, what their values are, and how large their voxels."""
