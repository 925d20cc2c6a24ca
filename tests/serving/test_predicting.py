"""On a real Serve instance."""

import io
import ipaddress
import itertools
import json
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import psutil
import pytest
from PIL import Image, ImageDraw
from prometheus_client.parser import text_string_to_metric_families

from doctta_platform.store.keys import OPERATOR
from support.formats import pdf, read
from support.forms import document_of, make_form
from support.server import at_once, bearer, body_of
from support.training import pages

pytestmark = pytest.mark.ray

PAGE = body_of(pages(1)[0].document)
PREDICT = "models/forms/predict"
ESCAPES = {"encoding": "unicode_escape"}
WORD = {"text": "a", "box": [0, 0, 9, 9]}
FORM = json.dumps({"form": [WORD | {"label": "other", "words": [WORD] * 700}]})


def essence(result):
    """Another batch or kernel may round a confidence the other way."""
    if isinstance(result, dict):
        rest = {
            key: essence(one) for key, one in result.items() if key not in ("request_id", "file")
        }
        return rest | {
            k: pytest.approx(result[k], abs=2e-4) for k in result.keys() & {"confidence"}
        }
    return list(map(essence, result)) if isinstance(result, list) else result


def plain(result):
    return {key: value for key, value in result.items() if key not in ("request_id", "file")}


def labels(answer):
    assert answer.status_code == 200, answer.text
    return {entity["label"] for entity in answer.json()["entities"]}


@pytest.mark.parametrize(
    ("tenant", "model", "name", "questions"),
    [
        ("default", "forms", "page.json", []),
        ("other-tasks", "sroie", "receipt.txt", []),
        ("other-tasks", "docvqa", "ocr.json", ["Date in the letter?", "Who signed?"]),
        ("other-tasks", "semeval-time", "report.txt", []),
    ],
)
def test_every_task_answers_as_the_command_does(
    server, client, ask, released, tenant, model, name, questions
):
    file, asked = released / name, [f"--question={one}" for one in questions]
    (expected,) = ask("predict", model, file, *asked, "--store", server.store, "--tenant", tenant)
    assert expected["entities"] or expected["answers"]
    route, http = f"models/{model}/predict", client(tenant)
    uploaded = http.post(
        route, files={"file": (name, file.read_bytes())}, data={"question": questions}
    )
    assert plain(uploaded.json()) == essence(expected)
    assert uploaded.json()["file"] == name

    body = {"text": file.read_text()}
    if expected["pages"]:
        (document,) = read(file)
        body = body_of(document.document)
    sent = http.post(route, json=body | {"questions": questions, "id": expected["document"]})
    assert plain(sent.json()) == essence(expected)


def test_pdfs_and_scans_are_read_apart_and_a_damaged_one_is_refused(
    server, client, furnish, ask, write
):
    furnish(server.store, "scans")
    http, replicas = client("scans"), server.replicas()
    good = write("a.pdf", pdf("BT /F 30 Tf 50 700 Td (Total: 450 dollars) Tj ET"))
    picture = Image.new("RGB", (400, 100), "white")
    ImageDraw.Draw(picture).text((20, 30), "Total: 450", "black", font_size=32)
    picture.save(scan := write("b.png", b""))
    for file in (good, scan):
        damaged = http.post(PREDICT, files={"file": (file.name, file.read_bytes()[:60])})
        assert (damaged.status_code, damaged.json()["detail"][:5]) == (422, file.name)
        (expected,) = ask("predict", "forms", file, "--store", server.store, "--tenant=scans")
        found = http.post(PREDICT, files={"file": (file.name, file.read_bytes())}).json()
        assert "450" in " ".join(found["words"])
        assert plain(found) == essence(expected)
    assert server.replicas() == replicas


def test_a_precision_marks_what_the_command_marks_and_needs_a_calibrated_model(
    server, client, furnish, ask, write
):
    furnish(server.store, "careful")
    file, route = write("page.json", make_form(1, 3)), f"{PREDICT}?precision=0.999"
    upload = {"file": (file.name, file.read_bytes())}
    place = ["--store", server.store, "--tenant=careful"]
    (expected,) = ask("predict", "forms", file, "--precision=0.999", *place)
    found = client("careful").post(route, files=upload).json()
    assert found["needs_review"] == expected["needs_review"]
    assert found["needs_review"]["entities"]
    refused = client("default").post(route, files=upload)
    assert (refused.status_code, "calibrat" in refused.json()["detail"]) == (422, True)


