"""Dense fields, the ITK transform, resampling and matching: adds SimpleITK."""
