"""`/docs` and its examples. Without Ray."""

import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from doctta_platform.api.workspace import Workspace
from doctta_platform.jobs.status import JobView
from support.browser import screenshot
from support.invoices import NEW, write_invoices
from support.server import bearer


@pytest.fixture(scope="module")
def operations(local):
    paths = httpx.get(f"{local.url}/openapi.json", timeout=120).json()["paths"]
    return [(method, path, one) for path in paths for method, one in paths[path].items()]


def test_every_operation_has_a_description(operations):
    assert len(operations) >= 25
    assert [(method, path) for method, path, one in operations if "description" not in one] == []


def example_of(schema):
    """As the viewer makes it: the whole body's, or else each of its keys'."""
    if "examples" in schema:
        return schema["examples"][0]
    parts = schema["properties"].items()
    return {
        name: one["examples"][0] if "examples" in one else one["default"] for name, one in parts
    }


def test_each_example_runs(local, local_key, operations, tmp_path, monkeypatch):
    """But for those that delete, or that need an id or a file from the reader."""

    async def unstarted(tenant, work):
        """A job is checked, but starting it would take a Ray."""
        return JobView("job", tenant, "sweep", "invoices", "queued", "now", 0)

    monkeypatch.setattr(local.gateway.submissions, "run_in_turn", unstarted)
    march = write_invoices(tmp_path, NEW, range(2), labelled=False)
    Workspace(local.store, "acme").add_data("march", march)
    ran = {}
    with httpx.Client(base_url=local.url, headers=bearer(local_key("acme")), timeout=120) as http:
        for method, path, operation in operations:
            needed = [one for one in operation.get("parameters", ()) if one["required"]]
            content = operation.get("requestBody", {}).get("content", {})
            is_complete = all("example" in one for one in needed)
            if not is_complete or (method != "get" and "application/json" not in content):
                continue
            body = example_of(content["application/json"]["schema"]) if content else None
            url = path.format_map({one["name"]: one["example"] for one in needed})
            ran[method, path] = http.request(method, url, json=body)
    del ran["get", "/metrics"]  # It takes an operator's key.
    assert len(ran) >= 12
    assert {key: one.text for key, one in ran.items() if not one.is_success} == {}


def test_the_viewers_files_come_from_the_server(local):
    files = re.findall(r'(?:src|href)="([^"]+)"', httpx.get(f"{local.url}/docs").text)
    assert [httpx.head(local.url + file).status_code for file in files] == [200] * 3


@pytest.mark.slow
def test_the_viewer_loads_nothing_from_outside_and_sends_its_example_and_a_file(
    browser, local, local_key, write
):
    with browser.new_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(f"{local.url}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(local_key("acme"))
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".btn-done").click()
        predict = page.locator(".opblock").first
        predict.locator(".opblock-summary-control").click()

        def executed():
            with page.expect_response("**/predict?*") as answer:
                predict.get_by_role("button", name="Execute").click()
            assert answer.value.status == 200, answer.value.text()
            return answer.value.json()

        assert executed()["words"] == ["Total:", "450.00"]
        predict.get_by_label("Request content type").select_option("multipart/form-data")
        files = predict.locator("[data-property-name=file]")
        files.get_by_role("button", name="Add").click()
        file = write("a.json", json.dumps({"words": ["Net"], "bboxes": [[0, 0, 9, 9]]}))
        files.locator("input[type=file]").set_input_files(file)
        expect(files.locator("input[type=file]")).not_to_have_value("")
        assert executed()["words"] == ["Net"]
        screenshot(page, "docs")
    assert all(url.startswith((local.url, "data:")) for url in requests)
