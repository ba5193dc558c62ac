"""DICOM: series in, and warped series and registration objects out."""
