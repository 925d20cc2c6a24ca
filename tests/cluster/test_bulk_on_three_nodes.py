"""OCR and prediction as jobs, on a head and two workers, from S3 and to it."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from PIL import Image, ImageDraw, ImageFont

from doctta_platform.filesystem.paths import parse_path, walk, whole_file
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant
from support.cluster import cluster

pytestmark = [pytest.mark.ray, pytest.mark.cluster]

NUMBERS = [str(number) for number in range(4701, 4715)]


def reads_a_scan(node):
    """One of its workers is in a task, and has the second process that runs OCR."""
    for process in node.processes():
        with suppress(psutil.Error):
            if process.name().startswith("ray::Map") and process.children():
                return True
    return False


def test_ocr_loses_and_repeats_no_document_when_a_node_dies(s3, source_model, tmp_path):
    store, inbox = parse_path(s3.new_store()), parse_path(s3.new_store())
    for number in NUMBERS:
        image = Image.new("RGB", (320, 240), "white")
        ImageDraw.Draw(image).text((30, 90), f"Order {number}", "black", ImageFont.load_default(30))
        with whole_file(inbox / f"{number}.png") as stream:
            image.save(stream, "PNG")
    tenant = Tenant(store, "default")
    model = tenant.models.named("forms")
    source = Provenance("source", "source", "job", None, {}, {}, 0, {})
    model.promote(model.publish(source_model, source).version)

    def finished_batches():
        return [one for one in walk(tenant.work) if not one.name.endswith("wanted")]

    with cluster(s3.environment, worker_cpus=[1, 1]) as nodes:

        def laptop(*arguments):
            command = [sys.executable, "-m", "doctta_platform", *map(str, arguments), "--json"]
            variables = os.environ | nodes.environment | {"DOCTTA_STORE": str(store)}
            return json.loads(subprocess.check_output(command, env=variables, cwd=tmp_path))

        address = f"--address={nodes.url}"
        job = tenant.job_of(laptop("data", "add", "scans", inbox, address, "--detach")["job"])
        while not (finished_batches() and all(map(reads_a_scan, nodes.workers))):
            assert job.state().is_active, job.state()
            time.sleep(0.5)
        nodes.workers[0].kill()
        assert len(finished_batches()) < len(NUMBERS) - 1
        while job.state().is_active:
            time.sleep(0.5)

        shown = laptop("jobs", "show", job.id)
        assert (shown["status"], shown["attempt"]) == ("finished", 1), shown["error"]
        counts = [shown["result"][key] for key in ("added", "pages_by_ocr", "duplicates")]
        assert counts == [len(NUMBERS), len(NUMBERS), 0]
        stored = [one.document for one in tenant.datasets.named("scans").documents()]
        assert [(one.id, one.words) for one in stored] == [(n, ("Order", n)) for n in NUMBERS]
        assert job.state().cpu_seconds > 0

        output = parse_path(s3.new_store()) / "all.jsonl"
        assert laptop("predict", "forms", "scans", "-o", output, address)["documents"] == len(
            stored
        )
    results = list(map(json.loads, output.read_bytes().splitlines()))
    alone = laptop("predict", "forms", "scans")
    assert [one | {"request_id": ""} for one in results] == [
        one | {"request_id": ""} for one in alone
    ]
    assert list(walk(tenant.work)) == []
