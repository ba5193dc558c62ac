"""Noticing that a node was hardened, for which Slicer has no event."""

from GPWarpLib.scene import frames, markups, volumes


class Hardening:
    def __init__(self):
        self._seen = {}

    def follow(self, session):
        """Adapt the session to what the user has hardened or edited.

        No such change may be undone, and nothing may be warped twice. It returns whether a point
        list was hardened.
        """
        parameters, transform = session.parameters, session.parameters.transform
        lists = session.points.nodes
        images = [v or model for v, model in zip(session.volumes, session.models, strict=True)]
        hardened = self._notice([*images, *lists, parameters.data])

        def hardened_under(node, test):
            """Whether a node was hardened under a transform that passes the test."""
            return any(map(test, hardened.get(node, ())))

        def is_warp(each):
            return each in (transform, parameters.start) or each.GetAttribute(frames.OUTPUT)

        def is_nonlinear(each):
            return not each.IsLinear()

        if session.output.edited or transform in hardened.get(lists[1], ()):
            why = "it was edited" if session.output.edited else "the moving points were hardened"
            session.notice = f"{transform.GetName()} no longer follows the pairs, because {why}."
            session.output.release()
        if hardened_under(parameters.data, is_warp):
            parameters.data = None
        if hardened_under(lists[1], is_warp):
            parameters.start = None
            session.automatic.set(None)
        elif hardened_under(images[1], is_warp):
            parameters.moving_volume = None
            session.notice = (
                f"{images[1].GetName()} was hardened, so the registration no longer applies to it. "
                "To go on, load the original and choose it as Moving."
            )
        elif parameters.automatic and any(hardened_under(each, is_nonlinear) for each in images):
            session.automatic.set(None)
            session.notice = "An image was warped and hardened. Press Register again."
        return any(node in hardened for node in lists)

    def _notice(self, nodes):
        """The nodes hardened since the last call, each with the transforms that it was under."""
        before, self._seen, hardened = self._seen, {}, {}
        for node in filter(None, nodes):
            under = frames.ancestors(node)
            was_under, was = before.get(node, (under, None))
            content = _content(node) if under or was_under else None
            self._seen[node] = under, content
            if was_under and not under and content != was:
                hardened[node] = was_under
        return hardened


def _content(node):
    """A value that changes when a node is hardened, but not when it only leaves its parent."""
    if node.IsA(markups.LIST):
        count = node.GetNumberOfControlPoints()
        return [tuple(node.GetNthControlPointPosition(index)) for index in range(count)]
    if node.IsA(volumes.VOLUME):
        return volumes.stamp(node)
    bounds = [0.0] * 6
    node.GetBounds(bounds)
    return bounds
