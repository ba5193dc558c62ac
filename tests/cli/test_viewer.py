"""The report in a real browser. The tests find their places by looking at what it shows."""

import base64
import re
import shlex
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter
from selenium.webdriver import Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.common.print_page_options import PrintOptions

import itk_transforms as gpw
from tools.browser import DRIVERS, SIZE, Page, launch

RED, YELLOW, CYAN = (255, 0, 0), (255, 217, 77), (64, 224, 255)
in_each_browser = pytest.mark.parametrize("browser", DRIVERS, indirect=True)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browsers():
    started = {}
    yield started
    for each in started.values():
        each.quit()


@pytest.fixture
def browser(request, browsers, downloads):
    name = getattr(request, "param", "chromium")
    if not shutil.which(DRIVERS[name]):
        pytest.skip(f"needs {name} and {DRIVERS[name]}")
    if name not in browsers:
        browsers[name] = launch(name, downloads)
    yield browsers[name]
    browsers[name].execute_script("localStorage.clear()")
    if name == "chromium":
        assert browsers[name].get_log("browser") == []


def where(picture, colour):
    """The places, x first, that have nearly this colour."""
    return np.argwhere(np.linalg.norm(picture - colour, axis=2) < 70)[:, ::-1]


def spot(page, panel, colour=RED):
    found = where(page.seen(panel), colour)
    assert len(found), f"the {panel} panel shows nothing of the colour {colour}"
    return found.mean(axis=0)


def readout(page, side):
    return np.array(re.findall(r"-?[\d.]+", page.find(f"#{side}-place").text), float)


def enter(page, selector, text):
    page.find(selector).send_keys(Keys.CONTROL, "a")
    page.find(selector).send_keys(str(text), Keys.TAB)
    page.wait()


def tab_to(page, selector, *held):
    wanted = page.find(selector)
    for _ in range(60):
        if page.browser.switch_to.active_element == wanted:
            return
        page.keys(*held, Keys.TAB)
    pytest.fail(f"Tab does not reach {selector}")


def dotted(size, dots, seed=0):
    """A dark texture in colour, [z, y, x, RGB], with a dot of three pixels' width at each index."""
    texture = gaussian_filter(np.random.default_rng(seed).normal(size=size[::-1]), 1.5)
    voxels = np.stack([(60 + 15 * texture / texture.std()).clip(0, 120).astype(np.uint8)] * 3, -1)
    for colour, (x, y, *z) in dots.items():
        voxels[*z, y - 1 : y + 2, x - 1 : x + 2] = colour
    return voxels


def picture(name, dots, seed=0):
    """Each has a DPI of its own."""
    Image.fromarray(dotted((150, 110), dots, seed)).save(f"{name}.png", dpi=(72 + 100 * seed,) * 2)
    return f"{name}.png"


def slide(name, dots, seed=0):
    """Its pixels are not square."""
    sizes = {"PhysicalSizeX": 0.5 + seed / 10, "PhysicalSizeY": 0.7, "axes": "YXS"}
    tifffile.imwrite(f"{name}.ome.tif", dotted((150, 110), dots, seed), metadata=sizes)
    return f"{name}.ome.tif"


def oblique(name, dots, seed=0):
    image = sitk.GetImageFromArray(dotted((70, 60, 12), dots, seed), isVector=True)
    image.SetSpacing([0.8, 1.1, 3])
    image.SetDirection(sitk.Euler3DTransform([0] * 3, 0.3, -0.2, 2.8 + seed / 10).GetMatrix())
    image.SetOrigin([31 + seed, -17, 5])
    sitk.WriteImage(image, f"{name}.nrrd")
    return f"{name}.nrrd"


def check(gpwarp, fixed, moving, *more, transform=None):
    """Write out/report.html, by default for a transform that does nothing."""
    transform = transform or sitk.TranslationTransform(gpw.read_image(fixed).GetDimension())
    sitk.WriteTransform(transform, "given.h5")
    outcome = gpwarp("check given.h5 -o out --fixed", fixed, "--moving", moving, *more)
    assert outcome.status == 0, outcome.err
    return "out/report.html"


def apply_the_pairs(gpwarp, page, downloads, **paths):
    """Run the command that the page shows, once its table is saved, and give the mapping."""
    for name, path in (paths | {"downloads": downloads}).items():
        enter(page, f"#pairs [name={name}]", path)
    program, *words = shlex.split(page.find("#command").text)
    table, deadline = Path(words[words.index("--points") + 1]), time.monotonic() + 20
    while not (table.exists() and table.stat().st_size) and time.monotonic() < deadline:
        time.sleep(0.05)
    outcome = gpwarp("", *words)
    assert (program, outcome.status) == ("gpwarp", 0), outcome.err
    return gpw.read_transform(Path(words[-1], "mapping.json"))


