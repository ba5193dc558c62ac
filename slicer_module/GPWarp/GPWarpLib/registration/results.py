"""What the user takes away: warped nodes, and files."""

import dataclasses

import numpy as np
import slicer

from GPWarpLib.scene import frames, volumes
from itk_transforms.atomic import atomic
from itk_transforms.images.resample import resample


def apply_transform(session, node):
    """Put a node under the transform, keeping the parent transforms that it has."""
    transform, parameters = _transform(session), session.parameters
    fixed = [parameters.fixed_points, parameters.fixed_volume]
    if node in fixed:
        raise ValueError(f"{node.GetName()} is fixed. Choose data from the moving side.")
    if session.frame.warps(node):
        return
    above_fixed = [each for one in fixed for each in frames.ancestors(one)]
    chain = [node, *frames.ancestors(node)]
    top = [each for each in chain if each not in above_fixed][-1]
    shared = top.GetParentTransformNode()
    if shared is not session.frame.parent:
        session.output.release_if_used()
        session.update()
        transform = _transform(session)
        frames.put_under(transform, shared)
    frames.put_under(top, transform)
    session.update()


def resample_volume(session, volume):
    """A new volume: this one, warped onto the fixed image's grid."""
    _transform(session)
    frame, fixed = session.frame, session.volumes[0]
    if not volume.IsA("vtkMRMLVolumeNode") or volume.GetImageData() is None:
        raise ValueError(f"{volume.GetName()} is not an image. Press Apply transform instead.")
    if volume.IsA("vtkMRMLDiffusionWeightedVolumeNode"):
        raise ValueError(
            "Diffusion gradients cannot follow a warp. Estimate tensors, and warp those."
        )
    if fixed is None:
        raise ValueError("Choose the fixed image first: the result is made on its grid.")
    warped = resample(
        volumes.image_of(volume, frame), session.mapping, volumes.grid_of(fixed, frame)
    )
    name = session.scene.GetUniqueNameByString(f"{volume.GetName()} warped")
    result = session.scene.AddNewNodeByClass(volume.GetClassName(), name)
    volumes.copy_display(volume, result)  # First, so that Slicer computes no histogram.
    result.SetVoxelVectorType(volume.GetVoxelVectorType())
    volumes.set_image(result, warped)
    frames.put_under(result, frame.parent)
    return result


def save_transform(session, path):
    """Write the transform node as Slicer's Save does, for ITK and SimpleITK."""
    transform = _transform(session)
    storage = slicer.vtkMRMLTransformStorageNode()
    with atomic(path) as scratch:
        storage.SetFileName(str(scratch))
        if not storage.WriteData(transform):
            raise OSError(f"Slicer could not write {path}. Choose a name that ends in .h5 or .tfm.")


def export_mapping(session, path):
    """Write the mapping between the two images' files, which know nothing of parent transforms."""
    _transform(session)
    given = session.input
    sides = [
        frames.flip(session.frame.to_node(volume, points)) if volume else points
        for volume, points in zip(session.volumes, (given.fixed, given.moving), strict=True)
    ]
    pictures = all(volume and volumes.is_flat(volume) for volume in session.volumes)
    if pictures and np.allclose(np.array(sides)[..., 2], 0, atol=1e-3):
        sides = [points[:, :2] for points in sides]
    wanted = dataclasses.replace(given, fixed=sides[0], moving=sides[1])
    (session.mapping if wanted.digest == given.digest else wanted.fit()).save(path)


def _transform(session):
    session.update()
    if session.mapping is None:
        raise ValueError("Place a few pairs first.")
    return session.parameters.transform
