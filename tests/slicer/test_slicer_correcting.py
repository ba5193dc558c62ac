"""What the panel says of a pair that corrects Register's result."""

import re

import numpy as np
import pytest

from tests.slicer.scenes import positions
from tests.slicer.test_slicer_register import HERE, first_result, registered  # noqa: F401


@pytest.mark.usefixtures("registered")
def test_the_summary_gives_the_move_and_no_accuracy(user):
    user.press("place")
    user.click("Fixed", HERE)
    user.press("confirm")
    user.press("place")
    there = positions(user.session.parameters.moving_points)[0]
    user.drag("Moving", there, np.add(there, (3, 0, 0)))
    asked = np.linalg.norm(positions(user.session.parameters.moving_points)[0] - np.array(there))
    said = user.reads("summary")
    assert float(re.search(r"was met: its place moved by (\S+) mm", said)[1]) == pytest.approx(
        asked, abs=0.1
    )
    assert "Accuracy is not measured" in said and "Leave-one-out" not in said
