"""What the user can do to pairs. Each function leaves the session up to date."""

from GPWarpLib.scene import markups


def toggle_mark(session, pairs, mark):
    """Pin or exclude pairs, or make them check points. If they all have the mark, take it off."""
    session.points.mark(pairs, "" if all(pair.mark == mark for pair in pairs) else mark)
    session.update()


def delete(session, pairs):
    session.points.delete(pairs)
    session.update()


def rename(session, pair, label):
    """Give both points one label, so that the saved lists pair by it anywhere."""
    if not (label := label.strip()):
        raise ValueError("A pair needs a name.")
    if any(other.label == label for other in session.pairs if other.row != pair.row):
        raise ValueError(f"Another pair is called {label}.")
    for node, point in zip(session.points.nodes, pair.points, strict=True):
        if point:
            node.SetNthControlPointLabel(point.index, label)
    session.update()


def discard_automatic(session):
    session.automatic.set(None)
    session.update()


def set_moving_point(session, pair, position):
    """Put a pair's moving point at a position in the frame of the fit, adding it if need be."""
    node = session.points.nodes[1]
    local = session.frame.to_node(node, position)[0]
    if pair.moving:
        node.SetNthControlPointPosition(pair.moving.index, *local)
    elif node.GetFixedNumberOfControlPoints():
        raise ValueError(f"The length of {node.GetName()} is locked. Unlock it in Markups.")
    else:
        key = node.GetNthControlPointID(markups.append(node, local, pair.label))
        completed = [pair.ids[0], key, pair.mark]
        session.points.rows = [completed if row == pair.row else row for row in session.points.rows]
    session.update()


def undo(session):
    session.history.undo()
    session.update()


def redo(session):
    session.history.redo()
    session.update()
