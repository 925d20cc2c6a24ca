"""The review page in a real browser."""

import json

import pytest
from playwright.sync_api import expect

from support.browser import screenshot
from support.invoices import NEW, invoice
from support.review_page import LAPTOP, PHONE, ReviewPage
from support.reviewing import marked_texts
from support.typed_pages import typed_page

MARKUP = "<img/src=x/onerror=window.taken=1>"


@pytest.fixture
def clerk(browser, local, office):
    """Opens the page in a browser of its own. None may see an error, or another host."""
    pages = []

    def clerk(screen=LAPTOP, document="invoice-1"):
        place = f"dataset=inbox&document={document}" if document else ""
        pages.append(ReviewPage(browser.new_context(**screen), local.url, office.key, place))
        return pages[-1]

    yield clerk
    for one in pages:
        assert one.errors == []
        assert all(url.startswith(local.url) and office.key not in url for url in one.requests)
        one.page.context.close()


def test_a_document_is_corrected_by_the_keyboard_alone(clerk, office):
    one, (_, (row, _)) = clerk(), invoice(NEW, 1)
    expect(one.page.locator(".reason").nth(1)).to_have_text("It was not found.")
    expect(one.value("net")).to_be_focused()
    screenshot(one.page, "review-laptop")
    one.press("Enter")
    one.page.keyboard.type(row["tax"][:3])
    screenshot(one.page, "review-suggestions")
    one.press("ArrowDown", "Enter")
    expect(one.value("tax")).to_have_value(row["tax"])
    # From the page's first word, down a line and along it.
    one.press("Enter", "Shift+Enter", "ArrowDown", *["ArrowRight"] * 3)
    expect(one.status).to_contain_text("Enter takes “")
    screenshot(one.page, "review-keys")
    one.press("Enter", "Enter", "ArrowDown", "Enter")
    expect(one.value("number")).to_have_value(row["tax"])
    one.press("Escape")
    expect(one.value("number")).to_have_value(row["total"])
    one.press("Shift+Enter", *["ArrowDown"] * 3, "Shift+ArrowLeft", "Enter")
    expect(one.value("number")).to_have_value(f"number {row['number']}")
    one.press("Home", *["Delete"] * 7)
    one.save()
    texts = marked_texts(office.stored("invoice-1"))
    names = ("net", "tax", "total", "number")
    assert [texts[name] for name in names] == [[row[name]] for name in names]
    assert texts["items.amount"] == ["131.00", "1342.15"]
    expect(one.value("net")).to_be_focused()
    second = one.name.text_content()
    one.press("Alt+n")
    expect(one.name).not_to_have_text(second)
    assert not office.stored(second).has_labels


def test_what_is_dragged_and_typed_survives_a_reload_and_a_lost_connection(clerk, office):
    one = clerk()
    one.value("number").click()
    one.drag(one.word("Statement"), one.word("charges"))
    expect(one.value("number")).to_have_value("Statement of charges")
    one.value("tax").fill("7.77")
    one.button("Remove row 1").click()
    one.button("Add a row").click()
    one.page.mouse.click(*one.word("Keep"))
    one.page.keyboard.down("Shift")
    one.page.mouse.click(*one.word("records"))
    one.page.keyboard.up("Shift")

    one.page.reload()
    expect(one.value("tax")).to_have_value("7.77")
    expect(one.value("items row 2, description")).to_have_value("Keep records")
    one.page.context.set_offline(True)
    one.button("Save").click()
    expect(one.status).to_have_text("The server cannot be reached.")
    one.page.context.set_offline(False)
    one.save()
    expect(one.status).to_contain_text("“7.77”")
    stored = office.stored("invoice-1")
    assert [e.words for e in stored.entities if e.label == "number"] == [(0, 1, 2)]
    assert (stored.fields["tax"], stored.fields["total"]) == ("7.77", "")
    assert stored.fields["items.description"] == "Copy paper|Keep records"
    assert one.page.evaluate("localStorage.length") == 0


def test_two_clerks_get_different_documents_and_neither_overwrites_the_other(clerk, office):
    one, other = clerk(document=None), clerk(PHONE, document=None)
    name = one.name.text_content()
    assert name != other.name.text_content()
    other.button("Queue").tap()
    screenshot(other.page, "review-phone-queue")
    other.button(f"{name} in use").tap()
    expect(other.page.locator("#notice")).to_contain_text("Someone else has this document open")
    one.value("number").fill("first")
    other.value("number").fill("second")
    one.save()
    other.button("Save").tap()
    conflict = "number: they have “first”, and you have “second”"
    expect(other.page.locator("#notice")).to_contain_text(conflict)
    other.page.reload()
    expect(other.page.locator("#notice")).to_contain_text(conflict)
    screenshot(other.page, "review-phone-conflict")
    assert office.stored(name).fields["number"] == "first"
    other.button("Replace with mine").tap()
    expect(other.status).to_contain_text("Saved")
    assert office.stored(name).fields["number"] == "second"


def test_on_a_phone_taps_mark_words_and_markup_stays_text(clerk, office, write):
    page = typed_page(invoice(NEW, 9)[0].replace("Statement", MARKUP + "x" * 20))
    name = "<b onclick=taken=1>50% #1?&" + "long" * 20
    file = write(f"{name}.json", json.dumps({"words": page.words, "bboxes": page.boxes}))
    office.workspace.add_data("inbox", file)
    one = clerk(PHONE)
    screenshot(one.page, "review-phone")
    one.button("Queue").tap()
    one.page.locator("#lists button", has_text=name).tap()
    expect(one.name).to_have_text(name)
    one.value("number").tap()
    for word in (page.words[0], "charges", "account", "charges"):
        one.page.touchscreen.tap(*one.word(word))
    expect(one.value("number")).to_have_value(f"{page.words[0]} account")
    screenshot(one.page, "review-phone-markup")
    assert one.page.evaluate("document.documentElement.scrollWidth") == 390
    one.button("Save").tap()
    expect(one.status).to_contain_text(f"Saved {name}.")
    assert office.stored(name).fields["number"].startswith(MARKUP)
    assert one.page.locator("img, b").count() == 0


def test_learning_again_after_a_rollback_does_not_say_that_a_new_version_serves(clerk):
    one = clerk()
    one.save()
    result = {"verdict": "promoted", "version": 1, "adapted_version": 2, "reason": "It is better."}
    job = {"job": "invoices-0", "status": "finished", "result": result}
    one.page.route("**/learn", lambda route: route.fulfill(json=job))
    one.button("Learn from 1 document").click()
    expect(one.page.get_by_role("dialog").get_by_role("heading")).to_have_text(
        "Version 1 keeps serving"
    )
