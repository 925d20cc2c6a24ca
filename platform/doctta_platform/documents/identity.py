"""When two documents are the same one, whatever their files were called."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from doctta_platform.documents.alignment import squashed
from doctta_platform.documents.document import Document, LabelledDocument

_PARTS = re.compile(r"[^\W_]+")


def content_key(document: Document) -> str:
    """The same words in the same places, in any order. Blank documents differ by name."""
    written = document.written_words()
    if not written:
        return _key(document.id)
    questions = [question.text for question in document.questions]
    if not document.pages:
        return _key(document.words, questions)
    placed = (
        (
            document.word_pages[word],
            [round(side) for side in document.boxes[word]],
            document.words[word],
        )
        for word in written
    )
    return _key(sorted(placed), questions)


def text_key(document: Document) -> str:
    """Looser, for keeping splits apart: another scan or file format of a page has the same one."""
    return _key_of_words(document.words)


def page_keys(document: Document) -> dict[int, str]:
    """The text key that each written page would have as a document of its own."""
    pages = defaultdict[int, list[str]](list)
    for word in document.written_words():
        pages[document.word_pages[word]].append(document.words[word])
    return {page: _key_of_words(words) for page, words in pages.items()}


def labels_key(labelled: LabelledDocument) -> str | None:
    """None if it has no labels."""
    if not labelled.has_labels:
        return None
    marked = [labelled.marked] if labelled.marked else []
    return _key(labelled.tags, sorted(labelled.fields.items()), labelled.answers, *marked)


def _key_of_words(words: Iterable[str]) -> str:
    # Letters and digits alone, since formats split words differently.
    return _key(sorted(squashed(part) for word in words for part in _PARTS.findall(word)))


def _key(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:20]
