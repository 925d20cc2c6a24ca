"""Predictions that are followed page by page. Without Ray."""

import asyncio
import csv
import io
import json
import time
from contextlib import ExitStack

import pytest

from doctta_platform.serving.http import followed_predictions, page_by_page
from doctta_platform.serving.http.followed_predictions import FollowedPredictions
from doctta_platform.serving.problems import RefusedError, busy
from doctta_platform.store.tenant import Tenant
from support.forms import make_form
from support.invoices import OWN, invoice
from support.scans import typed_pdf
from support.typed_pages import write_typed_page

PDF = ("scan.pdf", typed_pdf(5))


@pytest.fixture(scope="module")
def _furnished(local, furnish):
    furnish(local.store, "follower")


@pytest.fixture
def http(_furnished, local_client):
    with local_client("follower") as http:
        yield http


def start(http, *files, model="forms", **query):
    sent = http.post(
        f"models/{model}/predictions", files=[("file", f) for f in files], params=query
    )
    assert sent.status_code == 202, sent.text
    return f"predictions/{sent.json()['id']}"


def until(http, path, is_reached=lambda state: state["status"] not in ("reading", "predicting")):
    while not is_reached(state := http.get(path, params={"wait": 0.05}).json()):
        assert state["status"] in ("reading", "predicting"), state
    return state


def numbers_read(http, path):
    return [one["words"][1::2] for one in http.get(f"{path}/results").json()]


def test_a_file_is_read_once_and_each_version_gives_what_predict_gives(local, http):
    (asked := local.gateway.replicas.pages_asked).clear()
    state = until(http, path := start(http, PDF, version=[2, 1]))
    assert (state["status"], state["pages_read"], state["versions"]) == ("finished", 5, [2, 1])
    assert asked == [0, 1, 2, 3, 4]
    for query in ({"version": 1}, {"version": 2}):
        (followed,) = http.get(f"{path}/results", params=query).json()
        at_once = http.post("models/forms/predict", files={"file": PDF}, params=query).json()
        assert followed | {"request_id": ""} == at_once | {"request_id": ""}
    assert http.get(f"{path}/results", params={"version": 3}).status_code == 404


def test_a_cancelled_scan_keeps_its_pages_and_is_no_other_tenants(local, http, local_client):
    with local.gateway.replicas.holding(2):
        path = start(http, PDF)
        assert until(http, path, lambda state: state["pages_read"] == 2)["pages"] == 5
        assert http.get(f"{path}/results").status_code == 409
        assert local_client("acme").post(f"{path}/cancel").status_code == 404
        http.post(f"{path}/cancel")
        state = until(http, path)
    assert (state["status"], numbers_read(http, path)) == ("cancelled", [["1", "2"]])
    assert state["left_out"] == ["scan.pdf: pages 3 to 5 were not read: it was cancelled"]
    assert (http.delete(path).status_code, http.get(path).status_code) == (204, 404)


def test_a_scan_that_runs_out_of_time_keeps_its_pages(local, http, monkeypatch):
    """The time limit is cut short once three pages are read."""
    wait = asyncio.wait

    async def until_the_fourth_page(tasks, timeout, **how):
        while how and local.gateway.replicas.pages_asked[-1:] != [3]:
            await asyncio.sleep(0.01)
        return await wait(tasks, timeout=0 if how else timeout, **how)

    local.gateway.replicas.pages_asked.clear()
    monkeypatch.setattr(page_by_page.asyncio, "wait", until_the_fourth_page)
    with local.gateway.replicas.holding(3):
        state = until(http, path := start(http, PDF))
    assert (state["status"], numbers_read(http, path)) == ("incomplete", [["1", "2", "3"]])
    assert state["left_out"] == ["scan.pdf: pages 4 to 5 were not read: it took over 180 s"]


def test_a_lost_reader_costs_no_page_and_a_bad_page_only_those_after_it(local, http, monkeypatch):
    read = local.gateway.replicas.read
    faults = {1: busy("a replica was lost"), 4: RefusedError(422, "scan.pdf: page 5: crashed")}

    async def failing(request):
        return faults.pop(getattr(request, "start", None), None) or await read(request)

    monkeypatch.setattr(local.gateway.replicas, "read", failing)
    state = until(http, path := start(http, PDF))
    assert numbers_read(http, path) == [["1", "2", "3", "4"]]
    assert state["left_out"] == ["scan.pdf: page 5 was not read: page 5: crashed"]


