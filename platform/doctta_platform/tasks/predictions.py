"""What a model says about a document, and its Parquet form."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from doctta_platform.documents.shards import ENTITIES, entities_from, read_rows, row_groups
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import OUTSIDE, Entity
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.specs.fields import table_of

_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("entities", ENTITIES),
        ("confidences", pa.list_(pa.float64())),
        ("words_read", pa.int32()),
        ("alternatives", ENTITIES),
        ("alternative_confidences", pa.list_(pa.float64())),
        ("rows", pa.list_(pa.list_(pa.int32()))),
        ("familiarity", pa.float64()),
    ]
)


@dataclass(frozen=True)
class Prediction:
    id: str
    entities: tuple[Entity, ...]
    """An answer is an entity whose label is its question's id."""
    confidences: tuple[float, ...]
    """The model's own until they are `calibrated`: of a field's value, or the least sure tag."""
    words_read: int
    alternatives: tuple[Entity, ...] = ()
    """The fields' runners-up, each field's best first."""
    alternative_confidences: tuple[float, ...] = ()
    rows: tuple[tuple[int, ...], ...] = ()
    """Of all the tables: each row's cells, as indices into `entities`."""
    familiarity: float = 1
    """From 0, for a template that the model never learnt, to 1."""

    @classmethod
    def of(
        cls,
        name: str,
        found: Sequence[tuple[Entity, float]],
        words_read: int,
        alternatives: Sequence[tuple[Entity, float]] = (),
        rows: Iterable[Iterable[Entity]] = (),
    ) -> "Prediction":
        entities, confidences = zip(*found, strict=True) if found else ((), ())
        others, theirs = zip(*alternatives, strict=True) if alternatives else ((), ())
        index_of = {entity: index for index, entity in enumerate(entities)}
        cells = tuple(tuple(index_of[cell] for cell in row) for row in rows)
        return cls(name, entities, confidences, words_read, others, theirs, cells)

    def rows_of(self, table: str) -> dict[int, tuple[int, ...]]:
        """By their places in `rows`."""
        tables = (table_of(self.entities[row[0]].label) for row in self.rows)
        return {n: self.rows[n] for n, own in enumerate(tables) if own == table}

    def one_for_each_label(self) -> "Prediction":
        """Key-value extraction keeps each label's surest entity."""
        by_confidence = sorted(zip(self.confidences, range(len(self.entities)), strict=True))
        kept = sorted({self.entities[index].label: index for _, index in by_confidence}.values())
        return replace(
            self,
            entities=tuple(self.entities[index] for index in kept),
            confidences=tuple(self.confidences[index] for index in kept),
            rows=(),
        )

    def tag_counts(self) -> Counter[str]:
        counts = Counter({OUTSIDE: self.words_read})
        for entity in self.entities:
            counts[f"B-{entity.label}"] += 1
            counts[f"I-{entity.label}"] += len(entity.words) - 1
            counts[OUTSIDE] -= len(entity.words)
        return counts


def labels_found(predictions: Mapping[str, Prediction]) -> Counter[str]:
    return Counter(entity.label for one in predictions.values() for entity in one.entities)


def shares_of(counts: Counter[str], tags: Iterable[str]) -> dict[str, float]:
    return {tag: counts[tag] / max(counts.total(), 1) for tag in tags}


def write_predictions(predictions: Iterable[Prediction], file: Path) -> Counter[str]:
    """Streams them to the file, and returns how often each tag was predicted."""
    counts: Counter[str] = Counter()
    with pq.ParquetWriter(file, _SCHEMA, compression="zstd") as writer:
        for group in row_groups(predictions):
            writer.write_table(pa.Table.from_pylist([asdict(one) for one in group], _SCHEMA))
            for prediction in group:
                counts.update(prediction.tag_counts())
    return counts


def read_predictions(files: Iterable[StorePath]) -> Iterator[Prediction]:
    for row in read_rows(files):
        yield Prediction(
            row["id"],
            entities_from(row["entities"]),
            tuple(row["confidences"]),
            row["words_read"],
            entities_from(row.get("alternatives", [])),
            tuple(row.get("alternative_confidences", [])),
            tuple(map(tuple, row.get("rows", []))),
            row.get("familiarity", 1),
        )


class PredictionsById(Mapping[str, Prediction]):
    """Kept on disk, as a target may have any number of documents."""

    def __init__(self, files: Iterable[StorePath]) -> None:
        self._spool = Spool[Prediction]()
        self._places = {one.id: self._spool.append(one) for one in read_predictions(files)}

    def __getitem__(self, name: str) -> Prediction:
        return self._spool[self._places[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def total_variation(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    """The least share that must change to turn one mix into the other."""
    return sum(abs(one.get(kind, 0) - other.get(kind, 0)) for kind in {**one, **other}) / 2
