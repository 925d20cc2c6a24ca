"""A replica's loaded models. Those used longest ago make room for others."""

import asyncio
import time
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.hardware import is_out_of_memory
from doctta_platform.models.adapters import Adapter
from doctta_platform.models.config import ADAPTER_FILE
from doctta_platform.models.cpu_layers import bytes_held, gains_by_int8, speed_up
from doctta_platform.models.tagger import Tagger
from doctta_platform.serving.messages import Served, Weights

# So that a deleted tenant's weights do not stay in memory.
IDLE_SECONDS = 900


class Form(NamedTuple):
    """Weights as they are loaded. A source that serves in several forms is held once for each."""

    weights: str
    is_adapter: bool = False
    int8: bool = False
    takes_adapter: bool = False


@dataclass
class _Entry:
    loading: asyncio.Future[Any]
    folder: StorePath
    """Of the model whose files it is read from."""
    used: float = 0.0
    bytes: int = 0


class ModelCache:
    def __init__(self, most_bytes: float, device: torch.device, int8: bool | None) -> None:
        """Without `int8`, each version's own record decides."""
        self._most_bytes, self._device, self._int8 = most_bytes, device, int8
        self._entries: OrderedDict[Form, _Entry] = OrderedDict()
        self._loader = ThreadPoolExecutor(1)

    def keys(self) -> list[str]:
        return [form.weights for form in self._entries]

    async def get(self, served: Served) -> tuple[Tagger, Adapter | None]:
        own, source = Form(served.key, is_adapter=True), self._form_of_source(served)
        # The source last, so that it is evicted after the adapters that need it.
        adapter = await self._get(served.adapter, own) if served.adapter else None
        tagger = await self._get(served.whole, source)
        self.evict(keep=(own, source))
        return tagger, adapter

    def _form_of_source(self, served: Served) -> Form:
        if self._device.type != "cpu":
            return Form(served.whole.key)
        config = served.predictor.config
        int8 = served.predictor.int8 if self._int8 is None else self._int8
        takes_adapter = config.suits_onnx and served.adapter is not None
        return Form(served.whole.key, False, int8 and gains_by_int8(config), takes_adapter)

    def evict(self, keep: tuple[Form, ...] = ()) -> None:
        held, idle = sum(one.bytes for one in self._entries.values()), time.monotonic()
        for key, entry in list(self._entries.items()):
            if held <= self._most_bytes and entry.used > idle - IDLE_SECONDS:
                return
            if entry.bytes and key not in keep:
                held -= self._entries.pop(key).bytes

    async def _get(self, weights: Weights, form: Form) -> Any:
        if not (entry := self._entries.get(form)):
            loop = asyncio.get_running_loop()
            loading = loop.run_in_executor(self._loader, self._load, weights, form)
            entry = self._entries[form] = _Entry(loading, weights.model.folder)
            entry.loading.add_done_callback(lambda _: self._settle(form, entry))
        entry.used = time.monotonic()
        self._entries.move_to_end(form)
        try:
            return (await asyncio.shield(entry.loading))[0]
        except UserError:
            if entry.folder == weights.model.folder:
                raise
        # Another tenant's copy of these weights is damaged or gone.
        self._settle(form, entry)
        return await self._get(weights, form)

    def _settle(self, key: Form, entry: _Entry) -> None:
        if not entry.loading.exception():
            entry.bytes = entry.loading.result()[1]
        elif self._entries.get(key) is entry:
            del self._entries[key]

    def _load(self, weights: Weights, form: Form) -> tuple[Tagger | Adapter, int]:
        try:
            with weights.model.local_copy(weights.number, with_base=False) as folder:
                if form.is_adapter:
                    adapter = Adapter.load(folder / ADAPTER_FILE, self._device)
                    return adapter, adapter.bytes
                tagger = Tagger.load(folder)
            if self._device.type == "cpu":
                speed_up(tagger.network, form.int8, form.takes_adapter)
            tagger.network.to(self._device)
        except (SafetensorError, RuntimeError, FileNotFoundError) as error:
            if is_out_of_memory(error):
                raise MemoryError from None
            raise DamagedError(f"version {weights.number} cannot be loaded: {error}") from None
        return tagger, bytes_held(tagger.network)
