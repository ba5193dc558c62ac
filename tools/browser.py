"""A report in a real browser, used as a person uses it: for the tests, benchmarks and pictures."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from selenium import webdriver

DRIVERS = {"chromium": "chromedriver", "firefox": "geckodriver"}
SIZE = 1400, 1300

_QUIET = (  # Chromium otherwise looks for updates and accounts.
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run"),
)
_UNTIL_DRAWN = """
const [done] = arguments;
(function look() {
  if (document.querySelector("[aria-busy=true]")) setTimeout(look, 5);
  else done();
})();
"""


def launch(name: str, downloads: Path) -> webdriver.Remote:
    """One of `DRIVERS`, with no window, which saves files into a folder."""
    if not (driver := shutil.which(DRIVERS[name])):
        raise FileNotFoundError(f"needs {name} and {DRIVERS[name]}")
    if name == "firefox":
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox") or ""
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)  # It takes the focus.
        browser = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    else:
        options = webdriver.ChromeOptions()
        for flag in "--headless", "--disable-gpu", "--disable-dev-shm-usage", *_QUIET:
            options.add_argument(flag)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # It does not start as root without this.
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
        browser = webdriver.Chrome(options, webdriver.ChromeService(driver))
    browser.set_window_size(*SIZE)
    return browser


class Page:
    """An open report. Each action waits until the viewer has drawn its result."""

    def __init__(self, browser: webdriver.Remote, path: str | Path) -> None:
        self.browser = browser
        browser.get(Path(path).resolve().as_uri())
        self.wait()

    @property
    def actions(self) -> webdriver.ActionChains:
        return webdriver.ActionChains(self.browser, duration=0)

    def wait(self) -> None:
        self.browser.execute_async_script(_UNTIL_DRAWN)

    def find(self, selector: str):
        return self.browser.find_element("css selector", selector)

    def every(self, selector: str) -> list:
        return self.browser.find_elements("css selector", selector)

    def press(self, selector: str) -> None:
        self.find(selector).click()
        self.wait()

    def keys(self, *keys: str) -> None:
        """Type into whatever has the focus."""
        self.browser.switch_to.active_element.send_keys(*keys)
        self.wait()

    def click(self, panel: str, place) -> None:
        """At a place, x first, of the picture that `seen` gives."""
        self._towards(panel, place).click().perform()
        self.wait()

    def drag(self, panel: str, start, end) -> None:
        shift = np.rint(np.subtract(end, start)).astype(int).tolist()
        self._towards(panel, start).click_and_hold().move_by_offset(*shift).release().perform()
        self.wait()

    def seen(self, panel: str) -> np.ndarray:
        """What a panel shows, [y, x, RGB]."""
        picture = self._in_view(panel).screenshot_as_png
        return np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), float)

    def _in_view(self, panel: str):
        canvas = self.find(f"#{panel}")
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", canvas)
        return canvas

    def _towards(self, panel: str, place) -> webdriver.ActionChains:
        corner = "const { left, top } = arguments[0].getBoundingClientRect(); return [left, top];"
        left, top = self.browser.execute_script(corner, self._in_view(panel))
        actions = self.actions
        actions.w3c_actions.pointer_action.move_to_location(
            round(left + place[0] + 0.5), round(top + place[1] + 0.5)
        )
        return actions
