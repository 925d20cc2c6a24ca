"""The page at `/`, in a real browser, at a laptop's width and a phone's. Without Ray."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from support.browser import choose, saved, screenshot
from support.forms import make_form
from support.invoices import OWN, invoice
from support.scans import typed_pdf
from support.typed_pages import write_typed_page

PDF, FORM = typed_pdf(5), json.dumps(make_form(0, 3))
DROP = """([name, content]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([content], name));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""
both_widths = pytest.mark.parametrize("page", [1280, 390], indirect=True)
phone_first = pytest.mark.parametrize(
    "page", [390, pytest.param(1280, marks=pytest.mark.slow)], indirect=True
)


@pytest.fixture(scope="module")
def forms_model(local, furnish):
    return furnish(local.store, "visitor")


@pytest.fixture
def page(request, browser, local, forms_model):
    width, errors = getattr(request, "param", 1280), []
    with browser.new_page(viewport={"width": width, "height": 800}) as page:
        page.on("pageerror", errors.append)
        page.goto(local.url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert errors == []


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    expect(page.get_by_label("Model")).to_be_enabled()


def says(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


@both_widths
def test_fields_and_rows_are_shown_linked_to_the_page_and_saved(page, local_key, tmp_path):
    text, rows = invoice(OWN, 7)
    sign_in(page, f"“{local_key('acme')}” ")
    choose(page, {"a.json": write_typed_page(tmp_path / "a.json", text).read_bytes()})
    total = page.locator(".part", has=page.get_by_role("heading", name="total"))
    expect(total.get_by_role("button")).to_have_text(rows[0]["total"])
    expect(page.locator(".values tbody")).to_have_count(len(rows))
    expect(page.locator("figcaption")).to_have_text("Page 1 of 1")
    assert page.locator(".mark text").count() == 0
    total.get_by_role("button").click()
    expect(page.locator(".mark text")).to_have_text(["total"])
    screenshot(page, f"fields-{page.viewport_size['width']}")

    (result,) = json.loads(saved(page, "Save JSON"))
    assert result["fields"]["total"]["normalised"] == float(rows[0]["total"])
    assert "sheets" not in result
    (fields,) = csv.DictReader(saved(page, "Save CSV").splitlines())
    assert fields["total (raw)"] == rows[0]["total"]
    items = csv.DictReader(saved(page, "Save rows as CSV").splitlines())
    assert [one["items.amount (raw)"] for one in items] == [one["amount"] for one in rows]


def test_a_value_is_shown_with_what_a_program_gets_for_it(page, local_key, tmp_path):
    text, rows = invoice(OWN, 7)
    with_commas = re.sub(r"(?<=\d)\.(?=\d)", ",", text)
    sign_in(page, local_key("acme"))
    choose(page, {"a.json": write_typed_page(tmp_path / "a.json", with_commas).read_bytes()})
    says(page, "Read 1 page.")
    assert f"{float(rows[0]['total']):g} ·" in " ".join(page.locator(".meaning").all_inner_texts())
    assert f"{float(rows[0]['amount']):g}" in page.locator("td small").all_inner_texts()


@phone_first
def test_a_scan_shows_its_progress_and_cancelling_keeps_its_pages(page, local, local_key):
    sign_in(page, local_key("visitor"))
    with local.gateway.replicas.holding(3):
        choose(page, {"scan.pdf": PDF})
        says(page, "Reading page 4 of 5…")
        expect(page.get_by_role("progressbar")).to_have_attribute("value", "3")
        screenshot(page, f"progress-{page.viewport_size['width']}")
        page.get_by_role("button", name="Cancel").click()
        says(page, "Cancelled after 3 of 5 pages.")
    expect(page.locator("figure")).to_have_count(3)
    expect(page.get_by_label("Left out")).to_contain_text("pages 4 to 5 were not read")
    screenshot(page, f"cancelled-{page.viewport_size['width']}")


def test_a_new_drop_ends_the_last_and_is_sent_once_under_its_own_name(page, local, local_key):
    sign_in(page, local_key("visitor"))
    sent = []
    page.on("request", lambda request: sent.append(request.method))
    with local.gateway.replicas.holding(1):
        choose(page, {"scan.pdf": PDF})
        says(page, "Reading page 2 of 5…")
        page.evaluate(DROP, ["dropped.json", FORM])
        expect(page.locator("h2")).to_have_text("dropped.json")
    assert "scan.pdf" not in page.inner_text("body")
    assert [one for one in sent if one != "GET"][:3] == ["POST", "DELETE", "POST"]
    assert sent.count("POST") == 2
    expect(page.get_by_role("button", name="Version")).to_have_count(2)


@phone_first
def test_messages_name_the_cause_and_no_option(page, local_key):
    says(page, "Paste your key")
    page.get_by_label("API key").fill("“doctta.visitor.0.wrong”")
    says(page, "This is not a valid key")
    sign_in(page, local_key("visitor"))
    for name, content, message in [
        ("a.csv", "file;total\na;1\n", "a.csv: a table of values, not a document; send the"),
        ("b.docx", b"PK\x03\x04", "or save it as a PDF."),
        ("c.json", '{"a": 1}', "c.json: JSON, but in no format that we know."),
    ]:
        choose(page, {name: content})
        says(page, message)
    # Or a browser would not tell of the same file being chosen again.
    expect(page.locator("#file")).to_have_value("")
    choose(page, {"a.pdf": PDF, f"{'notes' * 20}.txt": "Call back.", "b.json": "{"})
    expect(page.get_by_label("Left out").locator("li")).to_contain_text(["notes.txt", "b.json"])
    assert not re.search(r"--|`|Bearer", page.inner_text("body"))
    screenshot(page, f"left-out-{page.viewport_size['width']}")


def test_the_page_keeps_up_with_a_promotion_and_keeps_its_model(
    page, local, local_key, forms_model
):
    first = forms_model.version(1)
    other = type(forms_model)(forms_model.folder.parent / "other")
    other.promote(other.publish(forms_model.folder_of(1), first.provenance).version)
    sign_in(page, key := local_key("visitor"))
    page.get_by_label("Model").select_option("other")
    with page.expect_response("**/models"):
        page.get_by_label("API key").fill(f"{key} ")
    choose(page, {"a.json": FORM})
    says(page, "Read 1 page.")
    expect(page.get_by_label("Model")).to_have_value("other")

    page.get_by_label("Model").select_option("forms")
    versions = page.get_by_role("button", name="Version")
    expect(versions).to_have_text(["Version 1 trained serving", "Version 2 adapted"])
    expect(page.locator(".part", has_text="question")).to_contain_text(
        "2 differs: it finds nothing"
    )
    forms_model.promote(2)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(versions).to_have_text(["Version 1 trained", "Version 2 adapted serving"])
    forms_model.roll_back()
    choose(page, {"b.json": FORM})
    expect(versions).to_have_text(["Version 1 trained serving", "Version 2 adapted"])


@pytest.mark.parametrize("page", [390], indirect=True)
def test_a_long_value_fits_and_finding_nothing_is_said(page, local_key):
    sign_in(page, local_key("visitor"))
    long = json.dumps({"words": ["x" * 300], "bboxes": [[10, 10, 900, 30]]})
    choose(page, {"long.json": long, "blank.json": '{"words": [" "], "bboxes": [[0, 0, 9, 9]]}'})
    expect(page.locator(".nothing")).to_be_visible()
    page.get_by_label("Document", exact=True).select_option(index=1)
    page.get_by_role("button", name="Version 2").click()
    value = page.locator(".control", has_text="x" * 300).bounding_box()
    assert 200 < value["width"] < 390
    assert page.get_by_role("heading", name="header").bounding_box()["height"] < 30


def test_its_links_lead_somewhere(page):
    links = page.get_by_role("link").evaluate_all("links => links.map((one) => one.href)")
    statuses = {url.rpartition("/")[2]: page.request.get(url).status for url in links}
    assert statuses == {"review": 200, "docs": 200}
