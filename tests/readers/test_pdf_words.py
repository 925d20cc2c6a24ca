"""A PDF's words are those that a person sees. None needs OCR, so PDFium runs in process."""

from pathlib import Path

import pytest

from doctta_platform.errors import UserError
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.pdf import read_page
from doctta_platform.readers.scans.scan import Wanted
from support.formats import pdf, stream

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
INVOICE = (
    "Quillmere Tools Ltd Invoice number QM-40817 Date 14 March 2025"
    " Four boxes of hinges and one crate of brackets Payment is due within thirty days"
)
ALEF = "\u0627"
SMALL = "/MediaBox [0 0 300 200]"
KERNED = "(D) -300 (U) -300 (E) -1200 (4) -300 (5) -300 (.) -300 (1) -300 (0)"
CHEQUERED = "BI /W 8 /H 2 /BPC 8 /CS /G /F /AHx ID 00ff00ff00ff00ffff00ff00ff00ff00> EI"


def text(words, x=20, y=150, size=12, before=""):
    return f"q {before} BT /F {size} Tf {x} {y} Td ({words}) Tj ET Q "


def seen(file):
    return " ".join(one.text for one in read_page(file, 0, Wanted(True, ocr="never")).pieces)


def one_by_one(letters, pitch, y=150):
    """Courier's letters are 7.2 points wide at this size."""
    return "".join(text(one, 20 + pitch * n, y) for n, one in enumerate(letters) if one != " ")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("typed-on.pdf", f"{INVOICE} Name Orla Fenwick Amount 412.75"),
        ("painted-over.pdf", f"{INVOICE} Total 1,284.50"),
        ("drawn-twice.pdf", f"{INVOICE} Total 1,284.50 Thank you Page 1"),
        ("letter-spaced.pdf", f"{INVOICE} TOTAL 1,284.50 on 21.04.2025"),
        ("size-raised-cents/page.pdf", f"{INVOICE.partition(' Four')[0]} Total $35.99"),
        (
            "arabic-ligature.pdf",
            "شركة النخيل للتجارة فاتورة رقم 40817 التاريخ 14/03/2025 الإجمالي 1,284.50",
        ),
    ],
)
def test_the_reported_pages_read_as_they_look(name, expected):
    assert seen(FAULTS / name) == expected


BOX = "q {} 78 146 60 14 re f Q "
AMOUNT = text("Total") + text("980.00", 80)
VISIBILITY = {
    "a white box": (AMOUNT + BOX.format("1 g"), "Total"),
    "a black bar": (AMOUNT + BOX.format("0 g"), "Total"),
    "black on black": (BOX.format("0 g") + AMOUNT, "Total"),
    "white on white": (text("Total") + text("980.00", 80, before="1 g"), "Total"),
    "a picture": (f"{AMOUNT} q 60 0 0 14 78 146 cm {CHEQUERED} Q", "Total"),
    "clipped away": (text("Total") + text("980.00", 80, before="0 0 9 9 re W n"), "Total"),
    "invisible, over nothing": (text("Total") + text("980.00", 80, before="3 Tr"), "Total"),
    "a part of one string": (
        text("Total due: 980.00 net") + "1 g 75 146 39 14 re f",
        "Total due: net",
    ),
    "typed over twice": (
        AMOUNT + BOX.format("1 g") + text("111.11", 80) + BOX.format("1 g") + text("72.40", 80),
        "Total 72.40",
    ),
    "the new one in its line": (
        AMOUNT + text("Thanks", y=100) + BOX.format("1 g") + text("72.40", 80),
        "Total 72.40 Thanks",
    ),
    "a like amount": (AMOUNT + BOX.format("1 g") + text("930.00", 80), "Total 930.00"),
    "a like amount within a string": (
        text("Total due: 980.00 net") + "q 1 g 75 146 39 14 re f Q " + text("930.00", 76.04),
        "Total due: 930.00 net",
    ),
    "one digit": (AMOUNT + "q 1 g 86.7 146 6.6 14 re f Q " + text("3", 86.7), "Total 930.00"),
    "erased and drawn again": (AMOUNT + BOX.format("1 g") + text("980.00", 80), "Total 980.00"),
    "white on a bar": (
        text("Total") + BOX.format("0 g") + text("980.00", 80, before="1 g"),
        "Total 980.00",
    ),
    "a highlighter": (AMOUNT + BOX.format("/Clear gs 1 1 0 rg"), "Total 980.00"),
    "a frame and a strike": (AMOUNT + "78 146 60 14 re S 78 154 m 120 154 l S", "Total 980.00"),
    "pale": (text("Total") + text("980.00", 80, before="0.9 g"), "Total 980.00"),
    "tiny": (text("a.b - cd, ef _ i", size=3), "a.b - cd, ef _ i"),
    "invisible, over a scan": (
        f"q 60 0 0 14 78 146 cm {CHEQUERED} Q " + text("980.00", 80, before="3 Tr"),
        "980.00",
    ),
    "beneath a scan": (f"{text('980.00', 60, 95)} q 300 0 0 200 0 0 cm {CHEQUERED} Q", "980.00"),
}


