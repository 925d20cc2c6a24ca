"""In a real browser, on a real Serve instance."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import choose, chromium, saved, screenshot
from support.forms import make_form
from support.scans import scanned_pdf, typed_pdf
from support.server import serving

pytestmark = pytest.mark.ray

MARKUP = "<img/src=x/onerror=window.taken=1>"
WATCH = """() => {
  const bar = document.querySelector("progress");
  new MutationObserver(() => count(bar.value)).observe(bar, {attributes: true});
}"""


def test_a_document_is_drawn_by_the_adapted_model_and_its_source(server, keys, furnish):
    furnish(server.store, "viewer").promote(2)
    form = make_form(0, 3)
    form["form"][0]["words"][0]["text"] = MARKUP
    with chromium() as browser:
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(server.url)
        page.get_by_label("API key").fill(keys["viewer"])
        choose(page, {"page.json": json.dumps(form), "typed.pdf": typed_pdf(2)})
        expect(page.get_by_role("status")).to_have_text("Read 3 pages.")
        versions = page.get_by_role("button", name="Version")
        expect(versions).to_have_text(["Version 2 adapted serving", "Version 1 trained"])
        questions = page.locator(".part", has_text="question").locator(".control")
        expect(questions).to_have_text(["Not found"])
        assert MARKUP in page.locator(".control").all_text_contents()
        assert page.locator("img").count() == 0
        versions.last.click()
        expect(questions).to_have_count(3)
    assert errors == []
    assert all(url.startswith(server.url) and keys["viewer"] not in url for url in requests)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_scan_of_30_pages_is_followed_to_its_end_and_cancelled(tmp_path, furnish):
    furnish(tmp_path / "store", "default")
    scan, minutes = {"scan.pdf": scanned_pdf(30)}, 60_000
    with (
        serving(tmp_path / "store", tmp_path / "log", "--no-auth", "--max-replicas=1") as server,
        chromium() as browser,
    ):
        page, counts = browser.new_page(viewport={"width": 1280, "height": 800}), set()
        page.goto(server.url)
        page.expose_function("count", counts.add)
        page.evaluate(WATCH)
        status = page.get_by_role("status")
        choose(page, scan)
        expect(status).to_have_text("Read 30 pages.", timeout=16 * minutes)
        assert len(counts) >= 10
        expect(page.locator("figcaption").last).to_have_text("Page 30 of 30")
        words = json.loads(saved(page, "Save JSON"))[0]["words"]
        assert re.findall(r"\d+", " ".join(words)) == [str(number) for number in range(101, 131)]
        screenshot(page, "scan-1280")

        page.set_viewport_size({"width": 390, "height": 800})
        choose(page, scan)
        expect(status).to_have_text(re.compile(r"Reading page ([3-9]|1\d) of 30"), timeout=minutes)
        page.get_by_role("button", name="Cancel").click()
        expect(status).to_contain_text("Cancelled after")
        read = int(re.search(r"\d+", status.inner_text())[0])
        assert 2 <= read == page.locator("figure").count() < 30
        screenshot(page, "scan-390")
