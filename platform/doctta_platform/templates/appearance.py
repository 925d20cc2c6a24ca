"""What a document's candidates look like and how they are set, whatever the field."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from doctta_platform.templates.candidates import Candidate, Sheet
from doctta_platform.templates.vectors import Vectors, WordVectors, unit

SHAPES = 512
TRAITS = (
    "on first page", "on last page", "height on page", "side of page", "what precedes",
    "what follows", "rank of size", "copies",
)  # fmt: skip
TRAIT_VALUES = 5
"""Each trait is a number below this."""
EDGE, PRINT, DATE, FILLING = range(4)
"""What may precede or follow a candidate in its cell."""

_RUNS = re.compile(r"(.)\1+")


@dataclass(frozen=True)
class Appearance:
    candidates: Sequence[Candidate]
    looks: Vectors  # [candidates, SHAPES + the width of a word's vector]
    traits: NDArray[np.intp]  # [candidates, TRAITS]
    printed: NDArray[np.float64]  # [candidates]: the share of its words
    copies: NDArray[np.intp]  # [candidates]: the cells that have its value
    values: NDArray[np.intp]  # [candidates]: a number for each value

    @classmethod
    def of(cls, sheet: Sheet, candidates: Sequence[Candidate], words: WordVectors) -> "Appearance":
        tokens = sheet.page.tokens
        held = incidence([one.place for one in candidates], len(tokens))
        about = unit(held @ words.of_words([token.text for token in tokens]))
        shapes = incidence([_shapes(one.text, one.lines) for one in candidates], SHAPES).toarray()
        printed = held @ (sheet.printed & ~sheet.in_date) / (held @ sheet.is_word).clip(min=1)
        numbers: dict[Any, int] = {}
        values = [numbers.setdefault((one.type, one.meaning), len(numbers)) for one in candidates]
        cells = (tokens[one.place[0]].cell for one in candidates)
        counts = Counter(value for value, _ in set(zip(values, cells, strict=True)))
        copies = np.array([counts[value] for value in values], dtype=np.intp)
        traits = np.array(list(_traits(sheet, candidates, copies)), dtype=np.intp)
        return cls(
            candidates,
            np.hstack([shapes.clip(max=1) / 2, 2 * about], dtype=np.float32),
            traits.reshape(-1, len(TRAITS)),
            printed,
            copies,
            np.array(values, dtype=np.intp),
        )

    def trait(self, name: str) -> NDArray[np.intp]:
        return self.traits[:, TRAITS.index(name)]


def incidence(rows: Sequence[Sequence[int]], width: int) -> Any:
    """A sparse matrix with a 1 in each of a row's columns."""
    ends = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter((column for row in rows for column in row), np.int32, ends[-1])
    return csr_array((np.ones(ends[-1], np.float32), columns, ends), shape=(len(rows), width))


@lru_cache(1 << 14)
def _shapes(text: str, lines: int) -> tuple[int, ...]:
    classes = "".join(
        "9" if one.isdecimal() else "A" if one.isupper() else "a" if one.isalpha() else one
        for one in text
    )
    words = _RUNS.sub(r"\1", classes).split()
    digits, letters = classes.count("9"), classes.count("A") + classes.count("a")
    shapes = [
        f"lines {lines}",
        f"words {min(len(words), 12)}",
        *(f"over {least} words" for least in (1, 2, 4, 7, 11) if len(words) > least),
        *(f"over {least} letters" for least in (0, 2, 5, 10, 20, 40) if letters > least),
        *(f"over {least} digits" for least in (0, 1, 2, 4, 7, 10) if digits > least),
        f"digits {min(digits, 12)}",
        f"share of digits {4 * digits // max(digits + letters, 1)}",
        f"whole {' '.join(words[:6])}",
        f"first {words[0]}",
        f"last {words[-1]}",
        f"ends {classes.split()[-1][-6:]}",
        *(f"has {word}" for word in set(words)),
        *(f"mark {one}" for one in set(classes) - set("9Aa ")),
    ]
    return tuple(crc32(shape.encode()) % SHAPES for shape in shapes)


def _traits(
    sheet: Sheet, candidates: Sequence[Candidate], copies: NDArray[Any]
) -> Iterator[tuple[int, ...]]:
    page, document = sheet.page, sheet.page.document
    sizes: dict[str, list[Any]] = {
        kind: sorted({one.meaning for one in candidates if one.type == kind and _is_sized(one)})
        for kind in ("date", "amount")
    }
    kinds = np.select([sheet.in_date, sheet.printed], [DATE, PRINT], FILLING).tolist()

    def neighbour(among: range) -> int:
        return next((kinds[index] for index in among if page.tokens[index].key), EDGE)

    def rank(one: Candidate) -> int:
        if one.type == "text" or not (ordered := sizes[one.type]):
            return 0
        place = bisect_left(ordered, one.meaning)  # type: ignore[call-overload]
        return 4 if place >= len(ordered) - 1 else place and 1 + 3 * place // len(ordered)

    for one, count in zip(candidates, copies.tolist(), strict=True):
        first, last = one.place[0], one.place[-1]
        cell = page.cell_of(first)
        left, top = document.boxes[page.tokens[first].word][:2] if document.pages else (0, 0)
        yield (
            cell.page == 0,
            cell.page == document.page_count - 1,
            min(int(top / 200), 4),
            min(int(left / 334), 2),
            neighbour(range(first - 1, cell.tokens.start - 1, -1)),
            neighbour(range(last + 1, page.cell_of(last).tokens.stop)),
            rank(one),
            min((count - 1).bit_length(), 4),
        )


def _is_sized(candidate: Candidate) -> bool:
    """A bare whole number may be a code, and is often the largest on its page."""
    return candidate.type == "date" or not candidate.text.isdecimal()
