import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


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
