"""`doctor`: whether the store, the cluster, a GPU and the extras can be used from here."""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from doctta_platform.admin.connecting import nodes_at
from doctta_platform.admin.tenants import for_each
from doctta_platform.errors import DamagedError, UserError, some_of
from doctta_platform.filesystem.paths import (
    PARTIAL,
    StorePath,
    read_tagged,
    remove_tree,
    swap,
    walk,
)
from doctta_platform.hardware import local_gpus
from doctta_platform.jobs.status import list_jobs
from doctta_platform.specs.connection import chosen_address
from doctta_platform.store.files import those_readable
from doctta_platform.store.shard_sets import ShardSet
from doctta_platform.store.tenant import Tenant, open_store, tenants_in

Health = Literal["ok", "warning", "failed"]
Finding = tuple[Health, str]

# A sweep of a base-sized encoder keeps about this much while it runs.
_ROOMY_BYTES = 10 * 2**30


@dataclass(frozen=True)
class Check:
    """Its fields are the keys of `doctor --json`."""

    name: str
    status: Health
    detail: str


def examine(store: str | None, address: str | None) -> list[Check]:
    checks: dict[str, Callable[[], Finding]] = {
        "store": lambda: _store(open_store(store)),
        "cluster": lambda: _cluster(chosen_address(address)),
        "gpu": _gpu,
        "ocr": lambda: _extra(["rapidocr"], "scans", "the `ocr` extra"),
        "detectron2": lambda: _extra(["detectron2"], "LayoutLMv2", "scripts/setup-detectron2"),
    }
    return [_run(name, check) for name, check in checks.items()]


def _run(name: str, check: Callable[[], Finding]) -> Check:
    try:
        return Check(name, *check())
    except (UserError, OSError, ImportError) as error:
        return Check(name, "failed", str(error))


def _store(store: StorePath) -> Finding:
    probe = store / f".{uuid.uuid4().hex}{PARTIAL}" / "probe"
    try:
        created, first = swap(probe, None, b"first"), read_tagged(probe)
        outcomes = [created, swap(probe, None, b"rival")]
        outcomes += [swap(probe, first, b"second"), swap(probe, first, b"late")]
        listed = [one.name for one in walk(probe.parent)]
    finally:
        remove_tree(probe.parent)
    if outcomes != [True, False, True, False]:
        return "failed", f"{store} ignores conditional writes, so racing writers would lose work"
    if probe.name not in listed:
        return "failed", f"{store} does not list what was just written"
    works = f"{store}: writes, conditional writes, listing and deleting work"
    if damaged := damage_in(store):
        return "failed", f"{works}, but these are damaged: {some_of(damaged, 3)}"
    if isinstance(store, Path) and (free := shutil.disk_usage(store).free) < _ROOMY_BYTES:
        return "warning", f"{works}, but only {free / 2**30:.1f} GiB is free"
    return "ok", works


def damage_in(store: StorePath) -> list[str]:
    """It opens each record and each shard's end, and reads no weights."""
    found, problems = for_each(tenants_in(store), _damage_of)
    return [*problems, *(one for own in found for one in own)]


def _damage_of(tenant: Tenant) -> list[str]:
    def check_parts(name: str) -> None:
        dataset = tenant.datasets.named(name)
        for part in {entry.part for entry in dataset.entries}:
            if not ShardSet.opens(dataset.folder / part):
                raise DamagedError(f"{dataset.folder / part}: add its documents again to mend it")

    list_jobs(tenant, damaged := list[str]())
    those_readable(tenant.models.own(), lambda one: (one.versions(), one.serving()), damaged)
    those_readable(tenant.datasets.names(), check_parts, damaged)
    return damaged


def _cluster(address: str | None) -> Finding:
    nodes = nodes_at(address)
    size = f"{sum(node.cpus for node in nodes):g} CPUs, {sum(node.gpus for node in nodes):g} GPUs"
    if address is None:
        return "ok", f"none is connected; jobs run on a private local Ray with {size}"
    return "ok", f"Ray at {address} answers: {len(nodes)} nodes, {size}"


def _gpu() -> Finding:
    if shutil.which("nvidia-smi") is None:
        return "ok", "this machine has none"
    if not (count := local_gpus()):
        return "warning", "NVIDIA's driver is installed, but torch finds no GPU; check its build"
    import torch

    try:
        torch.ones(1, device="cuda").add_(1).item()
    except RuntimeError as error:
        return "failed", str(error).splitlines()[0]
    return "ok", f"{count} x {torch.cuda.get_device_name()}"


def _extra(modules: list[str], purpose: str, remedy: str) -> Finding:
    if not all(map(find_spec, modules)):
        return "warning", f"not installed; only {purpose} would need it: install {remedy}"
    for module in modules:
        import_module(module)
    return "ok", "installed"
