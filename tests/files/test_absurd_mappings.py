"""A saved mapping whose numbers would overflow is refused when it is loaded."""

import json
from pathlib import Path

import pytest

from itk_transforms import Mapping

SAVED = Path(__file__).parents[1] / "released/corrected/mapping.json"


@pytest.mark.parametrize(
    ("name", "number", "cause"),
    [("matrix", 1e308, "beyond"), ("centres", -1e308, "beyond"), ("widths", 1e-320, "positive")],
)
def test_an_absurd_number_is_refused(name, number, cause):
    document = json.loads(SAVED.read_text())
    document["steps"][0][name][0][0] = number
    with pytest.raises(ValueError, match=cause):
        Mapping.from_json(json.dumps(document))