def test_each_file_that_gives_no_document_is_named_and_the_others_are_read(http):
    form = json.dumps(make_form(0, 2))
    files = {
        "good.json": form,
        "good.pdf": typed_pdf(1),
        "other.pdf": typed_pdf(2),
        "long.pdf": typed_pdf(7),
        "cut.json": form[:-9],
        "notes.txt": "Call back on Monday.",
        "values.csv": "file;total\na;1\n",
        "letter.docx": b"PK\x03\x04",
    }
    state = until(http, path := start(http, *files.items()))
    assert (state["status"], state["pages"]) == ("incomplete", 3)
    read = [one["file"] for one in http.get(f"{path}/results").json()]
    assert read == ["good.json", "other.pdf"]
    assert [line.split(": ")[0] for line in state["left_out"]] == list(files)[3:]
    assert not [line for line in state["left_out"] if "--" in line or "/" in line]


def test_a_readers_remark_is_passed_on_without_its_option(http):
    page = '{"words": ["Größe"], "bboxes": [[0, 0, 9, 9]]}'.encode("windows-1252")
    state = until(http, start(http, ("a.json", page)))
    assert state["status"] == "finished"
    assert state["notes"] == ["a.json: not UTF-8, so read as Windows-1252"]


def test_a_scan_stops_at_the_limit_of_words(local, http):
    lines = json.dumps({"words": ["a"] * 395, "bboxes": [[0, 0, 9, 9]] * 395})
    state = until(http, start(http, ("words.json", lines), PDF))
    why = "more than the limit of 400 words a request"
    assert state["left_out"] == [f"scan.pdf: pages 3 to 5 were not read: {why}"]


def test_results_as_csv_are_those_of_the_command_line(local, local_client, cli, tmp_path):
    http, file = local_client("acme"), write_typed_page(tmp_path / "a.json", invoice(OWN, 99)[0])
    until(http, path := start(http, (file.name, file.read_bytes()), model="invoices"))
    for name in ("csv", "fields-csv", "rows-csv"):
        place = f"--store={local.store}", "--tenant=acme"
        printed = cli("predict", "invoices", file, f"--format={name}", *place)[1]
        sent = http.get(f"{path}/results", params={"format": name}).text
        ours, theirs = (list(csv.reader(io.StringIO(one))) for one in (sent, printed))
        assert len(ours) > 1
        assert ours == [[cell.replace(str(file), file.name) for cell in row] for row in theirs]


def test_only_a_scan_that_was_read_whole_is_kept(local, local_client, furnish):
    furnish(local.store, "keeper")
    http = local_client("keeper")
    assert http.put("keeping", json={"dataset": "served", "days": 30}).is_success
    with local.gateway.replicas.holding(2):
        path = start(http, ("a.pdf", typed_pdf(2)), ("b.pdf", typed_pdf(4)), version=[1, 2])
        until(http, path, lambda state: state["pages_read"] == 4)
        http.post(f"{path}/cancel")
        until(http, path)
    assert numbers_read(http, path) == [["1", "2"], ["1", "2"]]
    while not (dataset := Tenant(local.store, "keeper").datasets.named("served")).entries:
        time.sleep(0.05)
    (kept,) = dataset.documents(images=True)
    assert (dataset.entries[0].file, len(kept.document.images)) == ("a.pdf", 2)


def test_a_third_upload_is_refused_until_one_is_discarded(local, http):
    with local.gateway.replicas.holding(0):
        first, second = start(http, PDF), start(http, PDF)
        assert http.post("models/forms/predictions", json={"text": "a"}).status_code == 429
        http.delete(first)
        # A refused body gives its place back too.
        assert [http.post("models/forms/predictions").status_code for _ in "ab"] == [422, 422]
    assert until(http, second)["status"] == "finished"


def test_however_many_tenants_read_the_server_holds_a_bounded_number():
    predictions, admitted = FollowedPredictions(), 0
    with ExitStack() as held, pytest.raises(RefusedError, match="as many uploads"):  # noqa: PT012
        for tenant in range(100):
            held.enter_context(predictions.place(str(tenant), "forms"))
            admitted += 1
    assert admitted == 16


def test_room_for_results_is_made_from_the_tenant_that_holds_the_most(monkeypatch):
    monkeypatch.setattr(followed_predictions, "MOST_KEPT_BYTES", 100)
    monkeypatch.setattr(followed_predictions, "MOST_KEPT_A_TENANT", 3)
    sizes = [("small", 10), *[("many", 1)] * 4, ("large", 40), ("large", 41), ("large", 42)]

    async def kept():
        predictions, all_of_them = FollowedPredictions(), []
        for tenant, size in sizes:
            with predictions.place(tenant, "forms") as followed:
                followed.results[1] = [bytes(size)]
                predictions.start(followed, asyncio.sleep(0))
            await followed.wait(60)
            all_of_them.append(followed)
        return [one.state.id in predictions._by_id for one in all_of_them]

    assert asyncio.run(kept()) == [True, False, True, True, True, False, True, True]
