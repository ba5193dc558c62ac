"""The Orientation tag (274) of TIFF 6.0 and EXIF, which says how to set a picture upright."""

BACKWARDS = {2: "X", 3: "XY", 4: "Y", 6: "Y", 7: "XY", 8: "X"}  # The stored axes to reverse.
SIDEWAYS = (5, 6, 7, 8)  # For these, rows and columns are then exchanged.
