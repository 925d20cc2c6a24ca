"""On a real Serve instance."""

import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from doctta_platform.store.keys import OPERATOR
from support.server import bearer
from support.stores import contents

pytestmark = pytest.mark.ray

# Without them, hardly a request would get past the guard or find a model.
OWN_NAMES = """
[parameters]
"path.tenant" = "fuzzed"
[[operations]]
include-path-regex = "/models/"
parameters = { "path.name" = "forms", "path.tenant" = "fuzzed" }
"""


def test_each_route_refuses_each_wrong_key_and_tells_nothing(server, keys, furnish, ask):
    furnish(server.store, "guarded")
    options = ["--store", server.store, "--tenant=guarded"]
    revoked = ask("keys", "create", *options)
    url = f"{server.url}/v1/tenants/guarded/models"
    assert httpx.get(url, headers=bearer(revoked["key"])).status_code == 200
    assert revoked["id"] in [one["id"] for one in ask("keys", "list", *options)]
    ask("keys", "revoke", revoked["id"], *options)
    right, others = keys["guarded"], keys["rival"]
    wrong = [
        (401, {}),
        (401, bearer("nonsense")),
        (401, bearer(revoked["key"])),
        (401, bearer(right[:-1])),
        (401, bearer(others.replace("rival", "guarded"))),
        (401, bearer(others.replace("rival", "nobody"))),
        (401, {"Authorization": f"Basic {right}"}),
        (403, bearer(others)),
        (403, bearer(keys[OPERATOR])),
    ]
    time.sleep(1.1)
    before = contents(server.store)
    paths = httpx.get(f"{server.url}/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if "{tenant}" in path for method in paths[path]]
    assert len(routes) >= 17
    with httpx.Client(base_url=server.url) as http:
        for status, headers in wrong:
            answers = [
                http.request(
                    method,
                    re.sub(r"{\w+}", name, path.replace("{tenant}", tenant)),
                    headers=headers,
                )
                for method, path in routes
                for tenant, name in [("guarded", "forms"), ("guarded", "none"), ("nobody", "forms")]
            ]
            assert {(one.status_code, one.text) for one in answers} == {(status, answers[0].text)}
        asked = [http.get("/metrics", headers=one) for one in ({}, bearer(right), wrong[-1][1])]
        assert [one.status_code for one in asked] == [401, 403, 200]
        for path in ("rival/../guarded/models", "rival%2F..%2Fguarded/models", "RIVAL/models"):
            target = {"target": f"/v1/tenants/{path}".encode()}
            assert http.get("/", headers=bearer(others), extensions=target).status_code in (
                403,
                404,
            )
    assert contents(server.store) == before


@pytest.mark.slow
def test_schemathesis_finds_no_5xx(server, keys, furnish, tmp_path):
    furnish(server.store, "fuzzed")
    (tmp_path / "schemathesis.toml").write_text(OWN_NAMES)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks=not_a_server_error", "--seed=0", "--max-examples=15", "--no-color"]
    command += ["--phases=coverage,fuzzing", f"--header=Authorization: Bearer {keys['fuzzed']}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert int(re.search(r"(\d+) generated", done.stdout)[1]) > 300
