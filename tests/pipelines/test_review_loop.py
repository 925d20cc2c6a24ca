"""Documents are sent to a real `serve`, corrected in a real browser, and learnt from."""

import shutil
from datetime import date, timedelta

import httpx
import pytest
from playwright.sync_api import expect

from doctta_platform.store.keys import Keys
from support.bills import NEW, bill
from support.browser import chromium, screenshot
from support.review_page import LAPTOP, PHONE, ReviewPage
from support.server import bearer, body_of, serving
from support.typed_pages import typed_page

pytestmark = [pytest.mark.slow, pytest.mark.ray]

MINUTES = 60_000


def due_date(seed):
    """This customer books a bill on the day that it falls due, and the model cannot know that."""
    return date.fromisoformat(bill(NEW, seed)[1]["date"]) + timedelta(30)


@pytest.mark.timeout(1200)
def test_three_corrections_and_the_button_mend_the_next_request(adapted_to_bills, tmp_path):
    store = shutil.copytree(adapted_to_bills[0], tmp_path / "store")
    key, clerks = (Keys(store, "default").create("", clerk).key for clerk in (False, True))
    with (
        serving(store, tmp_path / "serve.log", "--max-replicas=1") as server,
        httpx.Client(base_url=f"{server.url}/v1/tenants/default/", headers=bearer(key)) as http,
        chromium() as browser,
    ):
        http.timeout = 120

        def send(seed):
            body = body_of(typed_page(bill(NEW, seed)[0])) | {"id": f"bill-{seed}"}
            result = http.post("models/bills/predict", json=body).raise_for_status().json()
            return result["version"], date.fromisoformat(result["fields"]["date"]["normalised"])

        keeping = {"dataset": "served", "days": 30}
        http.put("keeping", json=keeping).raise_for_status()
        for seed in range(300, 308):
            assert send(seed) == (2, due_date(seed) - timedelta(30))
        # Setting it again waits until what was served is stored.
        http.put("keeping", json=keeping).raise_for_status()

        clerk = ReviewPage(browser.new_context(**LAPTOP), server.url, clerks, "dataset=served")
        for _ in range(3):
            due = due_date(int(clerk.name.text_content().removeprefix("bill-")))
            clerk.value("date").click()
            clerk.drag(clerk.word(f"{due:%d}"), clerk.word(f"{due:%Y}"))
            expect(clerk.value("date")).to_have_value(f"{due:%d %b %Y}")
            clerk.save()
        clerk.button("Learn from 3 documents").click()
        dialog = clerk.page.get_by_role("dialog")
        expect(dialog).to_contain_text("Learning from the corrections")
        expect(dialog).not_to_contain_text("Starting…", timeout=5 * MINUTES)
        screenshot(clerk.page, "review-learning")
        clerk.page.reload()
        clerk.button("Learning…").click()
        expect(dialog.get_by_role("heading")).not_to_contain_text("Learning", timeout=15 * MINUTES)
        screenshot(clerk.page, "review-learnt")
        clerk.page.set_viewport_size(PHONE["viewport"])
        screenshot(clerk.page, "review-phone-learnt")
        expect(dialog.get_by_role("heading")).to_have_text("Version 3 now serves")
        expect(dialog.get_by_role("row", name="date")).to_contain_text("0 → 100")

        assert [send(seed) for seed in (900, 901)] == [(3, due_date(900)), (3, due_date(901))]
        assert clerk.errors == []
