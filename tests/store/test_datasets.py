import random
from datetime import UTC, datetime

import pytest

from doctta_platform.admin.gc import collect
from doctta_platform.errors import DamagedError
from doctta_platform.filesystem.paths import children
from doctta_platform.store import datasets, entry_index
from doctta_platform.store.tenant import Tenant
from support.arrivals import add, arrival, merged


@pytest.fixture
def tenant(tmp_path):
    return Tenant.open(str(tmp_path / "store"), "acme")


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setattr(datasets, "_MOST_RECENT_ENTRIES", 2)
    monkeypatch.setattr(entry_index, "_ROWS_A_GROUP", 5)
    monkeypatch.setattr(entry_index, "_MUCH_LARGER", 1)


def test_an_indexed_dataset_holds_what_a_plain_dictionary_would(tenant, small_segments):
    rng, expected, most_segments = random.Random(0), {}, 0
    for _ in range(25):
        batch = [(f"w{rng.randrange(50)}", rng.choice([None, "a", "b"])) for _ in range(3)]
        add(tenant, "pile", *(arrival(word, "scan", label) for word, label in batch))
        expected |= {word: None for word, _ in batch if word not in expected}
        expected |= {word: label for word, label in batch if label}
        most_segments = max(most_segments, len(tenant.datasets.named("pile").contents.index))
    collect([tenant], hours=-1, abandoned_days=None, dry_run=False)

    dataset = tenant.datasets.named("pile")
    stored = {one.document.id: one for one in dataset.documents()}
    in_order = [stored[entry.id] for entry in dataset.entries]
    assert [(one.document.words[0], one.tags[0][2:] or None) for one in in_order] == [
        *expected.items()
    ]
    assert (dataset.totals.documents, dataset.totals.words) == (len(expected), 4 * len(expected))
    for entry in dataset.entries:
        for by in ("id", "content_key"):
            assert [*dataset.reopened().find(by, [getattr(entry, by), "none"]).values()] == [entry]
    assert 2 <= most_segments <= 5
    assert children(dataset.folder / "index") == sorted(one.name for one in dataset.contents.index)


def test_an_add_reads_and_writes_no_more_in_a_dataset_ten_times_the_size(tenant):
    def bytes_moved():
        with open("/proc/self/io") as counts:  # noqa: PTH123
            return sum(int(line.split()[1]) for line in counts if "char" in line)

    costs = []
    for name, size in [("warm", 70), ("small", 150), ("large", 1500)]:
        add(tenant, name, *(arrival(f"w{n}") for n in range(size)))
        before = bytes_moved()
        assert add(tenant, name, arrival("new", "w7"), arrival("other")) == {"added": 2}
        costs.append(bytes_moved() - before)
    # Each look-up reads Parquet's last 64 kB, which the smaller index does not fill.
    assert costs[2] < costs[1] + 3 * 64_000
    assert (tenant.datasets.named("large").folder / "contents.json").stat().st_size < 3000


def test_a_dataset_opened_before_its_index_was_rewritten_still_reads(tenant, small_segments):
    add(tenant, "pile", *map(arrival, "abc"))
    early = tenant.datasets.named("pile")
    add(tenant, "pile", *map(arrival, "def"))
    assert [one.document.id for one in early.documents({"b"})] == ["b"]
    assert merged(early, *map(arrival, "ghi"))[0] is None
    assert len(children(early.folder)) == len(["contents.json", "index", "part", "part"])


def test_a_lost_index_is_named_as_damage(tenant, small_segments):
    add(tenant, "pile", *map(arrival, "abc"))
    (file,) = (tenant.datasets.named("pile").folder / "index").glob("*.parquet")
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(DamagedError, match=file.name):
        tenant.datasets.named("pile").entries  # noqa: B018
    file.unlink()
    with pytest.raises(DamagedError, match=file.name):
        add(tenant, "pile", arrival("d"))


def test_a_corrected_document_keeps_its_time_and_its_result(any_store):
    tenant = Tenant.open(any_store, "acme")
    add(tenant, "served", arrival("a", result='{"n": 1}'), arrival("b"))
    first, plain = tenant.datasets.named("served").entries
    assert abs(datetime.now(UTC) - datetime.fromisoformat(first.added)).total_seconds() < 600
    assert (first.served, first.labelled, plain.served) == (True, None, False)

    assert add(tenant, "served", arrival("a", result='{"n": 2}')) == {"duplicate": 1}
    assert add(tenant, "served", arrival("a", label="total")) == {"relabelled": 1}
    dataset = tenant.datasets.named("served")
    corrected = dataset.entries[0]
    assert (corrected.added, corrected.served) == (first.added, True)
    assert corrected.labelled >= first.added
    assert dict(dataset.results()) == {"a": '{"n": 1}'}
