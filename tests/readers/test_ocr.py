"""Pages whose words only OCR can give. One process reads them all, and loads the networks once."""

import io
from contextlib import closing
from pathlib import Path

import pypdfium2 as pdfium
import pytest
from PIL import Image

from doctta_platform.readers.folders import Reading, list_files
from doctta_platform.readers.scans.sandbox import Sandbox
from doctta_platform.readers.source import ReadOptions
from support.formats import pdf, stream

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
BODY = (
    "Invoice number QM-40817 Date 14 March 2025 Four boxes of hinges and one crate of brackets"
    " Payment is due within thirty days Total 1,284.50"
)
INVOICE = f"Quillmere Tools Ltd {BODY}"
FOOTER = "Received by the mail room on 18 March 2025 at 09:12, batch 44, page 1 of 1"
SMALL = "/MediaBox [0 0 300 200]"


@pytest.fixture(scope="module")
def words_of():
    with closing(Sandbox()) as sandbox:

        def read(file):
            reading = Reading(ReadOptions(), sandbox=sandbox)
            ((_, one),) = reading.documents(list_files([file]))
            return " ".join(one.document.words), reading.pages_by_ocr

        yield read


def lines(*rows, size=14, y=170, font="F"):
    """Each row is a text, or texts with their places along it."""
    cells = (row.items() if isinstance(row, dict) else [(20, row)] for row in rows)
    return " ".join(
        f"BT /{font} {size} Tf {x} {y - 1.5 * size * n} Td ({text}) Tj ET"
        for n, row in enumerate(cells)
        for x, text in row
    )


def picture(content, font=b"Helvetica", scale=2):
    page = pdfium.PdfDocument(pdf(content, SMALL).replace(b"Helvetica", font))[0]
    return page.render(scale=scale).to_pil().convert("L")


