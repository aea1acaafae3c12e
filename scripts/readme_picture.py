"""Makes the README's picture from the demo's report: `python scripts/readme_picture.py regard-demo docs/report.png`."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image, ImageOps
from selenium import webdriver

WINDOW = (1000, 3400)
COLUMN_HEIGHT, MARGIN, SCALE = 1120, 12, 0.72


def main(demo: str, out: str) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "no-sandbox", "disable-gpu", "disable-background-networking", "hide-scrollbars"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.set_window_size(*WINDOW)
        browser.get(Path(demo, "report.html").resolve().as_uri())
        curves = browser.find_element("xpath", "//h2[.='Removal curves']").location["y"] + 16
        page = Image.open(io.BytesIO(browser.get_screenshot_as_png())).convert("RGB")
    # The verdict and the ranking on the left; the curves and an example on the right.
    sheet = Image.new("RGB", (2 * page.width + MARGIN, COLUMN_HEIGHT), "#dde2e8")
    for left, top in ((0, 0), (page.width + MARGIN, curves)):
        sheet.paste(page.crop((0, top, page.width, top + COLUMN_HEIGHT)), (left, 0))
    small = ImageOps.scale(ImageOps.expand(sheet, MARGIN, "#dde2e8"), SCALE, Image.Resampling.LANCZOS)
    small.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=200).save(out, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