@pytest.mark.parametrize(("content", "expected"), VISIBILITY.values(), ids=VISIBILITY)
def test_only_text_that_shows_is_read(content, expected):
    assert seen(pdf(content, SMALL, resources="/ExtGState << /Clear << /ca 0.4 >> >>")) == expected


@pytest.mark.parametrize("font", [b"Helvetica", b"Times-Italic", b"Courier"])
def test_no_thin_letter_of_small_print_is_taken_for_hidden(font):
    line = "I recall Lily: ir = 1.7, if (T) _ j"
    rows = [text(line, 20 + 10.37 * n, 820 - 19.9 * n, size=4 + n / 5) for n in range(30)]
    sideways = text(line, 0, 0, 7, before="0 1 -1 0 580 20 cm")
    file = pdf("".join(rows) + sideways, "/MediaBox [0 0 595.3 841.9]").replace(b"Helvetica", font)
    assert seen(file) == " ".join([line] * 31)


def test_a_layer_that_is_switched_off_and_a_cover_in_a_nested_form_hide_their_text():
    inner = stream(
        text("old", 0, 5) + "1 g 0 0 40 20 re f 0 g " + text("new", 0, 5),
        "/Subtype /Form /BBox [0 0 99 30]",
    )
    file = pdf(
        f"/OC /L BDC {text('draft')} EMC 1 0 0 1 100 50 cm /X Do",
        SMALL,
        "/OCProperties << /OCGs [6 0 R] /D << /OFF [6 0 R] >> >>",
        ["<< /Type /OCG /Name (n) >>", inner],
        "/Properties << /L 6 0 R >> /XObject << /X 7 0 R >>",
    )
    assert seen(file) == "new"


def test_text_in_a_font_that_this_machine_lacks_is_not_taken_for_hidden():
    font = (
        "<< /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H"
        " /DescendantFonts [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3"
        " /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >>"
        " /FontDescriptor << /FontName /HeiseiMin-W3 /Flags 6 /Ascent 723 /Descent -241 >> >>] >>"
    )
    content = f"BT /J 12 Tf 20 150 Td <{'請求書 12万円'.encode('utf-16-be').hex()}> Tj ET"
    assert seen(pdf(content, SMALL, more=[font], fonts="/J 6 0 R")) == "請求書 12万円"


def annotated(*annotations, more=()):
    listed = " ".join(f"<< /Type /Annot {one} >>" for one in annotations)
    content = text("Name") + text("Amount", y=100) + text("980.00", 80, 100)
    return pdf(content, f"{SMALL} /Annots [{listed}]", more=more)


