"""In a real browser, on a real Serve instance."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import chromium
from support.forms import make_form

pytestmark = pytest.mark.ray

MARKUP = "<img/src=x/onerror=window.taken=1>"
DROP = """content => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([content], "page.json"));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""


def test_a_dropped_document_is_drawn_by_the_source_and_the_adapted_model(server, keys, furnish):
    furnish(server.store, "viewer").promote(2)
    form = make_form(0, 3)
    form["form"][0]["words"][0]["text"] = MARKUP
    with chromium() as browser:
        page, requests, errors = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(server.url)
        page.get_by_label("API key").fill("doctta.viewer.0.wrong")
        expect(page.get_by_role("status")).to_contain_text("valid key")
        page.get_by_label("API key").fill(keys["viewer"])
        expect(page.locator("#model")).to_have_value("forms")
        page.evaluate(DROP, json.dumps(form))

        titles = ["Source: version 1", "Adapted: version 2, serving"]
        expect(page.locator("h2")).to_have_text(titles, timeout=60_000)
        source, adapted = page.locator("section").all()
        assert source.bounding_box()["y"] == adapted.bounding_box()["y"]
        assert {"question", "answer"} <= set(source.locator(".mark text").all_text_contents())
        assert set(adapted.locator(".mark text").all_text_contents()) == {"header"}
        assert MARKUP in adapted.locator("td").all_text_contents()
        assert page.locator("img").count() == 0

        page.locator("#file").set_input_files({"name": "a.json", "mimeType": "", "buffer": b'{"a'})
        expect(page.get_by_role("status")).to_contain_text("a.json")
    assert errors == []
    assert all(url.startswith(server.url) and keys["viewer"] not in url for url in requests)
