"""A replica's loaded models. Those used longest ago make room for others."""

import asyncio
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import torch
from safetensors import SafetensorError

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.hardware import is_out_of_memory
from doctta_platform.models.adapters import Adapter
from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.models.cpu_layers import int8_is_fast, speed_up
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.messages import Served, Weights

# So that a deleted tenant's weights do not stay in memory.
IDLE_SECONDS = 900


@dataclass
class _Entry:
    loading: asyncio.Future[Any]
    folder: StorePath
    """Of the model whose files it is read from."""
    used: float = 0.0
    bytes: int = 0


class ModelCache:
    def __init__(self, most_bytes: float, device: torch.device, int8: bool) -> None:
        self._most_bytes, self._device, self._int8 = most_bytes, device, int8
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._loader = ThreadPoolExecutor(1)

    def keys(self) -> list[str]:
        return list(self._entries)

    async def get(self, served: Served) -> tuple[Tagger, Adapter | None]:
        # The source last, so that it is evicted after the adapters that need it.
        adapter = await self._get(served.adapter, is_adapter=True) if served.adapter else None
        tagger = await self._get(served.whole, is_adapter=False)
        self.evict(keep=(served.key, served.whole.key))
        return tagger, adapter

    def evict(self, keep: tuple[str, ...] = ()) -> None:
        held, idle = sum(one.bytes for one in self._entries.values()), time.monotonic()
        for key, entry in list(self._entries.items()):
            if held <= self._most_bytes and entry.used > idle - IDLE_SECONDS:
                return
            if entry.bytes and key not in keep:
                held -= self._entries.pop(key).bytes

    async def _get(self, weights: Weights, is_adapter: bool) -> Any:
        if not (entry := self._entries.get(weights.key)):
            loop = asyncio.get_running_loop()
            loading = loop.run_in_executor(self._loader, self._load, weights, is_adapter)
            entry = self._entries[weights.key] = _Entry(loading, weights.model.folder)
            entry.loading.add_done_callback(lambda _: self._settle(weights.key, entry))
        entry.used = time.monotonic()
        self._entries.move_to_end(weights.key)
        try:
            return (await asyncio.shield(entry.loading))[0]
        except UserError:
            if entry.folder == weights.model.folder:
                raise
        # Another tenant's copy of these weights is damaged or gone.
        self._settle(weights.key, entry)
        return await self._get(weights, is_adapter)

    def _settle(self, key: str, entry: _Entry) -> None:
        if not entry.loading.exception():
            entry.bytes = entry.loading.result()[1]
        elif self._entries.get(key) is entry:
            del self._entries[key]

    def _load(self, weights: Weights, is_adapter: bool) -> tuple[Tagger | Adapter, int]:
        try:
            with weights.model.local_copy(weights.number, with_base=False) as folder:
                if is_adapter:
                    adapter = Adapter.load(folder / ADAPTER_FILE, self._device)
                    return adapter, adapter.bytes
                tagger = Tagger.load(folder)
            if self._device.type == "cpu":
                speed_up(tagger.network, self._int8 and int8_is_fast())
            tensors = tagger.network.to(self._device).state_dict().values()
        except (SafetensorError, RuntimeError, FileNotFoundError) as error:
            if is_out_of_memory(error):
                raise MemoryError from None
            raise DamagedError(f"version {weights.number} cannot be loaded: {error}") from None
        return tagger, sum(tensor.nbytes for tensor in tensors)
