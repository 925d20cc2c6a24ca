"""PDFs, images and OCR, through the real libraries in their own process."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from subprocess import PIPE

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw, ImageFont

from doctta_platform.documents.document import Page
from doctta_platform.documents.tags import entities_of
from doctta_platform.errors import UserError
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.sandbox import Sandbox
from support.formats import pdf, read

TEXT = """BT /F 12 Tf 60 700 Td (Invoice 007) Tj 200 0 Td (N/A) Tj -200 -40 Td (Total) Tj
    60 0 Td (12.50) Tj ET"""
LINES = ["Invoice number 4711", "Total amount 19.50", "Thank you for your order"]


def scan_of(lines=LINES):
    image = Image.new("RGB", (480, 320), "white")
    for row, line in enumerate(lines):
        ImageDraw.Draw(image).text((40, 30 + 50 * row), line, "black", ImageFont.load_default(26))
    return image


def test_a_pdf_page_stored_at_any_rotation_gives_the_same_words_order_and_boxes(write):
    stored = {
        0: ("1 0 0 1 0 0", "600 800"),
        90: ("0 1 -1 0 800 0", "800 600"),
        180: ("-1 0 0 -1 600 800", "600 800"),
        270: ("0 -1 1 0 0 600", "800 600"),
    }
    # With or without /Rotate: a page that displays on its side is stood up too.
    files = [
        write(
            f"{angle}-{shown}.pdf",
            pdf(f"{matrix} cm {TEXT}", f"/MediaBox [0 0 {size}] /Rotate {shown}"),
        )
        for angle, (matrix, size) in stored.items()
        for shown in (angle, 0)
    ]
    upright, *others = (one.document for one in read(*files))
    assert upright.words == ("Invoice", "007", "N/A", "Total", "12.50")
    left, top, _, bottom = upright.boxes[0]
    assert left == pytest.approx(100)
    assert 110 < top < 125 < bottom < 130
    for other in others:
        assert (other.words, other.pages) == (upright.words, (Page(600, 800),))
        np.testing.assert_allclose(other.boxes, upright.boxes, atol=0.01)


def test_a_crop_box_moves_the_origin_and_hides_what_is_outside_it(write):
    (found,) = read(write("a.pdf", pdf(TEXT, "/MediaBox [0 0 600 800] /CropBox [40 680 240 780]")))
    assert (found.document.words, found.document.pages) == (("Invoice", "007"), (Page(200, 100),))
    assert found.document.boxes[0][0] == pytest.approx(100)


def test_what_was_typed_into_a_pdf_form_is_read(write):
    field = (
        "<< /Type /Annot /Subtype /Widget /FT /Tx /T (n) /V (Typed) /F 4"
        " /Rect [200 500 300 520] /DA (/F 12 Tf 0 g) >>"
    )
    form = "/AcroForm << /Fields [6 0 R] /DR << /Font << /F 5 0 R >> >> >>"
    (found,) = read(
        write("a.pdf", pdf(TEXT, "/MediaBox [0 0 600 800] /Annots [6 0 R]", form, [field]))
    )
    assert found.document.words[-1] == "Typed"


@pytest.mark.slow
def test_a_scan_comes_out_upright_however_it_is_stored(tmp_path):
    image = scan_of()
    image.save(tmp_path / "0-upright.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90, expand=True).save(tmp_path / "exif.jpg", exif=exif, quality=95)
    image.rotate(180).save(tmp_path / "scanned.pdf", quality=95)
    sideways = [image.rotate(angle, expand=True) for angle in (90, 270)]
    sideways[0].save(tmp_path / "pages.tif", save_all=True, append_images=sideways[1:])
    ink = Image.new("RGBA", image.size)
    ink.putalpha(image.convert("L").point(lambda level: 255 - level))
    ink.save(tmp_path / "transparent.png")
    Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 200 + 9000).save(
        tmp_path / "deep.png"
    )

    upright, *others = (one.document for one in read(tmp_path))
    assert " ".join(upright.words) == " ".join(LINES)
    assert upright.boxes[0] == pytest.approx((83, 95, 260, 195), abs=25)
    assert sum(len(one.pages) for one in others) == 6
    for other in others:
        assert (other.words, set(other.pages)) == (
            upright.words * len(other.pages),
            {Page(480, 320)},
        )
        np.testing.assert_allclose(other.boxes, upright.boxes * len(other.pages), atol=25)


def test_exif_stands_an_image_up_without_ocr(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 8
    Image.new("L", (80, 60)).save(tmp_path / "a.jpg", exif=exif)
    assert read(tmp_path, ocr="never")[0].document.pages == (Page(60, 80),)


def test_blank_pages_have_no_words_and_label_studios_bare_regions_get_theirs_by_ocr(
    write, tmp_path
):
    Image.new("L", (200, 200), 255).save(tmp_path / "blank.png")
    write("empty.pdf", pdf(""))
    scan_of().save(tmp_path / "scan.png")
    region = {"x": 0, "y": 22, "width": 100, "height": 15, "rectanglelabels": ["total"]}
    write(
        "export.json",
        [
            {
                "data": {"image": "/data/local-files/?d=in/scan.png"},
                "annotations": [{"result": [{"value": region}]}],
            }
        ],
    )
    labelled, *blanks = read(tmp_path)
    assert [one.document.words for one in blanks] == [(), ()]
    (entity,) = entities_of(labelled.tags)
    assert (entity.label, labelled.document.text_of(entity.words)) == ("total", LINES[1])


def test_without_the_ocr_extra_the_remedy_is_named(monkeypatch):
    monkeypatch.setattr(ocr.networks, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"pip install '.\[ocr\]'"):
        ocr.recognise(scan_of(), Page(1, 1), keep_image=False)


@pytest.mark.parametrize(
    ("fault", "message"),
    [((os.abort,), "crashed the library"), ((time.sleep, 600), "limit of 5 s")],
)
def test_a_crash_or_a_hang_costs_only_that_file(fault, message):
    with closing(Sandbox(seconds=5)) as sandbox:
        with pytest.raises(UserError, match=f"a.pdf: .*{message}"):
            sandbox.run("a.pdf", *fault)
        assert sandbox.run("b.pdf", abs, -1) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_command_leaves_no_process_to_hold_its_pipes(ending):
    script = (
        "import os, time; from doctta_platform.readers.scans.sandbox import Sandbox;"
        " box = Sandbox(); print(box.run('a', os.getpid), flush=True); box.run('a', time.sleep, 99)"
    )
    command = subprocess.Popen([sys.executable, "-c", script], stdout=PIPE, stderr=PIPE)
    worker = psutil.Process(int(command.stdout.readline()))
    children = psutil.Process(command.pid).children()
    assert worker in children
    command.send_signal(ending)
    command.communicate(timeout=60)
    _, left = psutil.wait_procs(children, timeout=3)
    assert all(one.status() == psutil.STATUS_ZOMBIE for one in left)


@pytest.mark.slow
def test_ocr_finds_most_of_the_words_of_real_forms(real_data):
    images = sorted(real_data("funsd").glob("training_data/images/*.png"))[:3]
    found = true = 0
    for image, labelled in zip(images, read(*images), strict=True):
        form = json.loads((image.parents[1] / "annotations" / f"{image.stem}.json").read_bytes())
        words = Counter(
            word["text"] for one in form["form"] for word in one["words"] if word["text"]
        )
        found, true = (
            found + (words & Counter(labelled.document.words)).total(),
            true + words.total(),
        )
    assert found / true > 0.6


def test_a_real_tiff_reads_as_tesseract_read_it(real_data):
    folder = real_data("formats")
    ours, theirs = read(
        folder / "tiff/testTIFF_multipage.tif", folder / "tesseract-tsv/multipage.tsv"
    )
    assert (ours.document.words, ours.document.word_pages) == (
        theirs.document.words,
        theirs.document.word_pages,
    )
    np.testing.assert_allclose(ours.document.boxes, theirs.document.boxes, atol=50)
