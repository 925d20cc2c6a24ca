"""The review routes, with a clerk's key."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest

from doctta_platform.data import merging
from doctta_platform.data.view import View
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.tagging import Tagging
from support.arrivals import add, arrival
from support.invoices import FIELDS, NEW, OWN, invoice, write_invoices
from support.reviewing import index_of, marked_texts
from support.server import bearer
from support.stores import contents, put

QUEUE = "models/invoices/review/inbox"
FIRST = f"{QUEUE}/invoice-1"


@pytest.fixture
def http(local, office):
    url = f"{local.url}/v1/tenants/{office.tenant.name}/"
    with httpx.Client(base_url=url, headers=bearer(office.key), timeout=120) as client:
        yield client


def as_a_job_sees(office, name):
    (labelled,) = View(Tagging(), FIELDS).of(office.tenant.datasets.named("inbox"), {name})
    return labelled


def ranked(http, **query):
    while (queue := http.get(QUEUE, params=query).json())["unread"]:
        pass
    return queue


def test_marked_words_reach_a_job_and_what_is_left_out_is_accepted(http, office):
    # Its one row's amount is also its net amount, and the clerk marks the row's.
    text, (row,) = invoice(NEW, 2)
    word = index_of(row["net"], text, last=True)
    fields = {"net": {"words": [word]}, "total": float(row["total"]), "tax": None}
    fields["number"] = {"text": "RE-32I62", "words": [index_of(row["number"], text)]}
    rows = [{"description": "Copy paper", "quantity": 4, "price": "38.00"}]
    body = {"fields": fields, "tables": {"items": rows}}
    assert http.put(f"{QUEUE}/invoice-2", json=body).json()["not_placed"] == []
    seen = as_a_job_sees(office, "invoice-2")
    assert [one.words for one in seen.entities if one.label == "net"] == [(word,)]
    texts = marked_texts(seen)
    assert (texts["number"], texts["total"]) == ([row["number"]], [row["total"]])
    assert texts["items.description"] == ["Copy paper"]
    truth = Truth(seen, FIELDS)
    assert (truth.values["tax"], truth.values["number"]) == ([], ["RE-32I62"])

    assert http.put(FIRST, json={}).status_code == 200
    accepted = Truth(as_a_job_sees(office, "invoice-1"), FIELDS).tables["items"]
    assert [one["items.amount"] for one in accepted] == ["131.00", "1342.15"]
    shown = http.get(f"{QUEUE}/invoice-2").json()["readout"]
    values = {one["name"]: one["values"] for one in shown["fields"]}
    assert (values["tax"], values["net"][0]["words"]) == ([], [word])
    assert [one["text"] for one in shown["tables"][0]["rows"][0]["cells"]] == [
        "Copy paper",
        "4",
        "38.00",
        "",
    ]


def test_a_later_csv_replaces_only_the_marks_of_the_values_that_it_changes(http, office, write):
    text, (row,) = invoice(NEW, 2)
    fields = {"net": {"words": [index_of("Keep", text)]}, "tax": {"words": [0]}}
    http.put(f"{QUEUE}/invoice-2", json={"fields": fields})
    values = write("values.csv", f"file,net,tax\ninvoice-2.json,Keep,{row['tax']}\n")
    office.workspace.add_data("inbox", values)
    texts = marked_texts(as_a_job_sees(office, "invoice-2"))
    assert (texts["net"], texts["tax"]) == (["Keep"], [row["tax"]])


def test_of_clerks_who_save_at_once_one_wins_and_no_other_document_is_lost(http, office):
    bodies = [(FIRST, {"fields": {"number": f"N{n}"}}) for n in range(4)]
    bodies += [(f"{QUEUE}/invoice-{n}", {}) for n in (2, 3)]
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda one: http.put(one[0], json=one[1]), bodies))
    statuses = [one.status_code for one in answers]
    assert (sorted(statuses[:4]), statuses[4:]) == ([200, 409, 409, 409], [200, 200])
    assert ranked(http)["corrected"] == 3
    winner = statuses.index(200)
    assert office.stored("invoice-1").fields["number"] == f"N{winner}"
    assert http.put(FIRST, json=bodies[winner][1]).json() == answers[winner].json()
    again = {"fields": {"number": "N9"}, "revision": http.get(FIRST).json()["revision"]}
    assert http.put(FIRST, json=again).status_code == 200
    assert http.put(FIRST, json=again | {"fields": {"number": "N8"}}).status_code == 409


def test_a_mistake_is_named_and_changes_nothing(http, office):
    before = contents(office.tenant.folder)
    for body, words in [
        ({"fields": {"totl": "1"}}, "no 'totl'; use net, tax, total, number"),
        ({"fields": {"total": ["1", "2"]}}, "fields.total: it is not repeated"),
        ({"fields": {"total": {"words": [-1]}}}, "fields.total: there is no word -1"),
        ({"fields": {"total": True}}, "fields.total[0].text: should be a valid string"),
        ({"tables": {"items": [{"cost": 1}]}}, "tables.items[0]: there is no 'cost'"),
        ({"total": "1"}, "unknown key 'total'"),
    ]:
        answer = http.put(FIRST, json=body)
        assert (answer.status_code, words in answer.json()["detail"]) == (422, True), answer.text
    assert http.put(f"{QUEUE}/no/such", json={}).status_code == 404
    assert http.put(FIRST, content=b" " * 1_000_001).status_code == 413
    assert contents(office.tenant.folder) == before


def test_the_queue_has_doubt_first_then_another_template_and_marks_what_is_open(
    http, office, tmp_path, write
):
    write_invoices(tmp_path / "more", OWN, range(10, 13), labelled=False)
    third = NEW[0].replace("Statement of charges for the account below", "Depot north"), NEW[1]
    third = re.sub("Keep.*|Of which|Before|Document| to pay", "", third[0]), third[1]
    write_invoices(tmp_path / "more", third, range(20, 22), labelled=False)
    office.workspace.add_data("inbox", write("letter.txt", "This model cannot read plain text"))
    office.workspace.add_data("inbox", tmp_path / "more")
    queue = ranked(http)
    names = [int(one["document"].split("-")[1]) for one in queue["documents"]]
    assert (queue["waiting"], len(names)) == (9, 8)
    assert sorted(name // 10 for name in names[:2]) == [0, 2]
    assert sorted(names[-3:]) == [10, 11, 12]

    first = queue["documents"][0]["document"]
    assert not http.get(f"{QUEUE}/{first}?seat=a").json()["open_elsewhere"]
    assert http.get(f"{QUEUE}/{first}?seat=b").json()["open_elsewhere"]
    assert [ranked(http, seat=one)["documents"][0]["open_elsewhere"] for one in "ab"] == [0, 1]
    http.put(f"{QUEUE}/{first}", json={})
    assert int(ranked(http)["documents"][0]["document"].split("-")[1]) // 10 == names[1] // 10
    assert ranked(http)["last_corrected"] == [first]


def test_what_another_model_served_comes_last_in_the_queue(http, office):
    for model in ("receipts", "invoices"):
        add(office.tenant, "inbox", arrival(model, result=json.dumps({"model": model})))
    queue = {one["document"]: one["flagged"] for one in ranked(http)["documents"]}
    assert ([*queue][-1], queue["receipts"], queue["invoices"] > 0) == ("receipts", 0, True)


def test_a_damaged_record_or_part_hides_nothing_else_from_a_clerk(http, office):
    for name in ("inbox", "other"):
        add(office.tenant, name, arrival("zebra"))
    inbox = office.tenant.datasets.named("inbox")
    put(next((inbox.folder / inbox.entries[-1].part).glob("shard*")), b"cut")
    put(inbox.folder.parent / "other" / "contents.json", b"{")
    assert [one["name"] for one in http.get("review").json()["datasets"]] == ["inbox"]
    assert len(ranked(http)["documents"]) == 3
    assert add(office.tenant, "inbox", arrival("zebra")) == {"mended": 1}
    assert len(ranked(http)["documents"]) == 4


def test_a_clerk_can_neither_change_nor_use_up_a_check_set(http, office, local_client, monkeypatch):
    def change(client, path, number):
        body = {"fields": {"number": number}, "revision": client.get(path).json()["revision"]}
        return client.put(path, json=body).status_code

    assert change(http, FIRST, "N1") == 200
    model = office.tenant.models.named("invoices")
    made = replace(model.version(1).provenance, recipe="checked", settings={"check": "inbox"})
    model.publish(model.folder_of(1), made)
    monkeypatch.setattr(merging, "now", lambda: "2999-01-01T00:00:00+00:00")
    assert (change(http, FIRST, "N2"), office.stored("invoice-1").fields["number"]) == (403, "N1")
    assert http.post("models/invoices/learn", json={"from": "inbox"}).status_code == 403
    # No version relies on what is labelled from now on.
    assert [change(http, f"{QUEUE}/invoice-2", one) for one in ("N3", "N4")] == [200, 200]
    with local_client(office.tenant.name) as owner:
        assert change(owner, FIRST, "N5") == 200


def test_a_clerks_key_opens_only_the_routes_that_are_for_clerks(local, office, ask):
    options = ["--store", local.store, "--tenant", office.tenant.name]
    key = ask("keys", "create", "--clerk", *options)["key"]
    assert all(one["clerk"] for one in ask("keys", "list", *options))
    before, opened = contents(Tenant(local.store, office.tenant.name).folder), set()
    with httpx.Client(base_url=local.url, headers=bearer(key)) as http:
        for path, methods in http.get("/openapi.json").json()["paths"].items():
            # A name that is also a route's word must open nothing more.
            url = re.sub(r"{\w+}", "review", path.replace("{tenant}", office.tenant.name))
            for method in methods if "{tenant}" in path else ():
                if http.request(method, url).status_code != 403:
                    opened.add(f"{method} {path.partition('{tenant}')[2]}")
    assert opened == {
        "get /review",
        "get /models/{name}/review/{dataset}",
        "get /models/{name}/review/{dataset}/{document}",
        "put /models/{name}/review/{dataset}/{document}",
        "post /models/{name}/learn",
        "get /jobs/{job}",
    }
    assert contents(office.tenant.folder) == before