def image_object(image):
    entries = f"/Subtype /Image /Width {image.width} /Height {image.height} /BitsPerComponent 8"
    return stream(f"{image.tobytes().hex()}>", f"{entries} /ColorSpace /DeviceGray /Filter /AHx")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("font-without-unicode.pdf", INVOICE),
        ("picture-letterhead.pdf", f"Quillmere Tools Ltd VAT GB 417 2209 63 {BODY}"),
        ("picture-under-footer.pdf", f"{INVOICE} {FOOTER}"),
        ("picture-small.pdf", f"{INVOICE} Page 1 of 1"),
        ("glued-by-ocr.jpg", INVOICE),
        ("photo.heic", INVOICE),
        (
            "order-skewed.png",
            "Quillmere Tools Ltd Hinges 310.00 Brackets 760.42 Subtotal 1,070.42 Tax 214.08"
            " Total 1,284.50",
        ),
        (
            "order-columns/page.png",
            "Bill to Harrow Bakery 18 Linden Road Marlow SL7 2QX"
            " Ship to Dock Seven Stores 402 Canal Street Leeds LS9 8AB",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_the_reported_pages_read_as_they_look(words_of, name, expected):
    assert words_of(FAULTS / name) == (expected, 1)


@pytest.mark.slow
@pytest.mark.parametrize("degrees", [-8, -4, -1.5, 2, 6, 93, 176])
def test_a_tilted_scan_keeps_each_amount_with_its_key(words_of, tmp_path, degrees):
    rows = [("Freight", "12.00"), ("Packing", "7.35"), ("Duty", "140.10"), ("Balance", "159.45")]
    page = picture(lines(*({20: key, 230: value} for key, value in rows), size=11))
    page.rotate(degrees, Image.BICUBIC, expand=True, fillcolor=255).save(tmp_path / "a.png")
    assert words_of(tmp_path / "a.png")[0] == " ".join(map(" ".join, rows))


@pytest.mark.slow
@pytest.mark.parametrize("font", [b"Helvetica", b"Times-Roman", b"Courier"])
@pytest.mark.parametrize("quality", [30, 75])
def test_a_jpeg_keeps_its_spaces(words_of, tmp_path, font, quality):
    rows = ["IBAN DE44 5001 0517 5407", "Tel +44 20 7946 0011", "Due 1 July 2025", "Net 1,111.10"]
    picture(lines(*rows), font, 1.5).save(tmp_path / "a.jpg", quality=quality)
    assert words_of(tmp_path / "a.jpg")[0] == " ".join(rows)


@pytest.mark.slow
def test_a_picture_is_read_in_strips_in_a_form_and_on_its_side(words_of, write):
    scan = picture(lines("Harrow Bakery", "Order 5521 is ready"))
    footer = lines("Page 1 of 1", size=8, y=5)
    halves = [image_object(scan.crop((0, top, 600, end))) for top, end in ((0, 50), (50, 400))]
    strips = f"q 300 0 0 25 0 175 cm /A Do Q q 300 0 0 175 0 0 cm /B Do Q {footer}"
    form = stream("300 0 0 200 0 0 cm /A Do", "/Subtype /Form /BBox [0 0 300 200]")
    files = [
        (strips, halves),
        (f"q 0.5 0 0 0.5 140 90 cm /B Do Q {footer}", [image_object(scan), form]),
        (f"q 0 180 -120 0 200 20 cm /A Do Q {footer}", [image_object(scan), form]),
    ]
    for content, more in files:
        file = pdf(content, SMALL, more=more, resources="/XObject << /A 6 0 R /B 7 0 R >>")
        found, _ = words_of(write("a.pdf", file))
        assert found.replace("Page 1 of 1", "").strip() == "Harrow Bakery Order 5521 is ready"


@pytest.mark.slow
def test_a_scan_with_a_text_layer_is_not_read_twice(words_of, write):
    content = lines("Order 5521 is ready")
    more, named = [image_object(picture(content))], "/XObject << /A 6 0 R >>"
    scan = "q 300 0 0 200 0 0 cm /A Do Q"
    for layered in (f"{scan} 3 Tr {content}", f"{content} {scan}", f"{scan} {content}"):
        file = write("a.pdf", pdf(layered, SMALL, more=more, resources=named))
        assert words_of(file) == ("Order 5521 is ready", 0)


@pytest.mark.slow
@pytest.mark.parametrize("first", [0xE000, 0x21])
def test_only_the_words_of_a_font_with_wrong_characters_are_taken_from_ocr(words_of, write, first):
    wrong = "Total amount due 1,284.50"
    letters = enumerate(dict.fromkeys(wrong.replace(" ", "")), first)
    pairs = [f"<{ord(letter):02x}> <{code:04x}>" for code, letter in letters]
    table = stream(f"{len(pairs)} beginbfchar {' '.join(pairs)} endbfchar")
    font = "<< /Type /Font /Subtype /Type1 /BaseFont /Times-Roman /ToUnicode 7 0 R >>"
    content = f"{lines('Ref Il1O0')} {lines(wrong, y=150, font='G')} {lines('Thanks', y=130)}"
    file = write("a.pdf", pdf(content, SMALL, more=[font, table], fonts="/G 6 0 R"))
    assert words_of(file) == (f"Ref Il1O0 {wrong} Thanks", 1)


@pytest.mark.slow
def test_text_that_was_turned_into_curves_is_read(words_of, write):
    from matplotlib.textpath import TextPath

    outlines = TextPath((20, 160), "Harrow Bakery", size=20).to_polygons()
    path = " ".join(
        f"{x:.2f} {y:.2f} {'l' if n else 'm'}" for one in outlines for n, (x, y) in enumerate(one)
    )
    file = write("a.pdf", pdf(f"{path} f {lines('Order 5521', y=100)}", SMALL))
    assert words_of(file) == ("Harrow Bakery Order 5521", 1)


@pytest.mark.slow
def test_an_avif_photo_is_read_whatever_its_name(words_of, write):
    picture(lines("Order 5521 is ready")).convert("RGB").save(content := io.BytesIO(), "AVIF")
    assert words_of(write("a.jpg", content.getvalue()))[0] == "Order 5521 is ready"
