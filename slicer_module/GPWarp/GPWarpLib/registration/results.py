"""What the user takes away: warped nodes."""

from functools import partial

import numpy as np

from GPWarpLib.registration.background import in_background
from GPWarpLib.scene import filling, frames, nodes, sequences, volumes
from GPWarpLib.scene.sequences import SEQUENCE
from itk_transforms import CheckError, resample
from itk_transforms.images.steps import between, run_to_end


def apply_transform(session, node):
    """Put a node under the transform, in place of any earlier warp and above its other parents."""
    transform, parameters = output_node(session), session.parameters
    if node.IsA(SEQUENCE):
        node = sequences.proxy_of(node)
    if node is None:
        raise ValueError("The sequence is not shown. Add it to a browser in the Sequences module.")
    fixed = [parameters.fixed_points, parameters.fixed_volume]
    if node in fixed:
        raise ValueError(f"{node.GetName()} is fixed. Choose data from the moving side.")
    if session.frame.follows(node):
        return
    while warp := session.frame.warp_of(node):
        below = next(
            n for n in [node, *frames.ancestors(node)] if n.GetParentTransformNode() is warp
        )
        frames.put_under(below, warp.GetParentTransformNode())
    # The transform goes below the parents that the node shares with the fixed side.
    above_fixed = [each for one in fixed for each in frames.ancestors(one)]
    chain = [node, *frames.ancestors(node)]
    top = [each for each in chain if each not in above_fixed][-1]
    shared = top.GetParentTransformNode()
    if shared is not session.frame.parent:
        if frames.is_in_use(session.scene, transform):
            session.output.release()
            transform = output_node(session)
        frames.put_under(transform, shared)
    frames.put_under(top, transform)
    session.update()


def resample_volume(session, volume):
    """A new volume: this one, warped onto the fixed image's grid. A sequence gives a sequence."""
    return run_to_end(resample_steps(session, volume))


def resample_steps(session, node):
    """`resample_volume` in steps, which yield the fraction done. The last adds the result."""
    output_node(session)
    scene, frame, fixed, mapping = session.scene, session.frame, session.volumes[0], session.mapping
    sources, shown = [node], node
    if node.IsA(SEQUENCE):
        sources, shown = sequences.frames_of(node), sequences.proxy_of(node)
    if not sources or not all(map(volumes.has_voxels, sources)):
        raise ValueError(f"{node.GetName()} is not an image. Press Apply transform instead.")
    if sources[0].IsA(volumes.GRADIENTS):
        raise ValueError(
            "Diffusion gradients cannot follow a warp. Estimate tensors, and warp those."
        )
    if fixed is None:
        raise ValueError("Choose the fixed image first: the result is made on its grid.")
    grid, revision, warped = volumes.grid_of(fixed, frame), session.revision, []
    for number, source in enumerate(sources):
        read = volumes.reader(source, frame, shown)
        check = not _is_on_moving_grid(session, source, shown)
        steps = in_background(partial(_resampled, read, mapping, grid, check, node.GetName()))
        share = number / len(sources), (number + 1) / len(sources)
        warped.append((yield from between(*share, steps)))
        if session.revision != revision or not nodes.in_scene(node):
            raise ValueError("Resampling stopped, because its input changed. Press Resample again.")

    volume = filling.add_like(scene, sources[0], shown, f"{node.GetName()} warped", warped[0])
    result = sequences.add_volumes(node, volume, warped) if node.IsA(SEQUENCE) else volume
    frames.put_under(volume, frame.parent)
    session.resampled = volume, revision
    return result


def _is_on_moving_grid(session, volume, placed_as):
    """Whether a volume has the moving image's present grid.

    It is then on the moving side, however that image was cropped or resampled since Register.
    """
    if (moving := session.volumes[1]) is None:
        return False
    own = volumes.grid_of(volume, session.frame, placed_as)
    other = volumes.grid_of(moving, session.frame)
    return own.size == other.size and np.allclose(own.corners, other.corners, atol=1e-3)


def _resampled(read, mapping, grid, check, name, progress):
    try:
        return filling.for_vtk(resample(read(), mapping, grid, check=check, progress=progress))
    except CheckError:
        raise ValueError(
            f"{name} does not seem to be on the moving side: it has the fixed image's very grid, "
            "or lies outside the moving image. To warp it anyway, press Apply transform."
        ) from None


def output_node(session):
    """The output node, up to date, and made again if it was deleted."""
    session.update()
    if session.mapping is None:
        raise ValueError("Press Register, or place a few pairs, first.")
    if session.parameters.transform is None:
        session.output.release()
        session.update()
    return session.parameters.transform
