"""VTK's own meshes, .vtk, .vtp and .vtu, read and written by VTK in a process of its own."""
