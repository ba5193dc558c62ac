"""Slicer's own slice and 3D views, rendered off screen, with a mouse."""

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

MANAGERS = (
    "vtkMRMLCrosshairDisplayableManager",
    "vtkMRMLMarkupsDisplayableManager",
    "vtkMRMLColorLegendDisplayableManager",
    "vtkMRMLScalarBarDisplayableManager",  # It sets the window and level.
    "vtkMRMLSegmentationsDisplayableManager2D",
    "vtkMRMLTransformsDisplayableManager2D",
)
MANAGERS_3D = (
    "vtkMRMLCameraDisplayableManager",
    "vtkMRMLModelDisplayableManager",
    "vtkMRMLMarkupsDisplayableManager",
)
UNSIZED = (100, 30)  # A Qt widget, before its layout has given it a size.


class _View:
    def __init__(self, application_logic, node, factory, managers):
        self.node = node
        self._renderer = vtk.vtkRenderer()
        self._window = vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._mouse = vtk.vtkGenericRenderWindowInteractor()
        self._mouse.SetRenderWindow(self._window)
        self._mouse.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        self._mouse.Initialize()
        factory.SetMRMLApplicationLogic(application_logic)
        for name in managers:
            if not factory.IsDisplayableManagerRegistered(name):
                factory.RegisterDisplayableManager(name)
        self._managers = factory.InstantiateDisplayableManagers(self._renderer)
        self._managers.SetMRMLDisplayableNode(node)

    def resize(self, size):
        self._window.SetSize(*size)

    def close(self):
        self._managers.SetMRMLDisplayableNode(None)
        self._window.Finalize()

    def render(self):
        self._window.Render()
        self._window.WaitForCompletion()

    def picture(self):
        """What the view shows, as [row, column, RGB] from the top left."""
        self.render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self._window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        return pixels.reshape(*self._window.GetSize()[::-1], 3)[::-1].copy()

    def hover(self, ras):
        self._mouse.SetEventInformation(*self.pixel(ras))
        self._mouse.MouseMoveEvent()

    def press(self, ras):
        self.render()  # Points are picked where they were last drawn.
        self.hover(ras)
        self._mouse.LeftButtonPressEvent()

    def release(self):
        self._mouse.LeftButtonReleaseEvent()

    def leave(self):
        self._mouse.LeaveEvent()

    def click(self, ras):
        self.press(ras)
        self.release()
        self.leave()

    def right_click(self, ras):
        self.hover(ras)
        self._mouse.RightButtonPressEvent()
        self._mouse.RightButtonReleaseEvent()
        self.leave()


class ThreeDView(_View):
    def __init__(self, application_logic, node):
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        super().__init__(application_logic, node, factory, MANAGERS_3D)
        self._style = slicer.vtkMRMLThreeDViewInteractorStyle()
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._mouse)

    def render(self):
        self._renderer.ResetCameraClippingRange()
        super().render()

    def pixel(self, ras):
        self._renderer.SetWorldPoint(*ras, 1)
        self._renderer.WorldToDisplay()
        return np.rint(self._renderer.GetDisplayPoint()[:2]).astype(int).tolist()


class SliceView(_View):
    def __init__(self, application_logic, node):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(application_logic)
        self.logic.SetMRMLScene(node.GetScene())
        self.logic.SetSliceNode(node)
        application_logic.GetSliceLogics().AddItem(self.logic)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        super().__init__(application_logic, node, factory, MANAGERS)
        self.resize(UNSIZED)

        self._mapper = vtk.vtkImageMapper()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._image = vtk.vtkActor2D()
        self._image.SetMapper(self._mapper)
        self._image.GetProperty().SetDisplayLocationToBackground()
        self._renderer.GetActiveCamera().ParallelProjectionOn()
        self._renderer.AddViewProp(self._image)
        self._style = slicer.vtkMRMLSliceViewInteractorStyle()
        self._style.SetSliceLogic(self.logic)
        self._style.SetDisplayableManagers(self._managers)
        self._style.SetInteractor(self._mouse)

    def resize(self, size):
        super().resize(size)
        self.logic.ResizeSliceNode(*size)

    def close(self):
        super().close()
        self.logic.SetMRMLScene(None)

    def render(self):
        connection = self.logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._image.SetVisibility(connection is not None)
        super().render()

    @property
    def layers(self):
        """The volume nodes behind, in front, and as labels."""
        layers = (
            self.logic.GetBackgroundLayer,
            self.logic.GetForegroundLayer,
            self.logic.GetLabelLayer,
        )
        return tuple(layer().GetVolumeNode() for layer in layers)

    @property
    def centre(self):
        """The RAS point in the middle of the view."""
        width, height, _ = self.node.GetDimensions()
        return np.array(self.node.GetXYToRAS().MultiplyPoint([width / 2, height / 2, 0, 1])[:3])

    def pixel(self, ras):
        """The pixel, from the bottom left, over a RAS point."""
        matrix = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return np.rint(np.linalg.solve(matrix, [*ras, 1])[:2]).astype(int).tolist()

    def scroll(self):
        self.hover(self.centre)
        self._mouse.MouseWheelForwardEvent()
        self.leave()
