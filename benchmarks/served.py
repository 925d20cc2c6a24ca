"""The server beside a plain FastAPI loop, on FUNSD. See docs/performance.md for the method.

python benchmarks/served.py
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import httpx
import numpy as np
import torch
from seqeval.metrics import f1_score

from doctta_platform import Workspace
from doctta_platform.inference.forward import count_matches
from doctta_platform.inference.predictor import Predictor
from doctta_platform.models.adapters import attach_adapter
from doctta_platform.models.cpu_layers import int8_is_fast, speed_up
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.monitoring.drift import WINDOW, Drift, mix_of
from doctta_platform.store.keys import OPERATOR, Keys
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.predictions import total_variation
from http_load import Target
from workload import DEFAULT_STORE, Workload, machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.s3 import free_ports
from support.server import Server, bearer, body_of, serving

CALLERS, ROUNDS, SECONDS_A_ROUND = 8, 3, 8
TENANTS, RANK = 100, 8


class Bench:
    def __init__(self, workload: Workload, folder: Path) -> None:
        self.workload, self.folder = workload, folder
        self.store = workload.store_with_source(folder / "store")
        self.source = Tenant(self.store, "default").models.named("funsd")
        self.source.promote(1)
        target = list(workload.splits.target.labelled_documents(images=False))
        self.pages = {
            "target": target,
            "source": list(workload.splits.train.labelled_documents(images=False)),
        }

    def bodies(self, split: str) -> list[bytes]:
        return [json.dumps(body_of(one.document)).encode() for one in self.pages[split]]

    def served(self, *options: str):
        return serving(self.store, self.folder / "serve.log", "--rate=1000", *options)

    def target(self, server: Server, tenant: str = "default") -> Target:
        key = Keys(self.store, tenant).create("").key
        return Target(f"{server.url}/v1/tenants/{tenant}/models/funsd/predict", key)

    def tenant_with_adapter(self, name: str, seed: int, deviation: float) -> Model:
        """Its values are random: only its size, and that it is like no other, matter here."""
        model, tagger = (
            Tenant(self.store, name).models.named("funsd"),
            Tagger.load(self.workload.source_model),
        )
        model.adopt(self.source, 1)
        torch.manual_seed(seed)
        attach_adapter(tagger.network, RANK)
        for place, weight in tagger.network.named_parameters():
            if place.endswith(".up"):
                torch.nn.init.normal_(weight, std=deviation)
        (files := self.folder / name).mkdir()
        tagger.save_adapter(files)
        made = replace(self.workload.source_provenance, kind="adapted", recipe=name, parent=1)
        model.promote(model.publish(files, made).version)
        return model


def measure_speed(bench: Bench) -> dict:
    bodies, truth = bench.bodies("target"), [list(one.tags) for one in bench.pages["target"]]
    bench.tenant_with_adapter("adapted", 0, 1e-5)
    results, loads = {}, defaultdict(list)
    for _ in range(ROUNDS):
        for name, target in each_server(bench):
            target.each(bodies[:10])
            if name not in results:
                alone = target.each(bodies)
                f1 = 100 * f1_score(truth, [reply.json()["tags"] for reply in alone])
                results[name] = {"f1": round(f1, 2), "one_caller_ms": percentiles(alone)}
            with target.loaded(bodies, CALLERS):
                time.sleep(2)
            started = time.perf_counter()
            with target.loaded(bodies, CALLERS) as replies:
                time.sleep(SECONDS_A_ROUND)
            assert {reply.status for reply in replies} == {200}
            loads[name].append((replies, len(replies) / (replies[-1].ended - started)))
    for name, rounds in loads.items():
        rates = [round(rate, 1) for _, rate in rounds]
        results[name] |= {"pages_a_second": float(np.median(rates)), "rounds": rates}
        results[name]["ms"] = percentiles([reply for replies, _ in rounds for reply in replies])
    for result in results.values():
        for kind in ("padded", "unpadded"):
            ratio = result["pages_a_second"] / results[f"plain {kind}"]["pages_a_second"]
            result[f"vs_{kind}"] = round(ratio, 2)
    return results


def each_server(bench: Bench) -> Iterator[tuple[str, Target]]:
    """One at a time, as even an idle Ray takes a sixth of a core."""
    for name, pad_to in (("plain padded", ["512"]), ("plain unpadded", [])):
        with plain_server(bench, *pad_to) as target:
            yield name, target
    with bench.served() as server:
        yield "float32", bench.target(server)
        yield "float32, adapter", bench.target(server, "adapted")
    variants = {"float32, 2 replicas": "--min-replicas=2"}
    for name, option in (variants | ({"int8": "--int8"} if int8_is_fast() else {})).items():
        with bench.served(option) as server:
            yield name, bench.target(server)


def measure_int8(bench: Bench) -> dict:
    """Its arithmetic is the same on a processor where it is too slow to serve with."""
    speed_up((tagger := Tagger.load(bench.workload.source_model)).network, int8=True)
    return {
        "f1": round(count_matches(tagger, bench.pages["target"], DistributedContext()).score, 2)
    }


def percentiles(replies: list) -> dict[str, int]:
    seconds = [reply.seconds for reply in replies]
    return {f"p{share}": round(1000 * np.percentile(seconds, share)) for share in (50, 99)}


@contextmanager
def plain_server(bench: Bench, *pad_to: str) -> Iterator[Target]:
    (port,), script = free_ports(1), Path(__file__).with_name("plain_server.py")
    command = [sys.executable, script, bench.workload.source_model, str(port), *pad_to]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    httpx.get(f"http://127.0.0.1:{port}")
                    break
                time.sleep(0.5)
            yield Target(f"http://127.0.0.1:{port}/predict")
        finally:
            process.terminate()


def measure_memory(bench: Bench) -> dict:
    names, bodies = [f"tenant-{number}" for number in range(TENANTS)], bench.bodies("target")
    models = [bench.tenant_with_adapter(name, seed, 1e-3) for seed, name in enumerate(names)]
    sizes = []
    with bench.served() as server:
        for group, pages in ((names[:1], bodies * 2), (names[1:], bodies[:2])):
            for name in group:
                assert {
                    one.json()["version"] for one in bench.target(server, name).each(pages)
                } == {2}
            everything = sum(process.memory_full_info().pss for process in server.family())
            sizes.append((server.replicas()[0].memory_info().rss // 10**6, everything // 10**6))
    (replica, whole), (replica_after, whole_after) = sizes
    return {
        "replica_mb": [replica, replica_after],
        "replica_vs_one": round(replica_after / replica, 2),
        "server_mb": [whole, whole_after],
        "stored_mb": {
            kind: round(sum(f.stat().st_size for f in models[0].folder_of(n).iterdir()) / 1e6, 1)
            for n, kind in ((1, "source"), (2, "adapter"))
        },
    }


def measure_failures(bench: Bench) -> dict:
    model, bodies = bench.tenant_with_adapter("steady", 0, 1e-3), bench.bodies("target")

    def wait_for(version: int) -> float:
        seen, started = len(replies), time.perf_counter()
        while not any(one.json().get("version") == version for one in replies[seen:]):
            time.sleep(0.05)
        return round(time.perf_counter() - started, 1)

    def counted(part: list) -> dict:
        answers = [(one.page, one.json()) for one in part if one.status == 200]
        wrong = sum(one["tags"] != expected[one["version"]][page] for page, one in answers)
        return {"statuses": Counter(one.status for one in part), "wrong_answers": wrong}

    with bench.served() as server:
        target, expected, delays = bench.target(server, "steady"), {}, []
        own, documents = (
            Workspace(bench.store, "steady"),
            [one.document for one in bench.pages["target"]],
        )
        for number in (1, 2):
            results = Predictor.of_version(model, number).results((None, one) for one in documents)
            expected[number] = [result.tags for _, result in results]
        with target.loaded(bodies, CALLERS) as replies:
            wait_for(2)
            for number in [1, 2] * 10:
                own.promote("funsd", number)
                delays.append(wait_for(number))
            calm = len(replies)
            server.replicas()[0].kill()
            time.sleep(1)
            recovery = 1 + wait_for(2)
    return {
        "pages_on_which_the_versions_differ": sum(map(list.__ne__, *expected.values())),
        "promotions": counted(replies[:calm]) | {"longest_delay_seconds": max(delays)},
        "killed_replica": counted(replies[calm:]) | {"recovery_seconds": recovery},
    }


def measure_drift(bench: Bench) -> dict:
    """The reference is 50 source pages. Then come 50 others, and then the 50 target pages."""
    source, found = bench.bodies("source"), {}
    operator = bearer(Keys(bench.store, OPERATOR).create("").key)
    Tenant(bench.store, "watched").models.named("funsd").adopt(bench.source, 1)
    Workspace(bench.store, "watched").promote("funsd", 1)
    np.random.default_rng(0).shuffle(source)
    parts = {"first": source[:50], "source": source[50:100], "target": bench.bodies("target")}
    with bench.served() as server:
        for name, bodies in parts.items():
            bench.target(server, "watched").each(bodies)
            time.sleep(0.5)
            lines = httpx.get(f"{server.url}/metrics", headers=operator).text.splitlines()
            (line,) = (one for one in lines if one.startswith("doctta_drift{"))
            found[name] = round(float(line.split()[-1]), 3)
    return found | {"by_chance": drift_by_chance(bench)}


def drift_by_chance(bench: Bench) -> dict[str, float]:
    """Between 1,000 pairs of windows, each drawn from the source pages."""
    documents = ((None, one.document) for one in bench.pages["source"])
    mixes = [mix_of(one) for _, one in Predictor.of_version(bench.source, 1).results(documents)]
    random, distances = np.random.default_rng(0), []
    for _ in range(1000):
        random.shuffle(mixes)
        windows = (Drift(recent=deque(mixes[at : at + WINDOW])) for at in (0, WINDOW))
        distances.append(total_variation(*(window.shares() for window in windows)))
    return {f"p{share}": round(np.percentile(distances, share), 3) for share in (50, 95, 99)}


PARTS = {
    "speed": measure_speed,
    "int8": measure_int8,
    "memory": measure_memory,
    "failures": measure_failures,
    "drift": measure_drift,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--store", default=DEFAULT_STORE, help="where the source model is kept")
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    results = {"machine": machine()}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Workload.prepare(arguments.store, []), Path(folder))
        for part in arguments.only:
            results[part] = PARTS[part](bench)
            print(f"{part}: {json.dumps(results[part])}", file=sys.stderr)
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