def miss(mapping, fixed, start, moving, end):
    """The voxels between where one index of a file lands and another, by ITK's geometry."""
    first, second = gpw.read_image(fixed), gpw.read_image(moving)
    there = mapping(first.TransformIndexToPhysicalPoint(start)).tolist()
    return np.abs(np.subtract(second.TransformPhysicalPointToContinuousIndex(there), end)).max()


@in_each_browser
@pytest.mark.parametrize("kind", [picture, slide, oblique])
def test_a_pair_that_is_clicked_to_the_pixel_lands_to_the_pixel(gpwarp, browser, downloads, kind):
    start, end = ((20, 33, 4), (27, 29, 6)) if kind is oblique else ((40, 33), (49, 26))
    fixed, moving = kind("fixed", {RED: start}), kind("moving", {RED: end}, seed=1)
    page = Page(browser, check(gpwarp, fixed, moving))
    page.press("#marks")
    page.press("#adding")
    for side, index in ("fixed", start), ("moving", end):
        if kind is oblique:
            enter(page, f"[data-side={side}][name=slice][type=number]", index[2])
        page.click(side, spot(page, side))
    page.press("#save")
    mapping = apply_the_pairs(
        gpwarp, page, downloads, fixed=fixed, moving=moving, initial="given.h5"
    )
    assert miss(mapping, fixed, start, moving, end) < 0.5


@in_each_browser
def test_the_keyboard_alone_corrects_a_result_of_register(gpwarp, phantom, browser, downloads):
    gpwarp(phantom.line)
    page, image = Page(browser, "out/report.html"), sitk.ReadImage("fixed.nii.gz")
    tab_to(page, "#fixed")
    first = readout(page, "fixed")
    page.keys(Keys.RIGHT * 3, Keys.UP * 2, Keys.PAGE_UP, Keys.ENTER)
    start = first + np.array([6, -4, 2])  # Its voxels are 2 mm wide.
    np.testing.assert_allclose(readout(page, "fixed"), start)
    np.testing.assert_allclose(readout(page, "moving"), phantom.truth(start[None])[0], atol=0.7)
    page.keys(Keys.LEFT * 2, Keys.DOWN, Keys.PAGE_DOWN)
    end = image.TransformPhysicalPointToIndex(readout(page, "moving").tolist())
    page.keys(Keys.ENTER)
    tab_to(page, "#save")
    page.keys(Keys.ENTER)
    paths = {"fixed": "fixed.nii.gz", "moving": "moving.nrrd"}
    mapping = apply_the_pairs(gpwarp, page, downloads, **paths)
    start = image.TransformPhysicalPointToIndex(start.tolist())
    assert miss(mapping, paths["fixed"], start, paths["moving"], end) < 0.1


@in_each_browser
def test_images_that_are_refused_are_registered_from_clicks(gpwarp, browser, downloads):
    colours = RED, (0, 255, 0), (0, 0, 255), (255, 0, 255)
    starts = [(20, 20), (100, 25), (95, 80), (30, 85)]
    ends = [(y + 30, 110 - x) for x, y in starts]  # A quarter of a turn.
    for name, seed, dots in ("fixed", 0, starts), ("moving", 1, ends):
        picture(name, dict(zip(colours, dots, strict=True)), seed)
    assert gpwarp("register fixed.png moving.png --model rigid -o out").refused("clicks.html")
    page = Page(browser, "out/clicks.html")
    page.press("#marks")
    for colour in colours:
        for side in "fixed", "moving":
            page.click(side, spot(page, side, colour))
    page.press("#save")
    mapping = apply_the_pairs(gpwarp, page, downloads, fixed="fixed.png", moving="moving.png")
    assert mapping.options.model == "rigid"
    assert miss(mapping, "fixed.png", (60, 50), "moving.png", (80, 50)) < 0.5


