import json

import pytest

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import Span
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.readers.anafora import read_source_text, read_spans
from doctta_platform.readers.docvqa import read_ocr, read_page_texts, read_questions
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.readers.sroie import label_receipt, read_receipt, read_values

RECEIPT = "0,0,100,0,100,10,0,10,NO.5, JALAN\n0,90,60,90,60,100,0,100,DATE:1/2/18\n"


def receipt_of(write, content):
    return read_receipt(write("receipt.csv", content), None, BoxRepairs())


def test_a_receipts_line_is_divided_among_its_words_by_their_characters(write):
    receipt = receipt_of(write, RECEIPT)
    assert receipt.words == ("NO.5,", "JALAN", "DATE:", "1/2/18")
    assert receipt.boxes[1] == pytest.approx((6000 / 11, 0, 1000, 100))


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + RECEIPT.replace("\n", "\r\n"),
        "\n,,,\n" + RECEIPT.replace("\n", "\n\n"),
        RECEIPT.replace("0,", "0;"),
        RECEIPT.replace("0,", "0\t"),
        RECEIPT.replace("0,", "0, "),
        RECEIPT.replace("NO.5, JALAN", '"NO.5, JALAN"'),
        RECEIPT.replace(",", ";").replace("18", "18;"),
        RECEIPT.replace("\n", ",\n"),
        "Receipt 7\nx1,y1,x2,y2,x3,y3,x4,y4,text\n" + RECEIPT,
        '"0","0","1e2","0","100","10","0","10","NO.5"," JALAN"\n' + RECEIPT.split("\n")[1],
    ],
    ids=[
        "bom and crlf",
        "empty rows",
        "semicolons",
        "tabs",
        "spaces",
        "quoted",
        "split and padded",
        "last comma",
        "header",
        "all quoted",
    ],
)
def test_a_receipt_saved_another_way_reads_the_same(write, content):
    assert receipt_of(write, content) == receipt_of(write, RECEIPT)


def test_a_wrong_receipt_line_or_value_is_named(write):
    with pytest.raises(UserError, match=r"receipt.csv: line 3: not eight coordinates"):
        receipt_of(write, RECEIPT + "1,2,3,4,TOTAL")
    with pytest.raises(UserError, match=r"receipt.csv: line 1: not eight coordinates"):
        receipt_of(write, "N/A" + RECEIPT[1:])
    with pytest.raises(UserError, match=r"key.json: total: should be a valid string"):
        read_values(write("key.json", '{"total": [9]}'))
    assert read_values(write("key.json", '{"Total": 9.50, "date": ""}')) == {"total": "9.50"}


@pytest.mark.parametrize(
    ("read", "content"),
    [
        (read_values, {"company": "\ud800"}),
        (read_values, {"\ud800": "x"}),
        (read_page_texts, {"page": "\ud800"}),
        (
            read_questions,
            {"data": [{"questionId": 1, "question": "?", "image": "a", "answers": ["\ud800"]}]},
        ),
        (lambda file: read_funsd(file, BoxRepairs()), {"form": [{"words": [], "label": "\ud800"}]}),
    ],
)
def test_half_a_character_in_json_is_refused(write, read, content):
    with pytest.raises(UserError, match=r"a.json: .*unicode"):
        read(write("a.json", json.dumps(content)))


def test_the_total_is_tagged_on_its_own_line_and_a_misread_value_is_still_found(write):
    texts = ["BOOK TA SDN BND", "PEN 9.00", "SUBTOTAL 9.00", "TOTAL RM9.00", "CASH 19.00"]
    lines = (
        f"0,{20 * n},90,{20 * n},90,{20 * n + 9},0,{20 * n + 9},{t}" for n, t in enumerate(texts)
    )
    values = {"company": "BOOK TA SDN BHD", "total": "9.00", "date": "1/2/18"}
    labelled = label_receipt(receipt_of(write, "\n".join(lines)), values)
    assert [(one.label, one.words) for one in entities_of(labelled.tags)] == [
        ("company", (0, 1, 2, 3)),
        ("total", (9,)),
    ]
    assert labelled.fields == values


def test_docvqas_slanted_boxes_become_upright_ones(write):
    word = {"text": "007", "boundingBox": [10, 22, 50, 20, 51, 30, 11, 32]}
    ocr = {"recognitionResults": [{"width": 100, "height": 200, "lines": [{"words": [word]}]}]}
    page = read_ocr(write("page.json", json.dumps(ocr)), BoxRepairs())
    assert (page.words, page.boxes) == (("007",), ((100, 100, 510, 160),))
    word["boundingBox"][2] = float("nan")
    with pytest.raises(UserError, match=r"page.json: word 0 \('007'\)"):
        read_ocr(write("page.json", json.dumps(ocr)), BoxRepairs())
    with pytest.raises(UserError, match=r"val.json: data\[0\].question: is missing"):
        read_questions(write("val.json", '{"data": [{"questionId": 1}]}'))


def test_the_real_docvqa_sample_reads_whole(real_data):
    folder = real_data("docvqa")
    asked = [one for file in folder.glob("*_v1.0.json") for one in read_questions(file)]
    pages = {file.stem: read_ocr(file, BoxRepairs()) for file in folder.glob("ocr_results/*")}
    texts = {name: " ".join(page.words).lower() for name, page in pages.items()}
    spelt = sum(any(answer.lower() in texts[one.page] for answer in one.answers) for one in asked)
    assert (len(asked), len(pages), spelt) == (67, 16, 58)


def anafora(*entities):
    inner = "".join(
        f"<entity><span>{span}</span><type>{kind}</type></entity>" for span, kind in entities
    )
    return f"<data><annotations>{inner}</annotations></data>"


def test_anafora_spans_keep_their_pieces_and_events_are_left_out(write):
    file = write("a.xml", anafora(("4,7;9,10", "Period"), ("0,3", "Event")))
    assert read_spans(file, "x" * 10) == (Span("Period", ((4, 7), (9, 10))),)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (anafora(("4-7", "Year")), "entity 1: needs a <type>, and a <span>"),
        (anafora(("0,1", "Year"), ("4,70", "Year")), "entity 2: the span 4,70 is not within"),
        ("<data>", "not readable as XML"),
        ("<data/>", "not Anafora XML"),
        ('<!DOCTYPE d [<!ENTITY a "b">]><data>&a;</data>', "not readable as XML"),
    ],
)
def test_wrong_anafora_xml_is_named(write, content, message):
    with pytest.raises(UserError, match=f"a.xml: {message}"):
        read_spans(write("a.xml", content), "x" * 10)


def test_offsets_do_not_depend_on_how_a_text_was_saved(write):
    assert read_source_text(write("a.tml", "<T>a &amp; <E>b</E>\r\nc</T>")) == "a & b\nc"
    assert read_source_text(write("a.txt", "\ufeffa & b\r\nc")) == "a & b\nc"
    with pytest.raises(UserError, match="byte 3 is not UTF-8"):
        read_source_text(write("a.txt", b"caf\xe9 "))
