"""Redraw docs/leaderboard.png: python docs/screenshot.py [TASK-SPLIT]. Needs playwright and chromium."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from toolkit.leaderboard.site import build_site

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def main(section: str = "numhg_reasoning-dev") -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*OFFLINE, "--disable-gpu", "--no-first-run"]
        )
        page = browser.new_page(viewport={"width": 1360, "height": 760}, device_scale_factor=1.5)
        page.goto(f"{build_site(folder).as_uri()}#{section}")
        page.screenshot(path=Path(__file__).with_name("leaderboard.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
