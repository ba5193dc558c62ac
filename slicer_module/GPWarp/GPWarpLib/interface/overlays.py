"""What is drawn over the images, and in which views: points, models, matches and the grid."""

import slicer

from GPWarpLib.interface import cameras, layout
from GPWarpLib.interface.alias import Alias
from GPWarpLib.interface.grid import DeformedGrid
from GPWarpLib.interface.layout import FIXED, MOVING, RESULT
from GPWarpLib.registration import automatic
from GPWarpLib.scene import frames, markups, nodes

MATCHED, WARPED = (0.55, 0.65, 1.0), (0.79, 0.44, 0.77)
MOST_MATCHES = 1000  # Slicer draws more only slowly.
_CONFINED = "GPWarp.confined"  # On a display node that would be in all views, but for this module.


class Overlays:
    def __init__(self, session):
        self._session = session
        self._unwarped = Alias(session.scene, "before the warp")
        self._warped = Alias(session.scene, "warped live")
        self._matches, self._matches_of = [None, None], None
        self._grid, self._link = DeformedGrid(session), cameras.CameraLink()

    def update(self, on_fixed, on_moving):
        """The arguments are further point lists of the two sides."""
        session, parameters, frame = self._session, self._session.parameters, self._session.frame
        self._show_matches()
        self._grid.update()
        warp = frame.warp_of(parameters.moving_points)
        barred = {  # For each node, the columns that it stays out of. None is Slicer's own views.
            node: {MOVING} if frame.warp_of(node) not in (None, warp) else set()
            for node in nodes.warpable(session.scene)
            if not node.IsA("vtkMRMLVolumeNode")
        }
        moving = [parameters.moving_points, *on_moving, self._matches[1]]
        drawn = parameters.moving_mask, parameters.moving_labels
        moving += [n for n in (session.models[1], parameters.data, *drawn) if not frame.warp_of(n)]
        fixed = [
            parameters.fixed_points,
            session.models[0],
            parameters.mask,
            parameters.fixed_labels,
        ]
        for side, columns in (
            ([*fixed, *on_fixed], {MOVING}),
            (self._matches[:1], {MOVING, RESULT}),
            (moving, {FIXED, RESULT}),
        ):
            barred |= {node: columns for node in side if node in barred or _is_scratch(node)}
        barred |= self._show_models(warp)
        views = {view.GetID(): layout.column_of(view) for view in layout.all_views(session.scene)}
        for node, columns in barred.items():
            _keep_out(node.GetDisplayNode(), columns, views)

    def remove(self):
        self._unwarped.remove()
        self._warped.remove()
        self._grid.remove()
        self._link.join([])
        for node in self._matches:
            nodes.remove(node)

    def _show_models(self, warp):
        """Copies of the moving model, each with the columns that it stays out of."""
        session, frame = self._session, self._session.frame
        rows = layout.rows(session.scene, layout.MODELS)
        fixed, moving = session.models if rows else (None, None)
        has_display = bool(moving and moving.GetDisplayNode())
        colour = moving.GetDisplayNode().GetColor() if has_display else None
        differs = moving if frame.warp_of(moving) is not warp else None
        unwarped = self._unwarped.show(differs, frame, warp or frame.parent, colour or WARPED)
        is_warped = bool(session.mapping and frame.output)
        warped = self._warped.show(moving if is_warped else None, frame, frame.output, WARPED)
        for row in rows:
            for view, model in zip(row, (fixed, moving, fixed), strict=True):
                cameras.frame_model(view, model)
        self._link.join(rows[0][::2] if rows and session.parameters.link_views else [])
        if warped:
            warped.GetDisplayNode().SetOpacity(session.parameters.blend / 100)
        barred = {unwarped: {FIXED, RESULT, None}, warped: {FIXED, MOVING, None}}
        if moving:
            barred[moving] = {FIXED, RESULT, MOVING} if differs else {FIXED, RESULT}
        return {node: columns for node, columns in barred.items() if node}

    def _show_matches(self):
        session, frame = self._session, self._session.frame
        is_wanted = bool(session.parameters.show_matches and session.mapping)
        found = session.automatic.get() if is_wanted else None
        grids = automatic.grids_of(session) if found else None
        warp = frame.warp_of(session.points.nodes[1])
        wanted = found, grids, frame.parent, warp
        if wanted == self._matches_of and all(map(nodes.in_scene, self._matches)) == bool(found):
            return
        for node in self._matches:
            nodes.remove(node)
        self._matches, self._matches_of = [None, None], wanted
        if found:
            matches = found.matches_on(grids)
            every = len(matches) // MOST_MATCHES + 1
            self._matches = [
                _add_matches(session.scene, points[::every], parent)
                for points, parent in (
                    (matches.fixed, frame.parent),
                    (matches.moving, warp or frame.parent),
                )
            ]


def _is_scratch(node):
    return nodes.in_scene(node) and node.GetHideFromEditors()


def _add_matches(scene, points, parent):
    node = nodes.add_scratch(scene, markups.LIST, "GPWarp matches")
    markups.set_colours(node, MATCHED, MATCHED)
    node.GetDisplayNode().SetGlyphScale(1.2)
    node.GetDisplayNode().SetPointLabelsVisibility(False)
    slicer.util.updateMarkupsControlPointsFromArray(node, frames.flip(points))
    node.SetLocked(True)  # They would get in the way of dragging the user's points.
    frames.put_under(node, parent)
    return node


def _keep_out(display, columns, views):
    """Keep something out of the columns where it would mislead. `views` has each ID's column."""
    if display is None:
        return
    own = list(display.GetViewNodeIDs())
    everywhere = not own or display.GetAttribute(_CONFINED)
    barred = [key for key, column in views.items() if column in columns]
    offered = views if everywhere else own
    wanted = [key for key in offered if key not in barred]
    if everywhere and not barred:
        wanted = []  # To Slicer, an empty list means all views.
    would_show_in_barred = bool(barred) and not wanted
    if wanted != own and not would_show_in_barred:
        display.SetAttribute(_CONFINED, "yes" if everywhere and barred else None)
        display.SetViewNodeIDs(wanted)
