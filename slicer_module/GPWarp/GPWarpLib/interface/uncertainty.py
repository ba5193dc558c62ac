"""The uncertainty map, as a coloured volume with a legend."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk

from GPWarpLib.registration import assessment
from GPWarpLib.scene import filling, frames, nodes
from itk_transforms import uncertainty_image
from itk_transforms.images.colours import UNCERTAINTY, uncertainty_range

NODES = 100_000  # The map is smooth, and Slicer interpolates it.


class UncertaintyMap:
    def __init__(self, session):
        self._session = session
        self._node = self._colours = self._shown = None

    def show(self):
        """The map's node, or None if it is not wanted or there is no fit."""
        session = self._session
        if not (session.parameters.show_uncertainty and assessment.has_uncertainty(session)):
            return self.remove()
        if not nodes.in_scene(self._node):
            self._create()
        region = session.region
        wanted = session.revision, region.corners.tolist()
        if wanted != self._shown:
            image = uncertainty_image(session.mapping, region.at_most(NODES))
            filling.set_image(self._node, image)
            ends = uncertainty_range(sitk.GetArrayViewFromImage(image))
            self._node.GetDisplayNode().SetWindowLevelMinMax(*ends)
            self._shown = wanted
        frames.put_under(self._node, session.frame.parent)
        return self._node

    def remove(self):
        nodes.remove(self._node)
        nodes.remove(self._colours)
        self._node = self._colours = None

    def _create(self):
        self.remove()
        scene, ramp = self._session.scene, vtk.vtkColorTransferFunction()
        for value, colour in zip(np.linspace(0, 255, len(UNCERTAINTY)), UNCERTAINTY, strict=True):
            ramp.AddRGBPoint(value, *colour)
        self._colours = nodes.add_scratch(scene, "vtkMRMLProceduralColorNode", "Uncertainty")
        self._colours.SetAndObserveColorTransferFunction(ramp)
        self._node = nodes.add_scratch(scene, "vtkMRMLScalarVolumeNode", "95% radius")
        self._shown = None
        display = self._node.GetDisplayNode()
        display.AutoWindowLevelOff()
        display.SetAndObserveColorNodeID(self._colours.GetID())
        legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(self._node)
        legend.SaveWithSceneOff()
        legend.SetTitleText("mm")
