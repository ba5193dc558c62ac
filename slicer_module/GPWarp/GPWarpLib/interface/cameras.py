"""The cameras of the 3D views in which models are shown."""

import numpy as np
import vtk
from scipy.spatial.transform import Rotation

from GPWarpLib.interface.framing import FRAMED
from GPWarpLib.scene import nodes


class CameraLink:
    """Keeps two views' cameras alike. Slicer's own switch would link all of its 3D views."""

    def __init__(self):
        self._observers = nodes.Observers(self._on_moved)
        self._cameras, self._steering = [], False

    def join(self, views):
        """Link these views, and no others."""
        self._cameras = list(filter(None, map(_camera_of, views)))
        self._observers.watch((each, vtk.vtkCommand.ModifiedEvent) for each in self._cameras)

    def _on_moved(self, leader, _event):
        if self._steering:
            return
        self._steering = True
        for camera in self._cameras:
            if camera is not leader:
                camera.GetCamera().DeepCopy(leader.GetCamera())
                camera.GetCamera().Modified()
        self._steering = False


def frame_model(view, model):
    """Point a 3D view's camera at a model, from the front, if it has not been before."""
    camera = _camera_of(view)
    if model and camera and view.GetNodeReference(FRAMED) is not model:
        view.SetNodeReferenceID(FRAMED, model.GetID())
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        bounds = np.zeros(6)
        model.GetRASBounds(bounds)
        low, high = bounds[::2], bounds[1::2]
        centre, size = (low + high) / 2, np.linalg.norm(high - low)
        distance = size / np.tan(np.radians(camera.GetViewAngle()) / 2)  # Views are narrow.
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*np.add(centre, (0, distance, 0)))
        camera.SetViewUp(0, 0, 1)
        camera.ResetClippingRange()


def face(view, point):
    """Turn a 3D view's camera about its model, until a point is in front."""
    if camera := _camera_of(view):
        centre = np.array(camera.GetFocalPoint())
        to_camera, to_point = camera.GetPosition() - centre, point - centre
        if to_point.any():
            turn, _ = Rotation.align_vectors(to_point, to_camera)
            camera.SetPosition(*centre + turn.apply(to_camera))
            camera.SetViewUp(*turn.apply(camera.GetViewUp()))
            camera.ResetClippingRange()


def _camera_of(view):
    cameras = nodes.of_class(view.GetScene(), "vtkMRMLCameraNode")
    return next((each for each in cameras if each.GetLayoutName() == view.GetLayoutName()), None)