def test_what_a_viewer_added_is_read_if_it_shows():
    typed = (
        "/Subtype /FreeText /DA (/Helv 11 Tf 0 g) /Rect [80 146 200 162] /Contents (Orla Fenwick)"
    )
    assert seen(annotated(typed)) == "Name Orla Fenwick Amount 980.00"
    for flags in (2, 32):
        assert seen(annotated(f"{typed} /F {flags}")) == "Name Amount 980.00"
    note = "/Subtype /Text /Rect [200 20 220 40] /Contents (a private remark)"
    cover = "/Subtype /Square /IC [1 1 1] /C [1 1 1] /Rect [75 94 140 115]"
    assert seen(annotated(note, cover)) == "Name Amount"
    form = "/Subtype /Form /BBox [0 0 60 20] /Resources << /Font << /F 5 0 R >> >>"
    stamp = "/Subtype /Stamp /Rect [200 20 260 40] /AP << /N 6 0 R >>"
    assert seen(annotated(stamp, more=[stream(text("PAID", 2, 5), form)])).endswith("980.00 PAID")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (r"/Contents (Paid 12\r34)", "Paid 12 34"),
        ("/Contents (Paid by card on the 14th)", "Paid by card on the 14th"),
        ("/Contents <FEFF652F6255>", "支払"),
        ("/RC (<body><p>A &amp; <b>B</b></p><p>Ltd</p></body>)", "A & B Ltd"),
    ],
)
def test_typed_text_that_the_viewer_must_set_is_read_whole(entry, expected):
    typed = f"/Subtype /FreeText /DA (/Helv 11 Tf 0 g) /Rect [20 20 90 60] {entry}"
    file = annotated(typed)
    with_a_form = file.replace(b"/Catalog", b"/Catalog /AcroForm << /Fields [] >>")
    assert seen(file) == seen(with_a_form) == f"Name Amount 980.00 {expected}"


def test_a_page_with_an_annotation_keeps_the_size_that_it_inherits():
    marked = "/Annots [<< /Subtype /Square /C [1 0 0] /Rect [5 5 20 20] >>]"
    file = pdf(text("Top", y=820), marked).replace(b"/Count 1", b"/Count 1 /MediaBox [0 0 595 842]")
    assert (seen(file), read_page(file, 0, Wanted()).page.height) == ("Top", 842)


@pytest.mark.parametrize("offsets", [[(0, 0)], [(0.4, 0), (0, 0.4), (0.4, 0.4)], [(1, -1)]])
def test_text_that_is_drawn_again_comes_once_and_true_repeats_stay(offsets):
    lines = ["Billing office 1100", "11 11 all", "11 11 all", "a", "b", "c", "d", "e"]
    content = "".join(
        text(line, 20 + x, 180 - 13 * row + y)
        for x, y in [(0, 0), *offsets]
        for row, line in enumerate(lines)
    )
    assert seen(pdf(content, SMALL)) == " ".join(lines)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (one_by_one("NET 1,070.42 EUR", 10), "NET 1,070.42 EUR"),
        (one_by_one("VAT", 12) + text("number", 70), "VAT number"),
        (text("INVOICE No 4711", before="4 Tc"), "INVOICE No 4711"),
        (f"BT /F 12 Tf 20 150 Td [{KERNED}] TJ ET", "DUE 45.10"),
        (one_by_one("1,070.42", 18), "1,070.42"),
        (text("I N V O I C E"), "INVOICE"),
        (text("2 x 3 m"), "2 x 3 m"),
        (one_by_one("....8", 10), ". . . . 8"),
        (text("rate 1 2 3 4 5"), "rate 1 2 3 4 5"),
        (one_by_one("12345", 30), "1 2 3 4 5"),
    ],
)
def test_letters_that_are_set_apart_are_one_word_but_separate_figures_are_not(content, expected):
    assert seen(pdf(content, SMALL).replace(b"Helvetica", b"Courier")) == expected


