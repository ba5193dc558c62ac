"""MRML nodes, which are in RAS, as the library's objects, which are in LPS, and back."""
