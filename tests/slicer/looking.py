"""What someone does at the panel, and sees in the views."""

import numpy as np
from PySide6 import QtCore

from tests.slicer import scenes

PROBES = scenes.spread(60, seed=8)
CLICKS = scenes.spread(8, seed=2) * 0.9
RED, PINK = (255, 50, 50), (255, 77, 230)


def choose(user, **nodes):
    for role, node in nodes.items():
        user.pick(role, node.GetName())
    return nodes


def coloured(view, colour):
    """How many of a view's pixels are close to a colour."""
    return int((np.abs(view.picture() - np.array(colour)).max(axis=-1) < 45).sum())


def agreement(user):
    """The correlation between the fixed image and the warped one, as the Result view draws them."""
    pictures = []
    for key in (QtCore.Qt.Key.Key_Home, QtCore.Qt.Key.Key_End):
        user.key("blend", key)
        pictures.append(user.view("Result").picture()[110:250, 90:230, 0].ravel())
    return np.corrcoef(pictures)[0, 1]


def shown(user, points=PROBES):
    """Where the transform node takes fixed points."""
    return scenes.to_moving(user.session.parameters.transform, points)


def error(user):
    """The transform node's mean distance from the truth."""
    return np.linalg.norm(shown(user) - scenes.truth(PROBES), axis=1).mean()
