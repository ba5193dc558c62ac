"""What the user can do to pairs. Each function leaves the session up to date."""

from GPWarpLib.scene import markups, nodes


def toggle_mark(session, pairs, mark):
    """Pin or exclude pairs. If they all have that mark already, take it off."""
    if all(pair.mark == mark for pair in pairs):
        mark = ""
    for lists, own in _by_lists(session, pairs):
        lists.mark(own, mark)
    session.update()


def delete(session, pairs):
    for lists, own in _by_lists(session, pairs):
        lists.delete(own)
    session.update()


def remove_matches(session):
    for node in session.matches.nodes:
        nodes.remove(node)
    session.update()


def set_moving_point(session, pair, position):
    """Put a pair's moving point at a position in the frame of the fit, adding it if need be."""
    node = (session.matches if pair.automatic else session.points).nodes[1]
    local = session.frame.to_node(node, position)[0]
    if pair.moving:
        node.SetNthControlPointPosition(pair.moving.index, *local)
    elif node.GetFixedNumberOfControlPoints():
        raise ValueError(f"The length of {node.GetName()} is locked. Unlock it in Markups.")
    else:
        key = node.GetNthControlPointID(markups.append(node, local, pair.label))
        rows = session.points.rows
        session.points.rows = [[r[0], key, r[2]] if r == pair.row else r for r in rows]
    session.update()


def undo(session):
    session.history.undo(session.create)
    session.update()


def redo(session):
    session.history.redo(session.create)
    session.update()


def _by_lists(session, pairs):
    yield session.points, [pair for pair in pairs if not pair.automatic]
    yield session.matches, [pair for pair in pairs if pair.automatic]
