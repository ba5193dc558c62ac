import base64
import io
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image

from itk_transforms.cli.report.planes import planes
from itk_transforms.images.grid import Grid


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.source = Path("out/report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data

    def picture(self, number):
        data = base64.b64decode(self.links[number].split(",")[1])
        return np.asarray(Image.open(io.BytesIO(data)), float)


def test_the_overlay_turns_grey_and_nothing_is_loaded_from_elsewhere(gpwarp, phantom):
    gpwarp(phantom.line)
    page = Page()
    assert len(page.links) == 18 and all(link.startswith("data:image/") for link in page.links)
    assert not re.search(r"https?:|url\(", page.source)
    before, after = (np.ptp(page.picture(number), axis=2).mean() for number in (0, 2))
    assert after < before / 3


def test_labels_stay_text_and_headers_stay_out(gpwarp, phantom):
    label = '"><script>alert(1)</script>{{ 7*7 }}\x1b[2J'
    phantom.moving[0] += 15
    phantom.save(labels=(label, *phantom.labels[1:]))
    image = sitk.ReadImage("moving.nrrd")
    image.SetMetaData("0010|0010", "Surname^Given")
    sitk.WriteImage(image, "Surname.nrrd")
    outcome = gpwarp(phantom.line.replace("moving.nrrd", "Surname.nrrd"))
    page = Page()
    assert "script" not in page.tags and label in page.text
    assert page.source.count('<tr class="rejected">') == 1
    assert "<script>" in outcome.out and "\x1b" not in outcome.out
    assert not any(b"Surname" in path.read_bytes() for path in Path("out").iterdir())


@pytest.mark.parametrize("kind", ["4d", "rgb", "nan", "one pair"])
def test_unusual_cases_get_a_report(gpwarp, phantom, kind):
    image = sitk.ReadImage("moving.nrrd", sitk.sitkFloat32)
    if kind == "one pair":
        phantom.save(phantom.fixed[:1], phantom.moving[:1], ("a",))
    elif kind == "nan":
        image[:5, :, :] = np.nan
    else:
        image = (sitk.JoinSeries if kind == "4d" else sitk.Compose)([image] * 3)
    sitk.WriteImage(image, "moving.nrrd")
    outcome = gpwarp(phantom.line)
    assert (outcome.status, outcome.err) == (0, "")
    assert not re.search(r"\bnan\b", Page().text + outcome.out)
    assert Page().picture(2).std() > 20


@pytest.mark.parametrize("order", ["LPS", "RAS", "PIR", "SLA"])
def test_slices_face_the_viewer_however_the_volume_is_stored(order):
    image = sitk.DICOMOrient(sitk.Image([20, 30, 40], sitk.sitkUInt8), order)
    axial, coronal, sagittal = (p.points() for p in planes(Grid.of(image), np.array([5, 6, 7])))
    corners = [[view[0, 0], view[-1, -1]] for view in (axial, coronal, sagittal)]
    expected = [[(0, 0, 7), (19, 29, 7)], [(0, 6, 39), (19, 6, 0)], [(5, 0, 39), (5, 29, 0)]]
    np.testing.assert_allclose(corners, expected, atol=1e-9)
