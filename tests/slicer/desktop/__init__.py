"""As much of desktop Slicer as can run without it: real MRML, slice views and Qt.

pythonqt.py      PySide6 made to behave like PythonQt, Slicer's binding
widgets.py       stand-ins for the Slicer and CTK widgets that the module uses
modules.py       stand-ins for the base classes of a scripted module
view.py          real slice and 3D views, off screen, with a mouse
application.py   all of it, put where a module looks for it
user.py          someone at the module's panel
"""
