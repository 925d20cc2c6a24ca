"""The order of a page's words, on pages that are typed out here as they look."""

import math
import random
import re

import pytest

from doctta_platform.documents.document import Document, Page
from doctta_platform.documents.reading_order import reading_order

ADDRESSES = """
Sold to                    Deliver to
Fenwick and Daughters      Unit 4 Canal Yard
220 Mill Lane              Dock Road
Otley LS21 3AB             Hull HU1 2PQ
"""
SHORT_ADDRESSES = """
Rechnungsadresse           Lieferadresse
Talwind AG                 Eisvogel
Hauptstrasse 12            Ringweg 9
10115 Berlin               80331 Muenchen
Deutschland                Deutschland
"""
ADDRESS_AND_KEYS = """
Harrow Bakery              Invoice no     QM-40817
18 Linden Road             Due date       14.03.2025
Marlow SL7 2QX             Terms          Net thirty
"""
PROSE = """
Goods stay ours until they are       Late payments bear interest at the
paid for in full by the buyer        rate that the law allows us to ask
"""
KEYS = """
Customer name        Harrow Bakery
Street               18 Linden Road
Town and code        Marlow SL7 2QX
Payment terms        Net thirty days
"""
TABLE = """
Date            Description          Customer             Amount
14 March 2025   Hinges 40 mm         Dock Seven           310.00
15 March 2025   Steel brackets       Unit 4 Stores        760.42
17 March 2025   10 boxes of screws   Harrow Bakery        14.00
18 March 2025   Freight and duty     Yard 9               1,070.42
"""
SUMS = """
Quillmere Tools Ltd
Net amount                                    310.00
Tax at 20%                                     62.00
Freight and duty                            1,070.42
Total due                                   1,442.42
"""


def page(typed, degrees=0.0):
    sine, cosine = math.sin(math.radians(degrees)), math.cos(math.radians(degrees))
    words, boxes = [], []
    for row, line in enumerate(typed.split("\n")):
        for word in re.finditer(r"\S+", line):
            corners = [(8 * at, 20 * row + down) for at in word.span() for down in (0, 14)]
            across = [200 + x * cosine - y * sine for x, y in corners]
            down = [200 + x * sine + y * cosine for x, y in corners]
            words.append(word[0])
            boxes.append((min(across), min(down), max(across), max(down)))
    return Document("x", tuple(words), tuple(boxes), (0,) * len(words), (Page(1000, 1000),))


def shuffled(document, seed=0):
    count = len(document.words)
    return document.select(random.Random(seed).sample(range(count), count))


def text(document, rule):
    return " ".join(document.words[word] for word in reading_order(document, rule))


def by_columns(typed, *cuts):
    edges = zip((0, *cuts), (*cuts, None), strict=True)
    return " ".join(" ".join(line[a:b] for a, b in edges for line in typed.split("\n")).split())


@pytest.mark.parametrize("degrees", [0, -6, -2, 1, 3, 9])
@pytest.mark.parametrize(
    ("typed", "cuts"),
    [
        (ADDRESSES, [26]),
        (SHORT_ADDRESSES, [26]),
        (ADDRESS_AND_KEYS, [26]),
        (PROSE, [36]),
        (KEYS, []),
        (TABLE, []),
        (SUMS, []),
    ],
    ids=["addresses", "short addresses", "address and keys", "prose", "keys", "table", "sums"],
)
def test_blocks_are_read_whole_and_rows_across_at_any_tilt(typed, cuts, degrees):
    assert text(shuffled(page(typed, degrees)), "layout") == by_columns(typed, *cuts)


@pytest.mark.parametrize("seed", range(10))
def test_layout_order_does_not_depend_on_the_order_given_even_among_overlapping_words(seed):
    draw = random.Random(seed)
    corners = [(draw.randrange(20) * 10, draw.randrange(20) * 4) for _ in range(60)]
    boxes = tuple((x, y, x + draw.choice([0, 30]), y + draw.choice([0, 8, 20])) for x, y in corners)
    words = tuple(draw.choice(["a", "b:", "12", "של"]) for _ in boxes)
    document = Document("x", words, boxes, (0,) * 60, (Page(1000, 1000),))
    one, other = (shuffled(document, n) for n in (1, 2))
    assert sorted(reading_order(one, "layout")) == list(range(60))
    assert one.select(reading_order(one, "layout")) == other.select(reading_order(other, "layout"))


def test_the_given_order_is_kept_unless_it_parts_neighbouring_words():
    document = page(ADDRESSES + TABLE)
    down_the_columns = document.select(
        sorted(range(len(document.words)), key=lambda word: document.boxes[word][0] > 400)
    )
    for kept in (document, down_the_columns):
        assert text(kept, "given") == " ".join(kept.words)
    by_text = document.select(sorted(range(len(document.words)), key=document.words.__getitem__))
    for jumbled in (shuffled(document), by_text):
        assert text(jumbled, "given") == text(document, "layout")


def test_a_page_on_its_side_keeps_the_order_given():
    level = page(PROSE)
    boxes = tuple((top, 1000 - right, low, 1000 - left) for left, top, right, low in level.boxes)
    document = Document("x", level.words, boxes, level.word_pages, level.pages)
    assert text(document, "layout") == text(document, "given") == " ".join(level.words)


def test_a_leftward_script_is_read_from_the_right_and_a_latin_name_in_it_from_the_left():
    from_the_left = ["12.50", "Acme", "Ltd", "לתשלום", "הסכום"]
    assert text(page(" ".join(from_the_left)), "layout") == "הסכום לתשלום Acme Ltd 12.50"