def test_two_tenants_with_one_models_name_get_their_own_answers(server, keys, furnish):
    own = {"acme": "question", "globex": "answer"}
    for tenant, label in own.items():
        furnish(server.store, tenant, label).promote(2)
    tenants = [*own] * 25
    answers = at_once([(f"{server.url}/v1/tenants/{t}/{PREDICT}", keys[t], PAGE) for t in tenants])
    assert list(map(labels, answers)) == [{own[tenant]} for tenant in tenants]


def test_a_bad_request_does_not_fail_its_batch_mates(server, keys, furnish):
    furnish(server.store, "mixed")
    # Few enough words to join a batch, and too many tokens once it is in one.
    heavy = body_of(document_of(["z" * 31] * 400))
    bodies = [
        heavy if n % 5 == 2 else PAGE | {"boxes": []} if n % 5 == 4 else PAGE for n in range(20)
    ]
    url = f"{server.url}/v1/tenants/mixed/{PREDICT}"
    answers = at_once([(url, keys["mixed"], body) for body in bodies])
    assert [one.status_code for one in answers] == [200, 200, 422, 200, 422] * 4
    assert "tokens is over the limit" in answers[2].json()["detail"]


def test_what_is_over_a_limit_is_refused_and_service_goes_on(server, client, furnish):
    furnish(server.store, "large")
    http, tiff, frame = client("large"), io.BytesIO(), Image.new("L", (50, 50))
    frame.save(tiff, "TIFF", save_all=True, append_images=[frame] * 3)
    for status, words, request in [
        (413, "2 MB", {"files": {"file": ("a.pdf", bytes(2_100_000))}}),
        (413, "1 MB", {"content": itertools.repeat(b" " * 100_000, 30)}),
        (422, "2,000 words", {"json": body_of(document_of(["a"] * 2001))}),
        (422, "3 pages", {"files": {"file": ("a.tiff", tiff.getvalue())}}),
        (422, "2,000 words", {"json": {"text": "." * 39_000}}),
        (422, "2,000 words", {"files": [("file", (f"{n}.json", FORM)) for n in range(3)]}),
        (422, "40,000 characters", {"files": {"file": ("a.txt", b"so on " * 300_000)}}),
        (422, "width", {"json": PAGE | {"width": 5e-324}}),
        (422, "words[0]", {"json": {"words": [0] * 300_000}}),
        (422, "unknown key '0'", {"json": dict.fromkeys(range(70_000), 0)}),
        (422, "there is no", {"files": {"file": ("a.txt", b"a")}, "params": {"encoding": "a\0"}}),
        (422, "not unicode_escape", {"files": {"file": ("a.txt", rb"\ud800")}, "params": ESCAPES}),
        (422, "nested more than", {"content": "[" * 100_000}),
        (422, "boxes[0]", {"json": {"words": ["a"], "boxes": [[0, 0, 1e300, 1]]}}),
        (422, "cannot be a file's name", {"files": {"file": ("../a.json", b"{}")}}),
        (404, "no version 9", {"json": PAGE, "params": {"version": 9}}),
    ]:
        answer = http.post(PREDICT, **request)
        assert answer.headers["content-type"] == "application/problem+json"
        assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text
        assert labels(http.post(PREDICT, json=PAGE))


@pytest.mark.slow
def test_a_flood_gets_503_and_another_tenant_is_served(server, client, keys, furnish):
    for tenant in ("flood", "quiet"):
        furnish(server.store, tenant)
    long = body_of(document_of(["total"] * 1500))
    requests = [(f"{server.url}/v1/tenants/flood/{PREDICT}", keys["flood"], long)] * 200
    requests[100::20] = [(f"{server.url}/v1/tenants/quiet/{PREDICT}", keys["quiet"], PAGE)] * 5
    answers = at_once(requests)
    assert [one.status_code for one in answers[100::20]] == [200] * 5
    assert {one.status_code for one in answers} == {200, 503}
    assert all("retry-after" in one.headers for one in answers if one.status_code == 503)
    assert labels(client("flood").post(PREDICT, json=PAGE))


@contextmanager
def steady_load(http, pause=0.03):
    """Gives the list to which three callers add their answers."""
    answers, ended = [], threading.Event()

    def call():
        while not ended.wait(pause):
            answers.append(http.post(PREDICT, json=PAGE))

    with ThreadPoolExecutor(3) as threads:
        callers = [threads.submit(call) for _ in range(3)]
        try:
            yield answers
        finally:
            ended.set()
    for caller in callers:
        caller.result()


def wait_for_version(answers, version):
    seen, deadline = len(answers), time.monotonic() + 120
    while not any(one.json().get("version") == version for one in answers[seen:]):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def assert_each_is_its_versions(answers, http):
    tags = {n: http.post(PREDICT, json=PAGE, params={"version": n}).json()["tags"] for n in (1, 2)}
    assert tags[1] != tags[2]
    assert all(one.json()["tags"] == tags[one.json()["version"]] for one in answers)


