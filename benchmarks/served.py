"""The server beside a plain FastAPI loop, on FUNSD. See docs/performance.md for the method.

python benchmarks/served.py    # or with --only memory failures drift
"""

import argparse
import json
import math
import os
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import httpx
import numpy as np
import psutil
import torch
from seqeval.metrics import f1_score

from doctta_platform import Workspace
from doctta_platform.hardware import cpu_has_vnni
from doctta_platform.inference.agreement import int8_metrics
from doctta_platform.inference.predictor import Predictor
from doctta_platform.models.adapters import attach_adapter
from doctta_platform.models.config import ModelConfig
from doctta_platform.models.cpu_layers import bytes_held
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.monitoring.drift import WINDOW, Drift, mix_of
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.keys import OPERATOR, Keys
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.predictions import total_variation
from http_load import Target
from workload import DEFAULT_STORE, Workload, machine

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.s3 import free_ports
from support.server import Server, bearer, body_of, serving

CALLERS, ROUNDS, SECONDS_A_ROUND = 8, 4, 5
TENANTS, RANK = 100, 8
MANY_TENANTS, MANY_PAGES, DOLLARS_A_CORE_HOUR = 1000, 10**7, 0.05


class Bench:
    def __init__(self, workload: Workload, folder: Path, pages: int) -> None:
        self.workload, self.folder = workload, folder
        self.config = ModelConfig.load(workload.source_model)
        self.checked = self.checked_in_int8(workload.source_model)
        self.store = workload.store_with_source(folder / "store", **self.checked)
        self.source = Tenant(self.store, "default").models.named("funsd")
        self.source.promote(1)
        target = list(workload.splits.target.labelled_documents(images=False))
        self.pages = {
            "target": target[:pages],
            "source": list(workload.splits.train.labelled_documents(images=False)),
        }

    def checked_in_int8(self, model) -> dict[str, float]:
        """As a job does when it publishes a version. The kept model may be older than that."""
        pages = self.workload.splits.validation.labelled_documents(images=False)
        return int8_metrics(self.config, model, pages)

    def bodies(self, split: str) -> list[bytes]:
        return [json.dumps(body_of(one.document)).encode() for one in self.pages[split]]

    def served(self, *options: str):
        return serving(self.store, self.folder / "serve.log", "--rate=1000", *options)

    def target(self, server: Server, tenant: str = "default") -> Target:
        key = Keys(self.store, tenant).create("").key
        return Target(f"{server.url}/v1/tenants/{tenant}/models/funsd/predict", key)

    def tenant_with(self, name: str, files: Path, metrics: dict[str, float]) -> Model:
        """Its version 2 serves, and 1 is the source."""
        model = Tenant(self.store, name).models.named("funsd")
        model.adopt(self.source, 1)
        made = self.workload.source_provenance
        made = replace(made, kind="adapted", recipe=name, parent=1, metrics=metrics)
        model.promote(model.publish(files, made).version)
        return model

    def adapter(self, seed: int, deviation: float) -> Path:
        """Its values are random: only its size, and that it is like no other, matter here."""
        torch.manual_seed(seed)
        for place, weight in self._with_adapter.network.named_parameters():
            if place.endswith(".up"):
                torch.nn.init.normal_(weight, std=deviation)
        self._with_adapter.save_adapter(files := Path(tempfile.mkdtemp(dir=self.folder)))
        return files

    @cached_property
    def _with_adapter(self) -> Tagger:
        attach_adapter((tagger := Tagger.load(self.workload.source_model)).network, RANK)
        return tagger


class Contender:
    """A server's answers to one caller, and then its rounds under load."""

    def __init__(self, bench: Bench, target: Target, processes: dict[str, list]) -> None:
        self._target, self._bodies, self._processes = target, bench.bodies("target"), processes
        target.each(self._bodies[:5])
        self._alone = target.each(self._bodies)
        truth = [list(one.tags) for one in bench.pages["target"]]
        self._f1 = 100 * f1_score(truth, [reply.json()["tags"] for reply in self._alone])
        self._rates, self._replies, self._spent = [], [], Counter()

    def round(self) -> None:
        """Of whole passes over the pages, so that every server gets the same mix of them."""
        self._spent.subtract(self._processor_seconds())
        started = time.perf_counter()
        with self._target.loaded(self._bodies, CALLERS, whole_passes=True) as replies:
            time.sleep(SECONDS_A_ROUND)
        self._spent.update(self._processor_seconds())
        assert {reply.status for reply in replies} == {200}
        self._rates.append(len(replies) / (max(one.ended for one in replies) - started))
        self._replies += replies

    def _processor_seconds(self) -> dict[str, float]:
        return {
            role: sum(sum(one.cpu_times()[:2]) for one in processes)
            for role, processes in self._processes.items()
        }

    def summary(self) -> dict:
        pages = len(self._replies)
        return {
            "f1": round(self._f1, 2),
            "pages_a_second": round(float(np.median(self._rates)), 1),
            "rounds": [round(rate, 1) for rate in self._rates],
            "processor_ms_a_page": {
                role: round(1000 * seconds / pages, 1) for role, seconds in self._spent.items()
            },
            "ms": percentiles(self._replies),
            "one_caller_ms": percentiles(self._alone),
        }


