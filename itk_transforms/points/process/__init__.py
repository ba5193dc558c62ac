"""The Gaussian process: kernels, regression and calibration."""