def test_a_section_is_placed_in_a_volume_from_clicks(gpwarp, browser, downloads):
    starts = {RED: (20, 20), (0, 255, 0): (50, 15), (0, 0, 255): (45, 40), (255, 0, 255): (15, 45)}
    fixed = picture("fixed", starts)
    moving = oblique("moving", {colour: (x + 5, y, 7) for colour, (x, y) in starts.items()})
    assert gpwarp("register -o out --model affine", fixed, moving).refused("clicks.html")
    page = Page(browser, "out/clicks.html")
    page.press("#marks")
    enter(page, "[data-side=moving][name=slice][type=number]", 7)
    for colour in starts:
        for side in "fixed", "moving":
            page.click(side, spot(page, side, colour))
    page.press("#save")
    mapping = apply_the_pairs(gpwarp, page, downloads, fixed=fixed, moving=moving)
    assert miss(mapping, fixed, (30, 30), moving, (35, 30, 7)) < 0.5
    page = Page(browser, "out/registered/report.html")
    page.press("#marks")
    page.find("#fade").send_keys(Keys.END)
    page.wait()
    np.testing.assert_allclose(spot(page, "after"), spot(page, "fixed"), atol=2)


@in_each_browser
def test_pairs_are_moved_deleted_and_remembered(gpwarp, browser):
    fixed, moving = picture("fixed", {RED: (40, 30)}), picture("moving", {RED: (100, 70)})
    page = Page(browser, check(gpwarp, fixed, moving))

    def rows():
        return [
            list(map(int, re.findall(r"\d+", row.text))) for row in page.every("#pairs tbody tr")
        ]

    first, second = spot(page, "fixed"), spot(page, "moving")
    page.press("#adding")
    page.click("fixed", first)
    np.testing.assert_allclose(spot(page, "moving", CYAN), first, atol=2)  # The predicted partner.
    page.click("moving", first)
    page.click("fixed", second)
    page.keys(Keys.ESCAPE)
    assert rows() == [[1, 40, 30, 40, 30]]
    command = page.find("#command").text
    page.drag("moving", first, second)
    assert rows() == [[1, 40, 30, 100, 70]]
    assert page.find("#command").text != command, "it would read the table that was saved before"
    page.press("[aria-label='Move P1 in the fixed image']")
    page.keys(Keys.RIGHT, Keys.ENTER)
    page.keys(Keys.DELETE)
    assert rows() == []
    page.press("#undo")
    page = Page(browser, "out/report.html")
    assert rows() == [[1, 41, 30, 100, 70]]


def test_a_path_stays_one_word_of_the_command(gpwarp, browser):
    page = Page(browser, check(gpwarp, picture("fixed", {}), picture("moving", {})))
    page.find("#fixed").send_keys(Keys.ENTER)
    page.keys(Keys.ENTER)
    path = "a b/it's $HOME `id`; *.png"
    enter(page, "#pairs [name=fixed]", path)
    enter(page, "#pairs [name=moving]", "~/my scans/b.png")
    line = page.find("#command").text.replace("gpwarp", "printf '%s\\n'", 1)
    words = subprocess.check_output(["/bin/sh", "-c", line], text=True, env={"HOME": "/home/a"})
    assert words.splitlines()[:4] == ["register", path, "/home/a/my scans/b.png", "--initial"]
    page.press("#afresh")
    page.press("#refine")
    assert {"--initial", "--refine"} & set(page.find("#command").text.split()) == {"--refine"}


def test_the_worst_row_shows_its_landmark_and_where_its_partner_landed(gpwarp, browser):
    start, landed = (20, 33, 4), (31, 26, 4)
    fixed, moving = oblique("fixed", {RED: landed}), oblique("moving", {}, seed=1)
    image = sitk.ReadImage(fixed)
    transform = sitk.BSplineTransformInitializer(image, [2, 2, 1])
    transform.SetParameters(np.random.default_rng(0).normal(0, 4, 300).tolist())
    here, there, other = map(image.TransformIndexToPhysicalPoint, (start, landed, (40, 40, 8)))
    rows = [other + transform.TransformPoint(other), here + transform.TransformPoint(there)]
    header = "fixed_l,fixed_p,fixed_s,moving_l,moving_p,moving_s"
    np.savetxt("pairs.csv", rows, delimiter=",", header=header, comments="")
    page = Page(browser, check(gpwarp, fixed, moving, "--points", "pairs.csv", transform=transform))
    page.press("tr.landmark td.soft")
    np.testing.assert_allclose(
        [*readout(page, "fixed"), *readout(page, "moving")], rows[1], atol=0.06
    )
    tail, tip, arrow = (
        spot(page, "fixed", YELLOW),
        spot(page, "fixed"),
        where(page.seen("after"), YELLOW),
    )
    assert np.linalg.norm(tip - tail) > 30
    for place in tip, (tip + tail) / 2:
        assert np.linalg.norm(arrow - place, axis=1).min() < 3