def measure_speed(bench: Bench) -> dict:
    """An idle Ray takes some of a core, so the baselines run before it starts and after it ends."""
    source = bench.workload.source_model
    adapter = bench.adapter(0, 1e-5)
    bench.tenant_with("adapted", adapter, bench.checked_in_int8((source, adapter)))
    bench.tenant_with("unchecked", source, {})
    ours = {"serve": "default", "serve, adapter": "adapted", "serve, float32": "unchecked"}
    with plain_server(bench) as unpadded, plain_server(bench, "512") as padded:
        contenders = {"plain padded": padded(), "plain unpadded": unpadded()}
        contenders["plain padded"].round()
        in_turn([contenders["plain unpadded"]], ROUNDS // 2)
        with bench.served() as server:
            for name, tenant in ours.items():
                contenders[name] = Contender(bench, bench.target(server, tenant), roles_in(server))
            in_turn([contenders[name] for name in ours], ROUNDS)
        in_turn([contenders["plain unpadded"]], ROUNDS // 2)
    servers = {name: one.summary() for name, one in contenders.items()}
    for result in servers.values():
        for kind in ("padded", "unpadded"):
            ratio = result["pages_a_second"] / servers[f"plain {kind}"]["pages_a_second"]
            result[f"vs_{kind}"] = round(ratio, 2)
    predictor, served = Predictor.of_version(bench.source, 1), servers["serve"]
    predicting = pages_a_second_without_a_server(bench, predictor)
    return {
        "vs_unpadded": served["vs_unpadded"],
        "f1_change": round(served["f1"] - servers["plain unpadded"]["f1"], 2),
        "int8": predictor.int8,
        **bench.checked,
        "servers": servers,
        "predict_pages_a_second": predicting,
        "estimate": estimate(served, predicting, predictor.tagger),
    }


def in_turn(contenders: list[Contender], rounds: int) -> None:
    for contender in contenders * rounds:
        contender.round()


def roles_in(server: Server) -> dict[str, list]:
    named = {"models": server.replicas(), "gateway": server.family("ServeReplica:doctta:Front")}
    others = {server.process, *server.family()}.difference(*named.values())
    return named | {"rest of Ray": [one for one in others if "ray::IDLE" not in one.name()]}


def pages_a_second_without_a_server(bench: Bench, predictor: Predictor) -> float:
    documents = [(None, one.document) for one in bench.pages["target"]]
    list(predictor.results(documents[:5]))
    started = time.perf_counter()
    pages = sum(1 for _ in predictor.results(documents * 2))
    return round(pages / (time.perf_counter() - started), 1)


def estimate(served: dict, predicting: float, tagger: Tagger) -> dict:
    """For 1,000 tenants and 10 million pages like these, on cores like these."""

    def cost(pages_a_second: float) -> dict[str, float]:
        hours = MANY_PAGES / pages_a_second * psutil.cpu_count() / 3600
        return {"core_hours": round(hours), "dollars": round(hours * DOLLARS_A_CORE_HOUR)}

    megabytes = bytes_held(tagger.network) / 10**6
    return {
        "serving": cost(served["pages_a_second"]),
        "predict": cost(predicting),
        "gateways_requests_a_second": round(1000 / served["processor_ms_a_page"]["gateway"]),
        "loaded_model_mb": round(megabytes),
        "replicas_to_hold_all": math.ceil(
            MANY_TENANTS / (ServeSettings().model_megabytes // megabytes)
        ),
    }


def percentiles(replies: list) -> dict[str, int]:
    seconds = [reply.seconds for reply in replies]
    return {f"p{share}": round(1000 * np.percentile(seconds, share)) for share in (50, 99)}


@contextmanager
def plain_server(bench: Bench, *pad_to: str) -> Iterator[Callable[[], Contender]]:
    """Gives what waits for it to start, so that two can start at once."""
    (port,), script = free_ports(1), Path(__file__).with_name("plain_server.py")
    command = [sys.executable, script, bench.workload.source_model, str(port), *pad_to]

    def started() -> Contender:
        while process.poll() is None:
            with suppress(httpx.ConnectError):
                httpx.get(f"http://127.0.0.1:{port}", timeout=None)
                break
            time.sleep(0.5)
        return Contender(bench, Target(f"http://127.0.0.1:{port}/predict"), {"all": [process]})

    with psutil.Popen(command) as process:
        try:
            yield started
        finally:
            process.terminate()


def measure_memory(bench: Bench) -> dict:
    names, bodies = [f"tenant-{number}" for number in range(TENANTS)], bench.bodies("target")
    models = [
        bench.tenant_with(name, bench.adapter(seed, 1e-3), bench.checked)
        for seed, name in enumerate(names)
    ]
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
    model, bodies = (
        bench.tenant_with("steady", bench.adapter(0, 1e-3), bench.checked),
        bench.bodies("target"),
    )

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
    "memory": measure_memory,
    "failures": measure_failures,
    "drift": measure_drift,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=["speed"])
    parser.add_argument("--store", default=DEFAULT_STORE, help="where the source model is kept")
    parser.add_argument("--pages", type=int, default=50, help="fewer, to try the script")
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # It would hold the baseline to fewer cores than the server takes.
    os.environ.pop("OMP_NUM_THREADS", None)
    torch.set_num_threads(psutil.cpu_count())
    results = {"machine": machine() | {"avx512_vnni": cpu_has_vnni()}}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Workload.prepare(arguments.store, []), Path(folder), arguments.pages)
        for part in arguments.only:
            results[part] = PARTS[part](bench)
            print(f"{part}: {json.dumps(results[part])}", file=sys.stderr)
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
