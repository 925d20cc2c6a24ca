import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

# Only to end a hang: on a busy machine a first answer can take many seconds.
expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    file = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not file:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=file) as browser,
    ):
        yield browser


def screenshot(page, name):
    """To look at: set SCREENSHOTS to a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)


def choose(page, files):
    page.locator("input[type=file]").set_input_files(
        [
            {
                "name": name,
                "mimeType": "",
                "buffer": one if isinstance(one, bytes) else one.encode(),
            }
            for name, one in files.items()
        ]
    )


def saved(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_text(encoding="utf-8-sig")
