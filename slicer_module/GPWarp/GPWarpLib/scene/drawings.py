"""Segmentations and label maps, as the library's masks and structures.

Each reader is a function that leaves the scene alone, so another thread may call it.
"""

import slicer
import vtk

from GPWarpLib.scene import nodes, volumes
from itk_transforms.inputs.structures import masks_in

SEGMENTATION = "vtkMRMLSegmentationNode"


def mask_reader(node, frame):
    """All that is drawn in a node as one image; or None, if there is no node."""
    labels = _merged(node) if nodes.is_a(node, SEGMENTATION) else node
    return volumes.reader(labels, frame, node) if volumes.has_voxels(labels) else lambda: None


def structures_reader(node, frame, with_hidden):
    """A label map; or a mask for each segment, by its name; or None."""
    if not nodes.is_a(node, SEGMENTATION):
        return mask_reader(node, frame)
    node.CreateBinaryLabelmapRepresentation()
    segmentation, display, layers = node.GetSegmentation(), node.GetDisplayNode(), {}
    for key in segmentation.GetSegmentIDs():
        is_wanted = with_hidden or not display or display.GetSegmentVisibility(key)
        layer = node.GetBinaryLabelmapInternalRepresentation(key)
        if is_wanted and layer and not layer.IsEmpty():
            segment = segmentation.GetSegment(key)
            layers.setdefault(layer, {})[str(segment.GetLabelValue())] = segment.GetName()
    names = [name for by_value in layers.values() for name in by_value.values()]
    if not names:
        raise ValueError(f"{node.GetName()} shows no painted segment. Paint or show one first.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"{node.GetName()} has two segments called {twice[0]}. Rename one.")
    readers = [volumes.reader(_as_volume(layer), frame, node) for layer in layers]
    return lambda: {
        by_value[value]: mask
        for read, by_value in zip(readers, layers.values(), strict=True)
        for value, mask in masks_in(read(), "segments'").items()
        if value in by_value
    }


def _merged(segmentation):
    labels = slicer.vtkOrientedImageData()
    union = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_PADDED
    if segmentation.GetSegmentation().GetNumberOfSegments():
        segmentation.CreateBinaryLabelmapRepresentation()
        segmentation.GenerateMergedLabelmapForAllSegments(labels, union)
    if labels.IsEmpty():
        raise ValueError(f"{segmentation.GetName()} is empty. Paint a segment in it first.")
    return _as_volume(labels)


def _as_volume(labels):
    """A label map node, outside the scene, that shares the voxels of a segmentation's image."""
    volume = slicer.vtkMRMLLabelMapVolumeNode()
    matrix, data = vtk.vtkMatrix4x4(), vtk.vtkImageData()
    labels.GetImageToWorldMatrix(matrix)
    data.SetExtent(labels.GetExtent())
    data.GetPointData().SetScalars(labels.GetPointData().GetScalars())
    volume.SetIJKToRASMatrix(matrix)
    volume.SetAndObserveImageData(data)
    return volume
