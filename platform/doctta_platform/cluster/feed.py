"""Ray Data reads the shards once for a whole job, and every worker streams the blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import ray

from doctta_platform.documents.shards import UNLABELLED_COLUMNS, Row
from doctta_platform.training.orders import Split


@dataclass(frozen=True)
class Feed:
    """Blocks in Ray's object store, which spills to disk what does not fit in memory.

    Ray Train's own `datasets=` is not used. Its split drops remainder rows and has no fixed
    order, and beside running workers its readers can be left with no CPU and wait for ever.
    """

    blocks: dict[Split, list[Any]]

    def rows(self, split: Split) -> Iterator[Row]:
        for block in self.blocks[split]:
            table: Any = ray.get(block)
            for batch in table.to_batches(max_chunksize=32):
                yield from batch.to_pylist()


def read_shards(shards: dict[Split, list[Path]]) -> Feed:
    import ray.data

    # The newer reader starts processes for each dataset, which takes seconds on a small machine.
    ray.data.DataContext.get_current().use_datasource_v2 = False
    blocks: dict[Split, list[Any]] = {split: [] for split in shards}
    for split, files in shards.items():
        if not files:
            continue
        dataset = ray.data.read_parquet(list(map(str, files)), override_num_blocks=len(files))
        if split == "target":
            # The target's labels never reach a worker.
            stored = pq.read_schema(files[0]).names
            dataset = dataset.select_columns([one for one in stored if one in UNLABELLED_COLUMNS])
        blocks[split] = dataset.materialize().to_arrow_refs()
    return Feed(blocks)
