"""The order in which a model reads a document's words."""

from doctta_platform.documents.document import Document
from doctta_platform.specs.settings import WordOrder


def reading_order(document: Document, rule: WordOrder) -> list[int]:
    """The indices of the words that are not blank, page by page, in the rule's order."""
    written = document.written_words()
    if rule == "given" or not document.pages:
        return sorted(written, key=document.word_pages.__getitem__)

    boxes = document.boxes_in_page_units().tolist()

    def middle(word: int) -> float:
        return float(boxes[word][1] + boxes[word][3]) / 2

    def height(word: int) -> float:
        return float(boxes[word][3] - boxes[word][1])

    def same_line(first: int, word: int) -> bool:
        # The smaller height decides, so that a tall stamp does not swallow the lines beside it.
        reach = 0.6 * min(height(first), height(word))
        on_same_page = document.word_pages[first] == document.word_pages[word]
        return on_same_page and middle(word) - middle(first) <= reach

    def across(word: int) -> tuple[list[float], str]:
        # The text breaks ties, so the result never depends on the order given.
        return boxes[word], document.words[word]

    lines: list[list[int]] = []
    for word in sorted(written, key=lambda w: (document.word_pages[w], middle(w), across(w))):
        if lines and same_line(lines[-1][0], word):
            lines[-1].append(word)
        else:
            lines.append([word])
    return [word for line in lines for word in sorted(line, key=across)]