def test_letters_that_pdfium_parts_only_here_and_there_are_one_word():
    places = [20, 29.33, 40.67, 50, 60]
    assert seen(pdf("".join(map(text, "TOTAL", places)), SMALL)) == "TOTAL"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (text("$35", size=20) + text("Thanks", y=100) + text("99", 54, 157, 10), "$35.99 Thanks"),
        (text("$35") + text("99", 40, 154), "$35.99"),
        (text("417") + text("22", 43.3, 154), "417 22"),
    ],
    ids=["drawn later", "as large", "a crooked line"],
)
def test_cents_are_known_by_their_place(content, expected):
    assert seen(pdf(content, SMALL)) == expected


@pytest.mark.parametrize(
    ("whole", "small", "rise", "expected"),
    [
        ("1,284", "50", 8, "1,284.50"),
        ("1.284", "50", 8, "1.284,50"),
        ("$7.", "05", 6, "$7.05"),
        ("7", "05", 0, "7.05"),
        ("19.50", "1", 8, "19.50 1"),
        ("19.50", "12", 8, "19.50 12"),
        ("40 m", "2", 8, "40 m2"),
    ],
)
def test_small_digits_are_cents_after_a_whole_number_and_else_a_mark(whole, small, rise, expected):
    content = f"BT /F 24 Tf 20 150 Td ({whole}) Tj /F 12 Tf {rise} Ts ({small}) Tj ET"
    assert seen(pdf(content, SMALL)) == expected


def mapped(codes, meanings):
    """Helvetica's glyphs, which the file says are other characters."""
    pairs = " ".join(f"<{ord(c):02x}> <{m.encode('utf-16-be').hex()}>" for c, m in meanings.items())
    table = f"{len(meanings)} beginbfchar {pairs} endbfchar"
    file = pdf(text(codes), SMALL, more=[stream(table)])
    return file.replace(b"/Helvetica", b"/Helvetica /ToUnicode 6 0 R")


@pytest.mark.parametrize(
    ("meanings", "expected"),
    [
        (["م", "لا", "س"], "سلام"),
        (["م", "\ufefc", "س"], "سلام"),
        (["د", "م", "لح", ALEF], "الحمد"),
        (["ل", ALEF, "م"], "مال"),
        (["o", "ff", "e", "r"], "offer"),
    ],
)
def test_a_ligatures_letters_keep_their_order(meanings, expected):
    """The glyphs are listed from the left."""
    codes = "ABCD"[: len(meanings)]
    assert seen(mapped(codes, dict(zip(codes, meanings, strict=True)))) == expected


def test_a_word_that_is_hyphenated_at_a_lines_end_stays_one():
    assert seen(pdf(text("an over-") + text("due bill", y=136), SMALL)) == "an over-due bill"


def test_without_ocr_what_needs_it_is_named(monkeypatch):
    monkeypatch.setattr(ocr.networks, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"font does not say which letters.*pip install"):
        read_page(FAULTS / "font-without-unicode.pdf", 0, Wanted(True))
    scan = read_page(FAULTS / "picture-letterhead.pdf", 0, Wanted(True))
    assert scan.pieces[0].text == "Invoice"
    assert scan.notes == (f"any words in its pictures are missing, since {ocr.MISSING}",)
    (note,) = read_page(FAULTS / "font-without-unicode.pdf", 0, Wanted(True, ocr="never")).notes
    assert note.endswith("OCR is off")
    beneath = "".join(text(word, 50 + 75 * n, 95) for n, word in enumerate(["980.00"] * 3))
    searchable = pdf(f"{beneath} q 300 0 0 200 0 0 cm {CHEQUERED} Q", SMALL)
    assert read_page(searchable, 0, Wanted(True)).notes == ()
    total = mapped("ABB", {"A": "\ue001", "B": "\ue002"})
    assert read_page(total, 0, Wanted(True, ocr="never")).notes == (note,)
    bullets = mapped("A A", {"A": "\uf0b7"})
    assert read_page(bullets, 0, Wanted(True)).notes == ()
