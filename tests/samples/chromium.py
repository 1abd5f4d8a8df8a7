"""Drives the system's Chromium. Run as a script, it retakes the README's picture of the page."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from flinkenv_matrix.upkeep import publish

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "table.png"
PICTURED = "#flink=1.20&python=3.11&pandas=2.2&pyarrow=14"


def executable():
    return shutil.which("chromium") or shutil.which("chromium-browser")


@contextlib.contextmanager
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable())


def take_picture():
    with tempfile.TemporaryDirectory() as site, browser() as chromium:
        publish.write_site(Path(site))
        page = chromium.new_page(viewport={"width": 1216, "height": 1200}, color_scheme="light")
        page.goto(Path(site, "index.html").as_uri() + PICTURED)
        bottom = page.locator("footer").bounding_box()["y"]
        clip = {"x": 0, "y": 0, "width": 1216, "height": bottom}
        page.screenshot(path=PICTURE, clip=clip, full_page=True)


if __name__ == "__main__":
    take_picture()
