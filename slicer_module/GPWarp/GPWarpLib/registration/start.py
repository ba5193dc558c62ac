"""The transform node that the user chose as the start, as one of the library's transforms."""

import numpy as np

from GPWarpLib.registration import domain
from GPWarpLib.scene import frames, sampling, volumes
from itk_transforms import Grid


class Start:
    def __init__(self):
        self._stamp = self._transform = None
        self.warning = ""  # how the copy falls short of the node, if it does

    def get(self, session):
        """The transform, fixed to moving, or None. It is copied again only when it changes."""
        node, frame = session.parameters.start, session.frame
        if node is None:
            self._stamp, self._transform, self.warning = None, None, ""
            return None
        region = _region(session)
        times = [each.GetMTime() for each in frames.transforms_of([node])]
        stamp = node, times, frame.stamp(node), region.corners.tolist()
        if stamp != self._stamp:
            own = frames.between(node.GetParentTransformNode(), node)
            placement = frame.placement(node)
            warp = frames.chained(placement.GetInverse(), own, placement)
            self._transform, error = sampling.sampled(
                lambda points: frames.flip(frames.apply(warp, frames.flip(points))), region
            )
            self._stamp, self.warning = stamp, ""
            if error > sampling.NOTICEABLE:
                self.warning = (
                    f"{node.GetName()} is too rough to copy exactly: the start differs from it by "
                    f"up to {error:.1f} voxels."
                )
        return self._transform


def _region(session):
    """The fixed image's grid, or else a box around the fixed model or points."""
    parameters, frame = session.parameters, session.frame
    if session.volumes[0]:
        return volumes.grid_of(session.volumes[0], frame)
    node = parameters.fixed_volume or parameters.fixed_points
    points = domain.extent(node, frame) if node else ()
    if not len(points) or not np.ptp(points, axis=0).any():
        raise ValueError("Choose the fixed image, to say where the start is to be used.")
    return Grid.around(points, np.ptp(points, axis=0).max() / domain.NOMINAL_SIZE)
