"""gpwarp: landmark registration with a Gaussian process.

Points are in ITK's physical space (LPS), and mappings run from fixed to moving, as ITK resamples.
"""

__version__ = "0.1.0"
