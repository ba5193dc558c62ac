"""The deformed grid, which Slicer draws from a display node of the transform."""

from GPWarpLib.interface import layout
from GPWarpLib.scene import nodes

YELLOW = (1.0, 0.85, 0.2)
LINES = 16  # Across the image.
STEPS = 4  # Straight pieces between two crossings.


class DeformedGrid:
    def __init__(self, session):
        self._session = session
        self._display = self._colours = self._subject = None

    def update(self):
        session, transform = self._session, self._session.parameters.transform
        views = [row[2] for row in layout.rows(session.scene)]
        if not (session.parameters.show_grid and session.mapping and transform and views):
            return self.remove()
        region = session.region
        subject = transform, views, (region.spacing * region.size).max() / LINES
        if subject != self._subject or not nodes.in_scene(self._display):
            self.remove()  # A view that has begun to draw a grid never stops.
            self._create(*subject)
            self._subject = subject

    def remove(self):
        nodes.remove(self._display)
        nodes.remove(self._colours)
        self._display = self._colours = self._subject = None

    def _create(self, transform, views, spacing):
        scene = self._session.scene
        # Without colours of its own, Slicer adds some while it draws, and may crash in doing so.
        self._colours = nodes.add_scratch(scene, "vtkMRMLProceduralColorNode", "GPWarp grid")
        self._colours.GetColorTransferFunction().AddRGBPoint(0, *YELLOW)
        self._display = grid = nodes.add_scratch(
            scene, "vtkMRMLTransformDisplayNode", "GPWarp grid"
        )
        grid.SetAndObserveColorNodeID(self._colours.GetID())
        grid.SetScalarVisibility(False)
        grid.SetColor(YELLOW)
        grid.SetVisualizationMode(grid.VIS_MODE_GRID)
        grid.SetGridSpacingMm(spacing)
        grid.SetGridResolutionMm(spacing / STEPS)
        grid.SetViewNodeIDs([view.GetID() for view in views])
        grid.SetVisibility(True)
        grid.SetVisibility2D(True)
        transform.AddAndObserveDisplayNodeID(grid.GetID())
