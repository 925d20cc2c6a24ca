"""Results that come in several files or cover only some pages, and what tools do to names."""

import io

import pytest
from PIL import Image

from doctta_platform.documents.document import Page
from doctta_platform.errors import UserError
from support import formats
from support.formats import WORDS, read

PAGE = formats.Page()


def job(pages=2):
    """Textract's blocks in its own order: a page, its lines, then their words."""
    blocks = []
    for page in range(1, pages + 1):
        words = [
            block | {"Id": f"w{page}-{n}", "Page": page}
            for n, block in enumerate(formats.textract(PAGE)["Blocks"][1:])
        ]
        parents = [
            ("PAGE", f"p{page}", [f"l{page}"]),
            ("LINE", f"l{page}", [w["Id"] for w in words]),
        ]
        for kind, name, children in parents:
            related = [{"Type": "CHILD", "Ids": children}]
            blocks.append({"BlockType": kind, "Id": name, "Page": page, "Relationships": related})
        blocks += words
    return blocks


def part(blocks, pages=2):
    return {"DocumentMetadata": {"Pages": pages}, "JobStatus": "SUCCEEDED", "Blocks": blocks}


@pytest.mark.parametrize("size", [1, 4, 7])
def test_a_textract_jobs_numbered_files_are_one_document(write, tmp_path, size):
    blocks = job()
    cuts = range(0, len(blocks) + 1, size)
    files = [write(f"job/{n}", part(blocks[at : at + size])) for n, at in enumerate(cuts, start=1)]
    for given in ([tmp_path], files, files[:1]):
        (found,) = read(*given)
        assert (found.document.id, found.document.words) == ("job", tuple(WORDS) * 2)
        assert found.document.word_pages == (0,) * 5 + (1,) * 5


@pytest.mark.parametrize("dropped", [0, 2], ids=["whole", "only words"])
def test_whole_results_with_numbers_for_names_stay_apart(write, tmp_path, dropped):
    for name in ("1.json", "2.json"):
        write(name, part(job(1)[dropped:], pages=1))
    assert [one.document.id for one in read(tmp_path)] == ["1", "2"]


@pytest.mark.parametrize(("kept", "pages"), [(slice(7), 2), (slice(4), 1), (slice(4, None), 2)])
def test_a_part_alone_is_refused_though_it_has_no_token(write, kept, pages):
    with pytest.raises(UserError, match="only a part of a Textract result"):
        read(write("a.json", part(job(pages)[kept], pages)))


def test_a_word_of_a_misspelt_type_is_not_lost(write):
    blocks = job(1)
    blocks[2]["BlockType"] = "WORD."
    with pytest.raises(UserError, match="block 2 is in a line, but its type is not WORD"):
        read(write("a.json", part(blocks, pages=1)))


def test_document_ais_shards_are_one_document_and_a_missing_one_is_named(write, tmp_path):
    files = [
        write(
            f"bill-{n}.json",
            formats.docai(formats.Page(words={f"w{n}": (9, 9, 50, 20)}))["document"]
            | {"shardInfo": {"shardCount": "11"} | ({"shardIndex": str(n)} if n else {})},
        )
        for n in range(11)
    ]
    (found,) = read(tmp_path)
    assert (found.document.id, found.document.words) == ("bill", tuple(f"w{n}" for n in range(11)))
    files[4].unlink()
    with pytest.raises(UserError, match="only 4 of a document's 11 shards"):
        read(tmp_path)


def test_a_result_for_a_later_page_gets_that_pages_picture(write, tmp_path):
    azure, docai, vision = formats.azure(PAGE), formats.docai(PAGE), formats.vision_sdk(PAGE)
    azure["analyzeResult"]["pages"][0]["pageNumber"] = 2
    docai["document"]["pages"][0]["pageNumber"] = 3
    vision["responses"][0]["responses"][0]["context"] = {"page_number": 2}
    first, *others = (Image.new("L", (60, 80), level) for level in (0, 100, 200))
    for name, result in (("a", azure), ("b", docai), ("c", vision), ("d", docai)):
        write(f"{name}.json", result)
        # The last has only the picture of its own page beside it.
        first.save(tmp_path / f"{name}.tif", save_all=True, append_images=others * (name != "d"))
    images = [
        Image.open(io.BytesIO(one.document.images[0])) for one in read(tmp_path, keep_images=True)
    ]
    assert [one.convert("L").getpixel((9, 9)) for one in images] == [100, 200, 100, 0]


