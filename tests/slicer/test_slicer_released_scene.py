"""A scene that the first release saved opens whole in every later one."""

import json
from collections import Counter
from pathlib import Path

from numpy.testing import assert_allclose

from GPWarpLib.registration import assessment
from tests.slicer.scenes import library, to_moving

SCENE = Path(__file__).parents[1] / "released" / "scene_v1.mrb"
EXPECTED = json.loads(SCENE.with_suffix(".json").read_text())


def test_the_released_scene_gives_the_same_results(desktop, session):
    desktop.load(SCENE)
    session.update()
    probes, parameters = EXPECTED["fixed_ras"], session.parameters
    assert_allclose(library(session, probes), EXPECTED["mapping_moving_ras"], atol=1e-4)
    assert_allclose(to_moving(parameters.transform, probes), EXPECTED["moving_ras"], atol=0.05)
    statuses = [verdict.status for verdict in assessment.verdicts(session)]
    clicks = list(EXPECTED["statuses"].values())
    assert statuses[: len(clicks)] == clicks
    assert Counter(statuses[len(clicks) :]) == EXPECTED["match_statuses"]
    assert {name: getattr(parameters, name) for name in EXPECTED["settings"]} == EXPECTED[
        "settings"
    ]
