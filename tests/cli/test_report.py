"""The report as a file. test_viewer.py opens it in a browser."""

import datetime
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.report import volume
from itk_transforms.report.planes import views
from itk_transforms.report.viewer_data import ViewerData
from itk_transforms.voxels.grid import Grid


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.source = Path("out/report.html").read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_it_is_dated_and_loads_nothing_from_elsewhere(gpwarp, phantom):
    earliest = datetime.date.today()
    gpwarp(phantom.line)
    page = Page()
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    assert not re.search(r"https?:|url\((?!#)", page.source)
    assert f"{earliest}" in page.text or f"{datetime.date.today()}" in page.text


def test_a_script_writes_it_with_only_what_slicer_has(gpwarp, phantom):
    script = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["click", "jinja2", "nibabel", "tifffile", "pydicom"]))
        import SimpleITK as sitk, itk_transforms as gpw
        fixed, moving = map(sitk.ReadImage, ["fixed.nii.gz", "moving.nrrd"])
        mapping = gpw.fit([[0, 0, 0]], [[5, -4, 3]])
        assert gpw.diagnose(mapping, fixed, moving) is None
        gpw.write_report(gpw.evaluate(mapping, fixed=fixed, moving=moving), "r.html", title="A & B")
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "<title>A &amp; B</title>" in Path("r.html").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="the result of evaluate"):
        gpw.write_report(gpw.fit([[0, 0]], [[1, 1]]), "r.html")


def test_labels_stay_text_and_headers_stay_out(gpwarp, phantom):
    label = '"><script>alert(1)</script>{{ 7*7 }}\x1b[2J'
    phantom.moving[0] += 15
    phantom.save(labels=(label, *phantom.labels[1:]))
    image = sitk.ReadImage("moving.nrrd")
    image.SetMetaData("0010|0010", "Surname^Given")
    sitk.WriteImage(image, "Surname.nrrd")
    outcome = gpwarp(phantom.line.replace("moving.nrrd", "Surname.nrrd"), "--title", label)
    page = Page()
    assert page.tags.count("script") == 1 and page.text.count(label) >= 4
    assert page.source.count('<tr class="rejected"') == 1
    assert "<script>" in outcome.out and "\x1b" not in outcome.out
    assert not any(b"Surname" in path.read_bytes() for path in Path("out").iterdir())


def test_a_smaller_field_of_view_does_not_tint_what_agrees():
    moving = sitk.ReadImage(FOLDER / "fixed.nii.gz")[:, :, 80]
    fixed = sitk.ConstantPad(moving, [60, 60], [60, 60])
    found = gpw.evaluate(sitk.TranslationTransform(2), fixed=fixed, moving=moving)
    overlay = ViewerData.of(found).registration.overlay
    index = np.random.default_rng(0).uniform(0, [*moving.GetSize(), 0], (5000, 3)).astype(int)
    first = overlay.toned("fixed", overlay.fixed.greys(index + np.array([60, 60, 0])))
    assert abs(first.astype(int) - overlay.toned("moving", overlay.moving.greys(index))).max() < 8


@pytest.mark.parametrize("order", ["LPS", "RAS", "PIR", "SLA"])
def test_slices_face_the_viewer_however_the_volume_is_stored(order):
    grid = Grid.of(sitk.DICOMOrient(sitk.Image([20, 30, 40], sitk.sitkUInt8), order))
    pixels = {"Axial": 30, "Coronal": 40, "Sagittal": 40}
    planes = [view.plane(grid, np.array([5, 6, 7]), pixels[view.name]) for view in views(grid)]
    expected = [[(0, 0, 7), (19, 29, 7)], [(0, 6, 39), (19, 6, 0)], [(5, 0, 39), (5, 29, 0)]]
    np.testing.assert_allclose([plane.corners[[0, -1]] for plane in planes], expected, atol=1e-9)


def test_an_image_beyond_the_limit_is_averaged_and_the_page_says_so(gpwarp, phantom, monkeypatch):
    monkeypatch.setitem(volume._MOST_VOXELS, 3, 24**3)
    gpwarp(phantom.line)
    assert "fixed image is too large for a page: each voxel here is the mean of 8." in Page().text


def test_a_refusal_leaves_only_a_page_to_click_on(gpwarp, phantom):
    sitk.WriteImage(
        sitk.Cast(sitk.ReadImage("fixed.nii.gz")[:, :, 24] // 4, sitk.sitkUInt8), "Surname.png"
    )
    section = "register Surname.png moving.nrrd -o out"
    assert gpwarp(section, "--no-report").refused("by landmarks alone")
    assert not Path("out").exists()
    assert gpwarp(section).refused(f"Open {Path('out/clicks.html')} to click them")
    (page,) = Path("out").iterdir()
    assert "Surname" not in page.read_text(encoding="utf-8")
    page.write_text("mine")
    assert gpwarp(section).refused("No page to click on was written")
    assert page.read_text() == "mine"