def test_a_label_has_both_outlines_and_leads_to_where_they_differ(gpwarp, browser):
    fixed, moving = oblique("fixed", {}), oblique("moving", {})
    image, labels = sitk.ReadImage(fixed), np.zeros((12, 60, 70), np.uint8)
    labels[2:10, 20:40, 20:40] = 1
    for name in "f.nrrd", "m.nrrd":
        sitk.WriteImage(gpw.Grid.of(image).image(labels), name)
        labels[3, 30, 40:55] = 1  # A spur, which only the moving one has.
    page = Page(
        browser,
        check(gpwarp, fixed, moving, "--fixed-labels", "f.nrrd", "--moving-labels", "m.nrrd"),
    )
    page.press("[data-mark*=label]")
    tip = image.TransformIndexToPhysicalPoint((54, 30, 3))
    np.testing.assert_allclose(readout(page, "fixed"), tip, atol=0.06)
    square, spurred = where(page.seen("fixed"), YELLOW), where(page.seen("after"), CYAN)
    ratio = np.ptp(spurred, axis=0) / np.ptp(square, axis=0)
    np.testing.assert_allclose(ratio, [35 / 20, 1], atol=0.05)


def test_the_colours_of_the_deformation_agree_with_its_grid(gpwarp, browser):
    """On the left a unit of the moving image is spread out, and on the right it is squeezed."""
    sitk.WriteImage(sitk.Image([300, 100], sitk.sitkFloat32), "plain.nrrd")
    shifts = np.zeros((100, 300, 2))
    shifts[..., 0] = np.interp(np.arange(300), [0, 100, 200, 300], [0, -50, -50, 50])
    transform = sitk.DisplacementFieldTransform(sitk.GetImageFromArray(shifts, isVector=True))
    page = Page(browser, check(gpwarp, "plain.nrrd", "plain.nrrd", transform=transform))
    page.press("#marks")
    shown = page.seen("cells")
    left, _, right = np.array_split(shown[len(shown) // 2 - 40 : len(shown) // 2 + 40], 3, axis=1)
    lines = [(np.diff(np.median(part[..., 1], axis=0)) > 40).sum() for part in (left, right)]
    assert lines[1] > 2 * lines[0] > 0
    blueness = [np.median(part[..., 2] - part[..., 0]) for part in (left, right)]
    assert blueness[0] < 0 < blueness[1]
    ramp = page.find("figure:has(#cells) .ramp")
    half, *_, twice = re.findall(r"rgb\((\d+), \d+, (\d+)\)", ramp.get_attribute("style"))
    assert re.match(r"half\s+twice", page.find("figure:has(#cells) .scale").text)
    assert int(half[1]) > int(half[0]) and int(twice[1]) < int(twice[0])


def test_the_overlay_turns_grey_and_the_fade_runs_between_the_images(gpwarp, phantom, browser):
    gpwarp(phantom.line)
    page = Page(browser, "out/report.html")
    page.press("#marks")

    def colour(panel):
        return np.ptp(page.seen(panel)[5:-5, 5:-5], axis=2).mean()

    assert colour("after") < colour("before") / 3
    page.press("[value=squares]")
    assert colour("before") < 0.5 and page.seen("before").std() > 20
    for key, is_fixed in (Keys.HOME, True), (Keys.END, False):
        page.find("#fade").send_keys(key)
        page.wait()
        assert (abs(page.seen("before") - page.seen("fixed")).mean() < 2) == is_fixed
    enter(page, "[data-side=fixed][name=window][type=number]", 1200)
    enter(page, "[data-side=fixed][name=level][type=number]", 300)
    assert np.median(page.seen("fixed")[10:30, 10:30]) == pytest.approx(255 / 4, abs=1)  # Air is 0.


def test_a_slider_steps_through_every_slice(gpwarp, phantom, browser):
    gpwarp(phantom.line)
    page = Page(browser, "out/report.html")
    page.press("#marks")
    page.press("[value=Coronal]")
    slider = page.find("[data-side=fixed][name=slice]")
    slider.send_keys(Keys.HOME)
    for step in range(0, 28, 7):  # The ball has a radius of 36 mm, in a cube of 96.
        page.wait()
        depth = readout(page, "fixed")[1]
        assert depth == -47 + 2 * step
        area = np.pi * max(36**2 - depth**2, 0) / 96**2
        assert (page.seen("fixed").mean(axis=2) > 60).mean() == pytest.approx(area, abs=0.03)
        slider.send_keys(Keys.RIGHT * 7)


@in_each_browser
def test_the_wheel_steps_through_slices_and_a_drag_sets_the_window(gpwarp, browser):
    page = Page(browser, check(gpwarp, oblique("fixed", {}), oblique("moving", {})))
    page.click("after", (200, 200))

    def numbers():
        return np.array([box.get_property("value") for box in page.every("[type=number]")], float)

    before, over = numbers(), ScrollOrigin.from_element(page.find("#after"))
    page.actions.scroll_from_origin(over, 0, -120).perform()
    page.actions.key_down(Keys.SHIFT).drag_and_drop_by_offset(page.find("#moving"), 40, -40).key_up(
        Keys.SHIFT
    ).perform()
    page.wait()
    # The slice, the level and the window of the fixed image, and then those of the moving one.
    assert np.sign(numbers() - before).tolist() == [1, 0, 0, 1, -1, 1]


@in_each_browser
def test_a_large_picture_zooms_to_its_pixels_with_the_panels_linked(gpwarp, browser):
    voxels = np.full((1200, 1600, 3), 90, np.uint8)
    voxels[590:610, 790:810:2] = RED  # Ten stripes, each a pixel wide.
    Image.fromarray(voxels).save("fixed.png")
    Image.fromarray(np.roll(voxels, 200, axis=1)).save("moving.png")
    shift = sitk.TranslationTransform(2, [200, 0])
    page = Page(browser, check(gpwarp, "fixed.png", "moving.png", transform=shift))
    page.press("#marks")
    middle = np.array(page.seen("fixed").shape[1::-1]) / 2
    page.click("fixed", middle)
    page.keys("+" * 8)
    before = spot(page, "fixed")
    page.drag("fixed", middle, middle + np.array([50, -30]))
    for panel in "fixed", "moving":
        np.testing.assert_allclose(spot(page, panel), before + np.array([50, -30]), atol=1.5)
        assert (np.diff(np.unique(where(page.seen(panel), RED)[:, 0])) > 1).sum() == 9


@pytest.mark.parametrize("kind", ["4d", "rgb", "nan", "one pair"])
def test_unusual_cases_get_a_report(gpwarp, phantom, browser, kind):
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
    page = Page(browser, "out/report.html")
    assert not re.search(r"\bnan\b", page.find("body").text + outcome.out, re.IGNORECASE)
    assert page.seen("moving").std() > 20 and page.seen("after").std() > 20


def test_tab_reaches_every_row_and_control(gpwarp, phantom, browser):
    phantom.moving[4] += 15
    phantom.save()
    gpwarp(phantom.line)
    page = Page(browser, "out/report.html")
    wanted = browser.execute_script("""
        const every = document.querySelectorAll("a, button, canvas, input:not([type=radio])");
        window.missed = new Set([...every].filter((each) => each.checkVisibility()));
        addEventListener("focusin", ({ target }) => missed.delete(target));
        return missed.size;""")
    page.actions.send_keys(Keys.TAB * (wanted + len(page.every("[role=radiogroup]")))).perform()
    assert len(page.every("tbody a")) >= 20 and browser.execute_script("return missed.size") == 0
    page.find("tr.rejected a").send_keys(Keys.ENTER)
    page.wait()
    np.testing.assert_allclose(readout(page, "fixed"), phantom.fixed[4], atol=0.5)


def test_tables_stay_whole_on_paper_and_on_a_narrow_screen(gpwarp, phantom, browser):
    if not shutil.which("pdftotext"):
        pytest.skip("needs poppler-utils")
    for name in "fixed.nii.gz", "moving.nrrd":
        image = sitk.ReadImage(name)
        image.SetOrigin([-1247] * 3)
        sitk.WriteImage(image, name)
    points = np.random.default_rng(0).integers(-1220, -1180, (100, 3))
    phantom.save(points, points + 3, tuple(f"a_long_name_of_a_landmark_{n}" for n in range(100)))
    check(
        gpwarp, "fixed.nii.gz", "moving.nrrd", "--fixed-points=f.mrk.json", "--moving-points=m.fcsv"
    )
    page, a4 = Page(browser, "out/report.html"), PrintOptions()
    a4.page_width, a4.page_height = 21, 29.7
    printed = base64.b64decode(browser.print_page(a4))
    text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=printed).decode()
    assert Counter(map(str, np.r_[points, points + 3].flat)) <= Counter(re.findall(r"-\d+", text))
    sheets = [sheet for sheet in text.split("\f") if "a_long_name" in sheet]
    assert len(sheets) > 1 and all("Moving, LPS" in sheet for sheet in sheets)

    phone = {"width": 390, "height": SIZE[1], "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    hidden = [
        box.get_property("scrollWidth") - box.get_property("clientWidth")
        for box in page.every("html, .scroll")
    ]
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert not any(hidden)
