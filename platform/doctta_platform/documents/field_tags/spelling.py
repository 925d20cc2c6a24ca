"""The places that spell a text or a code, or nearly do."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel, LCSseq

from doctta_platform.documents.field_tags.page import Page, Place
from doctta_platform.documents.word_parts import ATOMS, key_of

LIKELY = 0.6
"""From this likeness on, words may be the value misread."""

_SAME = 0.8
_SHORTEST_MISREAD = 5
_CODE_SHARE = 1 / 3
_LOOK_ALIKES = str.maketrans("oqdilsbz", "00011582")
_MOST_STEPS = 400
"""From one start, so that a page of repeated words cannot take for ever."""
_MOST_STARTS = 200
_MOST_PUNCTUATION = 4
_NOT_ALPHANUMERIC = re.compile(r"[.,]")


class Spelling:
    """Spaces, case, accents and punctuation do not count."""

    def __init__(self, value: str) -> None:
        self._atoms = ATOMS.findall(value)
        self._keys = [_plain(key) for key in map(key_of, self._atoms) if key]
        self._wanted = "".join(self._keys)
        self._digits = _digits(self._wanted)
        self._is_code = len(self._digits) >= _CODE_SHARE * len(self._wanted)

    def exact(self, page: Page) -> Iterator[Place]:
        wanted = self._wanted
        keys = (key for key in page.by_key if wanted.startswith(_plain(key)))
        for start in sorted(start for key in keys for start in page.by_key[key]):
            paths: list[tuple[Place, int]] = [((start,), len(_plain(page.tokens[start].key)))]
            for _ in range(_MOST_STEPS):
                if not paths:
                    break
                place, length = paths.pop()
                if length == len(wanted):
                    if self._same_decimals(page, place):
                        yield self._with_own_punctuation(page, place)
                    break
                for step in reversed(list(_steps(page, place))):
                    if wanted.startswith(key := _plain(page.tokens[step[-1]].key), length):
                        paths.append((place + step, length + len(key)))

    def near(self, page: Page) -> Iterator[tuple[Place, float]]:
        """Each with its likeness, below 1. They may overlap."""
        if len(self._wanted) < _SHORTEST_MISREAD - self._is_code:
            return
        wanted = self._folded(self._wanted)
        # The first word may be misread past knowing.
        openings = [wanted[sum(map(len, self._keys[:count])) :] for count in range(2)]
        keys = (key for key in page.by_key if any(self._opens(key, one) for one in openings))
        starts = [
            start for key in sorted(keys, key=len, reverse=True) for start in page.by_key[key]
        ]
        for start in starts[:_MOST_STARTS]:
            likeness, place = self._best_from(page, start, wanted)
            if likeness >= LIKELY and self._spelt(page, place) != self._wanted:
                yield self._with_own_punctuation(page, place), min(likeness, 0.99)

    def is_misread_as(self, page: Page, place: Place, likeness: float) -> bool:
        """A number or a code that is nearly the same is another one."""
        spelt = self._spelt(page, place)
        if self._folded(spelt) == self._folded(self._wanted):
            return self._same_decimals(page, place)
        if len(self._wanted) < _SHORTEST_MISREAD or likeness < _SAME:
            return False
        return not self._is_code or _digits(spelt) == self._digits

    def _best_from(self, page: Page, start: int, wanted: str) -> tuple[float, Place]:
        best: tuple[float, Place] = (0.0, (start,))
        paths: list[tuple[Place, str]] = [((start,), self._folded(page.tokens[start].key))]
        for _ in range(_MOST_STEPS):
            if not paths:
                break
            place, text = paths.pop()
            if len(text) - LCSseq.similarity(text, wanted) > (1 - LIKELY) * len(wanted):
                continue
            # OCR errs inside words: a likeness is no reason to cut one.
            ends_word = (
                page.glued_run(place[-1])[-1] == place[-1] or not page.tokens[place[-1] + 1].key
            )
            if ends_word and (likeness := Indel.normalized_similarity(text, wanted)) > best[0]:
                best = likeness, place
            for step in _steps(page, place):
                longer = text + self._folded(page.tokens[step[-1]].key)
                kept = LCSseq.similarity(longer, wanted[: len(longer) + len(wanted) // 4])
                if len(longer) - kept <= 3 + len(longer) // 4:
                    paths.append((place + step, longer))
        return best

    def _opens(self, key: str, wanted: str) -> bool:
        key = self._folded(key)
        return Indel.normalized_similarity(key, wanted[: len(key)]) >= LIKELY

    def _folded(self, key: str) -> str:
        return _plain(key).translate(_LOOK_ALIKES) if self._is_code else _plain(key)

    def _spelt(self, page: Page, place: Place) -> str:
        return "".join(_plain(page.tokens[index].key) for index in place)

    def _same_decimals(self, page: Page, place: Place) -> bool:
        """1250 is not 12.50."""
        if not self._wanted.isdecimal():
            return True
        written = ("".join(self._atoms), page.text_of(place).replace(" ", ""))
        return len({bool(re.search(r"\d[.,]\d\d?$", text)) for text in written}) == 1

    def _with_own_punctuation(self, page: Page, place: Place) -> Place:
        """The full stop of `Inc.` is the value's if the value has it."""
        first, last = place[0], place[-1]
        for atom in reversed(list(_leading(self._atoms))):
            first -= first - 1 in page.cell_of(first).tokens and page.tokens[first - 1].text == atom
        for atom in reversed(list(_leading(self._atoms[::-1]))):
            last += last + 1 in page.cell_of(last).tokens and page.tokens[last + 1].text == atom
        return (*range(first, place[0]), *place, *range(place[-1] + 1, last + 1))


def _steps(page: Page, place: Place) -> Iterator[Place]:
    """Each way to the next word or number: along the line, or to the block's next line."""
    last, cell = place[-1], page.cell_of(place[-1])
    rest = range(last + 1, cell.tokens.stop)
    if step := _up_to_a_key(page, rest):
        yield step
    elif (beside := page.close_on_the_right(cell)) and (on := _up_to_a_key(page, beside.tokens)):
        yield (*rest, *on)
    glued = range(last + 1, page.glued_run(last).stop)
    if any(page.tokens[index].key for index in glued):
        return
    closing = glued if step else rest[:_MOST_PUNCTUATION]
    edge = page.left_edge(place[0])
    for under in (page.cells[index] for index in cell.below):
        for start in under.tokens:
            aligned = abs(page.left_edge(start) - edge) <= cell.height / 2
            # In the middle of a cell, only a straight left edge shows that it holds two columns.
            begins = (aligned and not page.tokens[start].glued) or (
                start == under.tokens[0] and not step
            )
            if begins and (on := _up_to_a_key(page, range(start, under.tokens.stop))):
                yield (*closing, *on)
            if page.left_edge(start) > edge + cell.height:
                break


def _up_to_a_key(page: Page, tokens: range) -> Place:
    for index in tokens[: _MOST_PUNCTUATION + 1]:
        if page.tokens[index].key:
            return tuple(range(tokens.start, index + 1))
    return ()


def _leading(atoms: list[str]) -> Iterator[str]:
    for atom in atoms:
        if key_of(atom):
            return
        yield atom


def _plain(key: str) -> str:
    return key if key.isalnum() else _NOT_ALPHANUMERIC.sub("", key)


def _digits(text: str) -> str:
    return "".join(filter(str.isdecimal, text))
