"""Moving the three views of each row together. The moving view follows through the mapping."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import slicer
import vtk

from GPWarpLib.interface import cameras, layout
from GPWarpLib.registration import assessment
from GPWarpLib.scene import frames, nodes, volumes
from itk_transforms.points.linear import least_squares

_SAMPLES = 64  # Points across the image, from which its overall turn is taken.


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
        self._rows, self._cameras = [], {}
        self._steering = False

    def update(self):
        """Take the views as they are now for the starting point."""
        self._rows = layout.rows(self._session.scene)
        self._cameras = {view: _Camera.of(view) for row in self._rows for view in row}
        self._observers.watch((view, vtk.vtkCommand.ModifiedEvent) for view in self._cameras)

    def stop(self):
        self._observers.watch([])

    @contextlib.contextmanager
    def unlinked(self):
        """Change views without the others following."""
        was, self._steering = self._steering, True
        try:
            yield
        finally:
            self._steering = was
            self.update()

    @staticmethod
    @contextlib.contextmanager
    def in_place(view):
        """Keep a view's centre where it is."""
        centre = _Camera.of(view).centre
        yield
        view.JumpSliceByCentering(*centre)

    def jump(self, fixed, moving):
        """Centre the views on a point each, in world RAS. One of them may be None."""
        if moving is None:
            moving = self._corresponding_point(fixed, to_moving=True)
        if fixed is None:
            fixed = self._corresponding_point(moving, to_moving=False)
        # Slicer's own views have the column None. Every column that is not named goes to `fixed`.
        targets = {layout.MOVING: moving, None: moving if fixed is None else fixed}
        with self.unlinked():
            self._turn_moving_views()
            for view in self._cameras or nodes.of_class(self._session.scene, "vtkMRMLSliceNode"):
                if (target := targets.get(layout.column_of(view), fixed)) is not None:
                    view.JumpSliceByCentering(*target)
        self._face(fixed, moving)

    def reveal(self, fixed, moving):
        """Show a moving point at the place in its view that a fixed point has in the fixed view."""
        with self.unlinked():
            self._turn_moving_views()
            for row in self._rows:
                for view in row[0], row[2]:  # The fixed and the result view.
                    view.JumpSliceByOffsetting(*fixed)
                first, second = _Camera.of(row[0]), _Camera.of(row[1])
                offset = (first.centre - fixed) @ first.axes[:, :2] * second.width / first.width
                row[1].JumpSliceByCentering(*(moving + second.axes[:, :2] @ offset))
        self._face(None, moving)

    def _face(self, fixed, moving):
        for row in layout.rows(self._session.scene, layout.MODELS):
            for view, point in zip(row, (fixed, moving, fixed), strict=True):
                if point is not None:
                    cameras.face(view, point)

    def realign(self):
        """Make the moving and result views show what the fixed views do."""
        with self.unlinked():
            for fixed, moving, result in layout.rows(self._session.scene):
                camera = _Camera.of(fixed)
                self._turn(moving, camera.axes, across=True)
                result.JumpSliceByCentering(*camera.centre)
                if (centre := self._corresponding_point(camera.centre, to_moving=True)) is not None:
                    moving.JumpSliceByCentering(*centre)

    def _on_view_changed(self, view, _event):
        if self._steering or self._session.scene.IsBatchProcessing():
            return
        before, now = self._cameras[view], _Camera.of(view)
        row = next(row for row in self._rows if view in row)
        with self.unlinked():
            if self._session.parameters.link_views and before.pixels == now.pixels:
                for other in (each for each in row if each is not view):
                    self._follow(other, view, before, now)

    def _follow(self, view, leader, before, now):
        """Repeat in a view the change from `before` to `now` that its leader has made."""
        is_moving = layout.column_of(view) == layout.MOVING
        is_led_by_moving = layout.column_of(leader) == layout.MOVING
        across = is_moving or is_led_by_moving
        if not np.isclose(now.width, before.width):
            width, height, depth = view.GetFieldOfView()
            zoom = now.width / before.width
            view.SetFieldOfView(width * zoom, height * zoom, depth)
        turned = not np.allclose(now.axes, before.axes)
        if turned:
            self._turn(view, now.axes, across)
        # While a partner is being looked for, its first point must stay in sight.
        waiting_pair, leading_side = self._session.waiting_pair, 1 if is_led_by_moving else 0
        if across and waiting_pair and waiting_pair.unplaced == [leading_side]:
            return
        if turned or not np.allclose(now.centre, before.centre):
            centre = self._corresponding_point(now.centre, is_moving) if across else now.centre
            if centre is not None:
                view.JumpSliceByCentering(*centre)

    def _turn_moving_views(self):
        if self._session.parameters.turn_view:
            for fixed, moving, _ in self._rows:
                self._turn(moving, _Camera.of(fixed).axes, across=True)

    def _turn(self, view, axes, across):
        """Give a view the axes of another, which is on the other side if `across`."""
        is_moving = layout.column_of(view) == layout.MOVING
        rotation = self._rotation() if across else None
        if rotation is not None:
            axes = (rotation if is_moving else rotation.T) @ axes
        matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
        matrix[:3, :3] = axes
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), matrix)
        view.UpdateMatrices()
        volume = self._session.volumes[1 if is_moving else 0]
        if across and rotation is None and volume and volumes.is_flat(volume):
            view.RotateToVolumePlane(volume)

    def _rotation(self):
        """The turn from fixed to moving in world RAS, or None if the views are not to follow it."""
        session = self._session
        if not (session.parameters.turn_view and assessment.can_predict(session)):
            return None
        points = session.region.at_most(_SAMPLES).points()
        moved = frames.apply(self._moving_to_world(), frames.flip(session.mapping(points)))
        return least_squares(session.frame.to_world(points), moved, "rigid")[:3, :3]

    def _corresponding_point(self, point, to_moving):
        """The matching place in the other image's view, or None if it is not known."""
        session, frame = self._session, self._session.frame
        if point is None or session.mapping is None:
            return None
        if frame.follows(session.parameters.moving_points):
            return point
        shown = self._moving_to_world()
        if to_moving:
            return frames.apply(shown, frames.flip(session.mapping(frame.from_world(point))))[0]
        with warnings.catch_warnings(action="ignore"):
            found = session.mapping.inverse(frames.flip(frames.apply(shown.GetInverse(), point)))
        return frame.to_world(found)[0] if np.isfinite(found).all() else None

    def _moving_to_world(self):
        """The moving view shows its image under the warp that the moving points are under."""
        frame = self._session.frame
        warp = frame.warp_of(self._session.parameters.moving_points)
        return frames.between(warp or frame.parent, None)
