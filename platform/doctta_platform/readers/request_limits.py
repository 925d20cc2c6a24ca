"""A limit on all the documents of one request together."""

from dataclasses import dataclass

import regex

from doctta_platform.documents.document import Document
from doctta_platform.documents.text import count_words
from doctta_platform.errors import UserError

_CHARACTERS_A_WORD = 20


@dataclass
class RequestLimits:
    """Readers check it as they go, so that a long file is refused before it is all read."""

    most_pages: int
    most_words: int
    word_pattern: regex.Pattern[str]
    """How the model splits plain text."""
    pages: int = 0
    words: int = 0

    def check(self, pages: int = 0, words: int = 0, note: str = "") -> None:
        if self.pages + pages > self.most_pages:
            raise UserError(f"more than the limit of {self.most_pages:,} pages a request")
        if self.words + words > self.most_words:
            raise UserError(f"more than the limit of {self.most_words:,} words a request{note}")

    def check_characters(self, characters: int) -> None:
        if characters > (most := self.most_words * _CHARACTERS_A_WORD):
            raise UserError(f"more than the limit of {most:,} characters a request")

    def check_text(self, text: str) -> None:
        self.check_characters(len(text))
        self.check(words=count_words(text, self.word_pattern, self.most_words + 1))

    def spend(self, document: Document) -> None:
        note = ", counted once for each question" * bool(document.questions)
        self.check(document.page_count, document.words_to_read, note)
        self.pages += document.page_count
        self.words += document.words_to_read