@pytest.mark.slow
def test_twenty_promotions_under_load_fail_no_request(server, client, furnish, ask):
    furnish(server.store, "busy")
    http, options = client("busy"), ["--store", server.store, "--tenant=busy"]
    with steady_load(http) as answers:
        for number in [2, 1] * 10:
            ask("models", "promote", "forms", number, *options)
            wait_for_version(answers, number)
        ask("models", "rollback", "forms", *options)
        wait_for_version(answers, 2)
    assert Counter(one.status_code for one in answers) == {200: len(answers)}
    assert_each_is_its_versions(answers, http)


@pytest.mark.slow
def test_a_killed_replica_causes_only_retryable_errors(server, client, furnish):
    furnish(server.store, "unlucky").promote(2)
    http = client("unlucky")
    with steady_load(http, pause=0) as answers:
        wait_for_version(answers, 2)
        (replica,) = server.replicas()
        replica.kill()
        time.sleep(1)
        wait_for_version(answers, 2)
    failed = [one for one in answers if one.status_code != 200]
    assert {(one.status_code, one.headers.get("retry-after")) for one in failed} <= {(503, "1")}
    assert server.replicas() not in ([], [replica])
    assert_each_is_its_versions([one for one in answers if one not in failed], http)
    assert httpx.get(f"{server.url}/readyz").status_code == 200


def test_a_damaged_version_is_refused_and_the_old_one_serves(server, client, furnish):
    model, http = furnish(server.store, "rotten", label="answer"), client("rotten")
    # Unlike any that a replica may already hold.
    (source := server.store.parent / "rotten").mkdir()
    with model.local_copy(2) as files:
        for file in files.iterdir():
            (source / file.name).write_bytes(file.read_bytes())
    model.promote(model.publish(source, replace(model.version(2).provenance, recipe="3")).version)
    (model.folder_of(3) / "model.safetensors").write_bytes(b"bit rot")

    assert [http.post(PREDICT, json=PAGE).json()["version"] for _ in range(2)] == [1, 1]
    assert http.post(PREDICT, json=PAGE, params={"version": 3}).status_code == 409
    refused = http.post("models/forms/promote", json={"version": 3})
    assert (refused.status_code, str(server.store) in refused.text) == (409, False)


def test_metrics_count_by_tenant_and_show_drift(server, client, keys, furnish):
    def metric(name):
        text = httpx.get(f"{server.url}/metrics", headers=bearer(keys[OPERATOR])).text
        samples = (one for family in text_string_to_metric_families(text) for one in family.samples)
        ours = {"tenant": "watched", "model": "forms"}.items()
        return next((s.value for s in samples if s.name == name and s.labels.items() >= ours), None)

    def send(documents):
        for document in documents:
            assert http.post(PREDICT, json=body_of(document)).status_code == 200

    furnish(server.store, "watched")
    http = client("watched")
    send(one.document for one in pages(49))
    assert metric("doctta_drift") is None
    send(one.document for one in pages(51, first=49))
    assert (metric("doctta_pages_total"), metric("doctta_requests_total")) == (100, 100)
    assert metric("doctta_drift") < 0.1
    send([document_of(["page", "4"] * 10)] * 50)
    assert metric("doctta_drift") > 0.3


def test_it_listens_on_loopback_and_logs_neither_text_nor_keys(server, client, keys, furnish):
    furnish(server.store, "private")
    http, secret = client("private"), "confidential-payroll"
    http.post(PREDICT, json={"words": [secret], "boxes": [[0, 0, 9, 9]]}).raise_for_status()
    http.post(PREDICT, json={"words": [secret], "boxes": [[secret]]})
    http.post(PREDICT, files={"file": ("a.json", f'{{"form": "{secret}"}}')})
    http.get("models", params={"name": keys["private"]})

    listening = set()
    for process in server.family():
        with suppress(psutil.Error):
            listening |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    addresses = [ipaddress.ip_address(one) for one in listening]
    assert all((getattr(ip, "ipv4_mapped", 0) or ip).is_loopback for ip in addresses), listening
    home = Path(server.family("raylet/raylet")[0].environ()["HOME"])
    logs = [server.log, *filter(Path.is_file, home.glob("session_2*/logs/**/*"))]
    assert len(logs) > 20
    for file in [*logs, *server.store.rglob("*.json")]:
        content = file.read_bytes()
        assert not any(one.encode() in content for one in (secret, *keys.values())), file
