"""Files that hold more than they seem to, or lines that would be lost without a word."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from doctta_platform.errors import UserError
from doctta_platform.readers.folders import Reading, list_files
from doctta_platform.readers.source import ReadOptions
from support.formats import read

TAGGED = "visited O\nBerlin B-LOC\nand O\nthen O\nshe O\nleft O\n"
BEFORE = "before the first tag such as B-PER or O, from line"
LONG = "a" * 10_001


@pytest.mark.parametrize(
    ("above", "said"),
    [
        ("Anna per\nMeier per\n", f"2 lines {BEFORE} 1: 'Anna per'"),
        ("\nAnna\n", f"1 line {BEFORE} 2: 'Anna'"),
        ("# a comment\n\nword tag\n", None),
    ],
)
def test_conll_names_the_lines_above_its_first_tag(write, above, said):
    file, reading = write("a.conll", above + TAGGED), Reading(ReadOptions())
    ((_, found),) = reading.documents(list_files([file]))
    assert len(found.document.words) == 6
    assert reading.notes == ([f"{file}: passed over {said}"] if said else [])


def test_a_note_that_many_files_have_is_counted_after_the_tenth(write, tmp_path):
    for number in range(13):
        write(f"{number}.conll", f"Title\n{TAGGED}")
    reading = Reading(ReadOptions())
    assert len(list(reading.documents(list_files([tmp_path])))) == 13
    assert reading.describe()[10:] == [f"and 3 more: passed over 1 line {BEFORE} 1: 'Title'"]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.txt", f"one\ntwo {LONG}", 2),
        ("a.conll", f"{LONG} O\n{TAGGED}", 1),
        ("tagged.txt", f"{LONG} O\nAnna B-PER\nleft O\n", 1),
        ("a.jsonl", f'{{"text": "{LONG}"}}', 1),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_word_over_the_limit_is_refused_by_its_line(write, name, content, line):
    with pytest.raises(UserError, match=f"line {line}: .*over 10,000 characters"):
        read(write(name, content))


def repeated(value, rows, each, kind=None):
    words = pa.DictionaryArray.from_arrays([0] * (rows * each), pa.array([value], kind))
    return pa.ListArray.from_arrays(list(range(0, rows * each + 1, each)), words)


@pytest.mark.parametrize(
    "table",
    [
        {"tokens": repeated("a" * 9000, 300, 1000)},
        {"tokens": repeated("a" * 9000, 1, 300_000)},
        {"image": pa.StructArray.from_arrays([repeated(b"a" * 10**6, 1, 3000).values], ["bytes"])},
    ],
    ids=["many rows", "one row", "images"],
)
def test_parquet_is_measured_as_it_decodes_without_decoding_it(tmp_path, table):
    pq.write_table(pa.table(table), tmp_path / "a.parquet", store_schema=False, compression="zstd")
    before = pa.default_memory_pool().total_bytes_allocated()
    with pytest.raises(UserError, match=r"a\.parquet: unpacks to over 200 MB"):
        read(tmp_path / "a.parquet")
    assert pa.default_memory_pool().total_bytes_allocated() - before < 100_000_000
