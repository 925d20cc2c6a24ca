import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from types import SimpleNamespace

import numpy as np

from doctta_platform.cluster import streaming
from doctta_platform.documents import shards
from doctta_platform.models.processor import DocumentProcessor
from doctta_platform.store.tenant import Tenant
from doctta_platform.training import worker_data
from doctta_platform.training.worker_data import WorkerData
from support.training import pages


def test_workers_read_and_encode_only_their_share_and_each_ends_with_all(
    tmp_path, untrained, monkeypatch
):
    monkeypatch.setattr(shards, "DOCUMENTS_A_SHARD", 7)
    monkeypatch.setattr(worker_data, "_ITEMS_AN_EXCHANGE", 2)
    files = Tenant(tmp_path, "acme").shard_sets.write("train", pages(11)).shards
    alone = WorkerData(lambda split: shards.read_rows(files)).examples(untrained, "train")

    done, sent, together = Counter(), [None] * 3, threading.Barrier(3, timeout=60)
    encode = DocumentProcessor.encode_labelled

    def counted_read(own, columns):
        done.update(own)
        return shards.read_rows(own, columns)

    def counted_encode(processor, labelled, rule):
        done.update([labelled.document.id])
        return encode(processor, labelled, rule)

    def work(rank):
        def gather(own):
            sent[rank] = own
            together.wait()
            everyones = list(sent)
            together.wait()
            return everyones

        context = SimpleNamespace(rank=rank, size=3, gather=gather)
        rows = partial(streaming.ShardStream({"train": files}).rows, context)
        return WorkerData(rows, context=context).examples(untrained, "train")

    monkeypatch.setattr(streaming, "read_rows", counted_read)
    monkeypatch.setattr(DocumentProcessor, "encode_labelled", counted_encode)
    with ThreadPoolExecutor(3) as threads:
        for examples in threads.map(work, range(3)):
            np.testing.assert_equal(
                [list(map(asdict, one)) for one in examples.spool],
                [list(map(asdict, one)) for one in alone.spool],
            )
    assert list(done.values()) == [1] * (2 + 11)
