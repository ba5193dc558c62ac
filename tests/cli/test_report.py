"""The report as a file, and as Chromium shows it."""

import io
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from selenium import webdriver
from selenium.webdriver import Keys

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from itk_transforms.report.pictures import pictures
from itk_transforms.report.planes import stacks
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


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    for flag in "--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,1800":
        options.add_argument(flag)
    driver = shutil.which("chromedriver") or pytest.skip("needs chromium and chromium-driver")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


@pytest.fixture
def browse(chromium):
    """Open the report, and give a function that finds its elements."""

    def browse():
        chromium.get(Path("out/report.html").resolve().as_uri())
        return lambda selector: chromium.find_elements("css selector", selector)

    yield browse
    assert chromium.get_log("browser") == []


def seen(element):
    return np.asarray(Image.open(io.BytesIO(element.screenshot_as_png)).convert("RGB"), float)


def colour(element):
    return np.ptp(seen(element), axis=2).mean()


def test_the_overlay_turns_grey_and_nothing_is_loaded_from_elsewhere(gpwarp, phantom, browse):
    gpwarp(phantom.line)
    page, find = Page(), browse()
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    assert not re.search(r"https?:|url\((?!#)", page.source)
    before, after, *_ = panels = find(".slice")
    assert len(panels) == 12 and colour(after) < colour(before) / 3
    for mode in "#squares", "#first", "#second":
        find(mode)[0].click()
        assert colour(before) < 0.5 and seen(before).std() > 20


def test_a_slider_steps_through_the_slices(gpwarp, phantom, browse):
    gpwarp(phantom.line)
    find = browse()
    find("#first")[0].click()
    slider, place, axial, coronal = (
        find(".slider input")[0],
        find("output")[0],
        *find(".slice")[1:6:4],
    )
    slider.send_keys(Keys.HOME)
    other = seen(coronal)
    for _ in range(4):  # The ball has a radius of 36 mm, in a cube of 96.
        height = float(place.text.removesuffix(" mm"))
        area = np.pi * max(36**2 - height**2, 0) / 96**2
        assert (seen(axial)[8:-8, 8:-8].mean(axis=2) > 60).mean() == pytest.approx(area, abs=0.06)
        slider.send_keys(Keys.RIGHT * 5)
    assert height > 0 and np.array_equal(seen(coronal), other)


def test_a_row_leads_to_its_slices(gpwarp, phantom, browse):
    phantom.moving[4] += 15
    phantom.save()
    gpwarp(phantom.line)
    find = browse()
    find("tr.rejected")[0].click()
    places = [float(output.text.removesuffix(" mm")) for output in find("output")]
    np.testing.assert_allclose(places, phantom.fixed[4, ::-1], atol=2)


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


@pytest.mark.parametrize("kind", ["4d", "rgb", "nan", "one pair"])
def test_unusual_cases_get_a_report(gpwarp, phantom, browse, kind):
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
    assert seen(browse()(".slice")[1]).std() > 20


def test_a_smaller_field_of_view_does_not_tint_what_agrees():
    moving = sitk.ReadImage(FOLDER / "fixed.nii.gz")[:, :, 80]
    fixed = sitk.ConstantPad(moving, [60, 60], [60, 60])
    found = gpw.evaluate(sitk.TranslationTransform(2), fixed=fixed, moving=moving)
    (shown,) = pictures(found, stacks(found.domain, np.zeros(2)), shift=None, bright=False)
    assert abs(shown["fixed"].astype(int) - shown["after"]).max() < 8


@pytest.mark.parametrize("order", ["LPS", "RAS", "PIR", "SLA"])
def test_slices_face_the_viewer_however_the_volume_is_stored(order):
    image = sitk.DICOMOrient(sitk.Image([20, 30, 40], sitk.sitkUInt8), order)
    centre, corners = np.array([5, 6, 7]), []
    for stack in stacks(Grid.of(image), centre):
        (at,) = stack.locate(centre[None])[1]
        corners.append(stack.grid.to_physical([[0, 0, at], [*np.subtract(stack.size, 1), at]]))
        assert stack.positions()[at] == pytest.approx(centre[-len(corners)])
    expected = [[(0, 0, 7), (19, 29, 7)], [(0, 6, 39), (19, 6, 0)], [(5, 0, 39), (5, 29, 0)]]
    np.testing.assert_allclose(corners, expected, atol=1e-9)
