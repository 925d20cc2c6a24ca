"""Each worker streams its share of the shards from the store, with Ray Data reading ahead.

Ray Train's own `datasets=` is not used. Its split drops remainder rows and has no fixed order,
and beside running workers its readers can be left with no CPU and wait for ever.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from doctta_platform.cluster.capacity import on_this_node
from doctta_platform.documents.shards import Row, read_batches, read_rows
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.specs.data import Split
from doctta_platform.training.pool import Shards, columns_of

if TYPE_CHECKING:
    from doctta_platform.models.distributed import DistributedContext

_READERS = 2
_READ_AHEAD_BYTES = 128 * 2**20


@dataclass(frozen=True)
class ShardStream:
    shards: Shards

    def rows(self, context: "DistributedContext", split: Split) -> Iterator[Row]:
        """All of them, but this worker reads only its share and has the rest from the others."""
        from doctta_platform.training.worker_data import exchanged

        own = self.shards[split][context.rank :: context.size]
        return exchanged(_rows(own, columns_of(split)), context)


def _rows(shards: Sequence[StorePath], columns: Sequence[str] | None) -> Iterator[Row]:
    # Ray Data takes seconds to start, and with one shard there is nothing to read ahead.
    return _streamed(shards, columns) if len(shards) > 1 else read_rows(shards, columns)


def _streamed(shards: Sequence[StorePath], columns: Sequence[str] | None) -> Iterator[Row]:
    import ray.data
    from ray.data.block import BlockMetadata

    def read(shard: StorePath) -> Iterator[pa.Table]:
        return (pa.Table.from_batches([batch]) for batch in read_batches(shard, columns))

    class ShardSource(ray.data.Datasource):
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, parallelism: int, *others: Any, **options: Any) -> list[Any]:
            unknown = BlockMetadata(
                num_rows=None, size_bytes=None, exec_stats=None, input_files=None
            )
            return [ray.data.ReadTask(partial(read, shard), unknown) for shard in shards]

    # This autoscaler keeps to the limits below, so reading never asks the cloud for a node.
    os.environ["RAY_DATA_CLUSTER_AUTOSCALER"] = "V2"
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(
        object_store_memory=_READ_AHEAD_BYTES
    )
    dataset = ray.data.read_datasource(
        ShardSource(),  # type: ignore[no-untyped-call]
        override_num_blocks=len(shards),
        compute=ray.data.TaskPoolStrategy(size=_READERS),
        # The worker has booked the CPUs, and is waiting.
        num_cpus=0,
        label_selector=on_this_node(),
    )
    batches: Any = dataset.iter_batches(batch_size=32, batch_format="pyarrow")
    for batch in batches:
        yield from batch.to_pylist()
