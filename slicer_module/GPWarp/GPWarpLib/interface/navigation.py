"""Moving the three views together. The moving view follows through the mapping."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import slicer
import vtk

from GPWarpLib.interface import layout
from GPWarpLib.registration.assessment import ENOUGH
from GPWarpLib.scene import frames, nodes, volumes
from itk_transforms.points.linear import least_squares


class _Camera(NamedTuple):
    centre: np.ndarray  # world RAS
    axes: np.ndarray
    width: float
    pixels: tuple

    @classmethod
    def of(cls, view):
        pixels = view.GetDimensions()[:2]
        centre = view.GetXYToRAS().MultiplyPoint([pixels[0] / 2, pixels[1] / 2, 0, 1])[:3]
        axes = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, :3]
        return cls(np.array(centre), axes, view.GetFieldOfView()[0], pixels)


class Navigation:
    def __init__(self, session):
        self._session = session
        self._observers = nodes.Observers(self._on_view_changed)
        self._cameras = {}
        self._steering = False

    def update(self):
        """Take the views as they are now for the starting point."""
        self._cameras = {view: _Camera.of(view) for view in layout.slice_nodes(self._session.scene)}
        self._observers.watch((view, vtk.vtkCommand.ModifiedEvent) for view in self._cameras)

    def stop(self):
        self._observers.watch([])

    @contextlib.contextmanager
    def unlinked(self):
        self._steering = True
        try:
            yield
        finally:
            self._steering = False
            self.update()

    def jump(self, fixed, moving):
        """Centre the views on a point each, in world RAS. One of them may be None."""
        views = layout.slice_nodes(self._session.scene)
        moving = self._across(fixed, to_moving=True) if moving is None else moving
        fixed = self._across(moving, to_moving=False) if fixed is None else fixed
        if not views:
            views = nodes.of_class(self._session.scene, "vtkMRMLSliceNode")
            targets = [moving if fixed is None else fixed] * len(views)
        else:
            targets = fixed, moving, fixed
        with self.unlinked():
            self._turn_moving_view()
            for view, target in zip(views, targets, strict=True):
                if target is not None:
                    view.JumpSliceByCentering(*target)

    def reveal(self, fixed, moving):
        """Show a moving point at the place in its view that a fixed point has in the fixed view."""
        if views := layout.slice_nodes(self._session.scene):
            with self.unlinked():
                self._turn_moving_view()
            first, second = _Camera.of(views[0]), _Camera.of(views[1])
            offset = (first.centre - fixed) @ first.axes[:, :2] * second.width / first.width
            with self.unlinked():
                views[1].JumpSliceByCentering(*(moving + second.axes[:, :2] @ offset))

    def realign(self):
        """Make the moving view show what the fixed view does."""
        if views := layout.slice_nodes(self._session.scene):
            fixed = _Camera.of(views[0])
            with self.unlinked():
                self._turn(views[1], fixed.axes, across=True)
            self.jump(fixed.centre, None)

    def _on_view_changed(self, view, _event):
        if self._steering or self._session.scene.IsBatchProcessing():
            return
        before, now = self._cameras[view], _Camera.of(view)
        with self.unlinked():
            if self._session.parameters.link_views and before.pixels == now.pixels:
                for other in self._cameras.keys() - {view}:
                    self._follow(other, view, before, now)

    def _follow(self, view, leader, before, now):
        names = view.GetLayoutName(), leader.GetLayoutName()
        across = layout.MOVING in names
        if not np.isclose(now.width, before.width):
            width, height, depth = view.GetFieldOfView()
            zoom = now.width / before.width
            view.SetFieldOfView(width * zoom, height * zoom, depth)
        turned = not np.allclose(now.axes, before.axes)
        if turned:
            self._turn(view, now.axes, across)
        # While a partner is being looked for, its first point must stay in sight.
        searching = [pair.unplaced[0] for pair in self._session.pairs if pair.waiting][:1]
        if across and searching == [names[1] == layout.MOVING]:
            return
        if turned or not np.allclose(now.centre, before.centre):
            centre = self._across(now.centre, names[0] == layout.MOVING) if across else now.centre
            if centre is not None:
                view.JumpSliceByCentering(*centre)

    def _turn_moving_view(self):
        views = layout.slice_nodes(self._session.scene)
        if views and self._session.parameters.turn_view:
            self._turn(views[1], _Camera.of(views[0]).axes, across=True)

    def _turn(self, view, axes, across):
        """Give a view the axes of another, which is on the other side if `across`."""
        is_moving = view.GetLayoutName() == layout.MOVING
        rotation = self._rotation() if across else None
        if rotation is not None:
            axes = (rotation if is_moving else rotation.T) @ axes
        matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
        matrix[:3, :3] = axes
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), matrix)
        view.UpdateMatrices()
        volume = self._session.volumes[is_moving]
        if across and rotation is None and volume and volumes.is_flat(volume):
            view.RotateToVolumePlane(volume)

    def _rotation(self):
        """The turn from fixed to moving in world RAS, or None if the views are not to follow it."""
        session, mapping, frame = self._session, self._session.mapping, self._session.frame
        wanted = session.parameters.turn_view and len(session.fitted) >= ENOUGH
        if not wanted or frame.warps(session.parameters.moving_points):
            return None
        sides = (frame.to_world(side[mapping.inliers]) for side in (mapping.fixed, mapping.moving))
        return least_squares(*sides, "rigid")[:3, :3]

    def _across(self, point, to_moving):
        """The matching place in the other image's view, or None if it is not known."""
        session, frame = self._session, self._session.frame
        if point is None or session.mapping is None:
            return None
        if frame.warps(session.parameters.moving_points):
            return point
        with warnings.catch_warnings(action="ignore"):
            through = session.mapping if to_moving else session.mapping.inverse
            result = through(frame.from_world(point))
        return frame.to_world(result)[0] if np.isfinite(result).all() else None


def world_position(node, position):
    """A position in a list's own coordinates as world RAS. None stays None."""
    to_world = frames.between(node.GetParentTransformNode(), None)
    return None if position is None else frames.apply(to_world, position)[0]