def test_open_engines_results_for_a_later_page_get_that_pages_picture(write, tmp_path):
    doctr = formats.doctr(PAGE)["pages"][0] | {"page_idx": 1}
    paddle = {"rec_texts": ["a"], "rec_boxes": [[1, 1, 20, 9]], "page_index": 1}
    write("a.json", doctr)
    write("b.json", paddle)
    write("c.hocr", "<div class='ocr_page' title='bbox 0 0 60 80; ppageno 1'></div>")
    write("d.xml", '<alto><Layout><Page PHYSICAL_IMG_NR="2"/></Layout></alto>')
    first, *others = (Image.new("L", (60, 80), level) for level in (0, 100, 200))
    for name in "abcd":
        first.save(tmp_path / f"{name}.tif", save_all=True, append_images=others)
    images = [one.document.images[0] for one in read(tmp_path, keep_images=True)]
    assert [Image.open(io.BytesIO(one)).convert("L").getpixel((9, 9)) for one in images] == [
        100
    ] * 4


def test_visions_files_of_pages_are_one_document_as_far_as_they_follow_on(write, tmp_path):
    for pages in ("1-to-9", "10-to-18", "19-to-19", "28-to-30"):
        page = formats.Page(words={pages: (9, 9, 50, 20)})
        write(f"bill/output-{pages}.json", formats.vision_sdk(page))
    assert [(one.document.id, one.document.words) for one in read(tmp_path)] == [
        ("bill", ("1-to-9", "10-to-18", "19-to-19")),
        ("output-28-to-30", ("28-to-30",)),
    ]


def test_tesseracts_table_without_its_text_is_refused(write):
    rows = (row.rpartition("\t")[0] for row in formats.tesseract_tsv(PAGE).split("\n"))
    with pytest.raises(UserError, match=r"a\.tsv: no header with .* and text"):
        read(write("a.tsv", "\n".join(rows)))


def test_altos_tenths_of_a_millimetre_are_not_taken_for_pixels(write, tmp_path):
    alto = (
        "<alto><Description><MeasurementUnit>mm10</MeasurementUnit></Description><Layout><Page>"
        '<TextBlock><TextLine><String CONTENT="a" HPOS="508" VPOS="762" WIDTH="254" HEIGHT="127"/>'
        "</TextLine></TextBlock></Page></Layout></alto>"
    )
    for name, more in (("a", {"dpi": (50, 50)}), ("b", {})):
        write(f"{name}.xml", alto)
        Image.new("L", (200, 250)).save(tmp_path / f"{name}.jpg", **more)
    measured, unknown = (one.document for one in read(tmp_path))
    assert measured.boxes == (pytest.approx((500, 600, 750, 700)),)
    assert unknown.pages == (Page(762, 889),)


def task(image, *values):
    size = {"original_width": 800, "original_height": 1000}
    results = [size | {"id": f"r{n}", "value": value} for n, value in enumerate(values)]
    return {"data": {"image": image}, "annotations": [{"result": results}]}


BOX = {"x": 10, "y": 10, "width": 40, "height": 4, "text": ["Total"]}


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("start", range(4))
def test_a_polygon_is_the_same_from_whichever_corner_and_way_it_was_drawn(write, start, way):
    corners = [[10, 10], [50, 10], [50, 14], [10, 14]]
    value = {"points": (corners[start:] + corners[:start])[::way], "text": ["Total"]}
    (found,) = read(write("a.json", [task("a.png", value)]))
    assert found.document.pages == (Page(800, 1000),)
    assert found.document.boxes == (pytest.approx((100, 100, 500, 140)),)


def test_only_an_upload_loses_its_prefix_and_is_found_under_its_own_name(write, tmp_path):
    urls = ["s3://b/20240131-invoice.png", "/data/upload/3/0a1b2c3d-Scan_001_2.png"]
    write("export.json", [task(url, BOX) for url in urls])
    Image.new("L", (80, 100)).save(tmp_path / "Scan 001 (2).png")
    found = [one.document for one in read(tmp_path, keep_images=True)]
    assert [(one.id, len(one.images)) for one in found] == [
        ("20240131-invoice", 0),
        ("Scan_001_2", 1),
    ]
