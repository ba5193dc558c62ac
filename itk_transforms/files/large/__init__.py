"""Images larger than memory: OME-Zarr and tiled TIFF, read in parts and warped block by block."""
