"""Take the picture of docs/checking.md, by real clicks: python -m tools.report_picture"""

import io
import tempfile
from pathlib import Path

from PIL import Image

import itk_transforms as gpw
from itk_transforms.example import FOLDER
from tools.browser import Page, launch

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "pictures" / "report.jpg"


def main():
    images = {side: FOLDER / f"{side}.nii.gz" for side in ("fixed", "moving")}
    points = [gpw.read_landmarks(FOLDER / f"{side}.mrk.json") for side in images]
    found = gpw.evaluate(gpw.register(*images.values()), *points, **images)
    with tempfile.TemporaryDirectory() as folder, launch("chromium", Path(folder)) as browser:
        gpw.write_report(found, Path(folder, "report.html"))
        page = Page(browser, Path(folder, "report.html"))
        page.press("tr.landmark a")
        shown = Image.open(io.BytesIO(page.find("#viewer").screenshot_as_png))
    shown.convert("RGB").save(PICTURE, quality=70, optimize=True)


if __name__ == "__main__":
    main()
