"""Emails, as mail programs save them."""

import io
import re
from email.message import EmailMessage
from pathlib import Path

import pytest
from PIL import Image

from doctta_platform.errors import UserError
from doctta_platform.readers.folders import Reading, list_files
from doctta_platform.readers.source import ReadOptions
from support.formats import pdf, read

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"
HEADING = "From: a@supplier.example\nSubject: Rechnung für März"


def mail(body="Summe: 12,50 €", **encoding):
    message = EmailMessage()
    message["From"], message["Subject"] = "a@supplier.example", "Rechnung für März"
    message.set_content(body, **encoding)
    return message


def attach(message, name, word):
    page = pdf(f"BT /F 12 Tf 60 700 Td ({word}) Tj ET")
    message.add_attachment(page, "application", "octet-stream", filename=name)
    return message


def test_the_attachments_pages_and_the_decoded_text_are_one_document():
    (found,) = read(FAULTS / "mail-attachment.eml", keep_images=True)
    document = found.document
    assert (document.id, len(document.pages), len(document.images)) == ("mail-attachment", 2, 2)
    text = " ".join(document.words)
    assert text.startswith("Quillmere Tools Ltd Invoice number QM-40817")
    assert text.endswith(
        "Total 1,284.50 From: billing@supplier.example Subject: Your order"
        " The invoice is attached. It comes to £1,284.50."
    )


@pytest.mark.parametrize("name", ["a.eml", "saved.txt", "1700000000.M1"])
@pytest.mark.parametrize(
    ("charset", "cte"),
    [("utf-8", "base64"), ("cp1252", "8bit"), ("iso-8859-15", "quoted-printable")],
)
def test_one_without_pages_is_its_text(write, name, charset, cte):
    saved = mail(charset=charset, cte=cte).as_bytes().replace(b"\n", b"\r\n")
    assert read(write(name, saved))[0].document.text == f"{HEADING}\n\nSumme: 12,50 €"


@pytest.mark.parametrize("lines", [rb"(?<=.)\n", rb"\n"], ids=["written", "all"])
def test_spaces_at_the_ends_of_lines_change_nothing(write, lines):
    saved = attach(mail(cte="quoted-printable"), "a.pdf", "One").as_bytes()
    files = write("a.eml", saved), write("b.eml", re.sub(lines, b"  \n", saved))
    clean, padded = (one.document.words for one in read(*files))
    assert (padded, clean[0], clean[-1]) == (clean, "One", "€")


def test_html_is_read_only_where_there_is_no_plain_text(write):
    html = "<style>p{}</style><p>Summe:<br>12,50&nbsp;&euro;</p><table><td>a<td><b>b</b>c</table>"
    both = mail()
    both.add_alternative(html, "html")
    files = write("a.eml", both.as_bytes()), write("b.eml", mail(html, subtype="html").as_bytes())
    plain, marked_up = (one.document.text.removeprefix(HEADING).split() for one in read(*files))
    assert (plain, marked_up) == (["Summe:", "12,50", "€"], ["Summe:", "12,50", "€", "a", "bc"])


def test_several_attachments_are_a_document_each_and_other_kinds_are_named(write):
    message = attach(mail("Both"), "first.pdf", "One")
    message.add_attachment(attach(mail("Forwarded"), "../second.PDF", "Two"))
    message.add_attachment(b"PK\x03\x04", "application", "zip", filename="terms.docx")
    Image.new("L", (40, 20)).save(logo := io.BytesIO(), "PNG")
    message.add_attachment(logo.getvalue(), "image", "png", disposition="inline", cid="<logo>")
    reading = Reading(ReadOptions())
    found = [one for _, one in reading.documents(list_files([write("m.eml", message.as_bytes())]))]
    assert [(one.document.id, one.document.words[-1]) for one in found] == [
        ("m-first", "One"),
        ("m-second", "Two"),
        ("m", "Forwarded"),
    ]
    (note,) = reading.notes
    assert note.endswith("its attachment terms.docx is left out, as no PDF or image")


def words_and_notes(file):
    reading = Reading(ReadOptions(ocr="never"))
    ((_, one),) = reading.documents(list_files([file]))
    return " ".join(one.document.words), len(one.document.pages), reading.notes


def test_a_small_picture_is_a_logo_only_if_it_is_a_part_of_the_text(write):
    Image.new("L", (40, 20)).save(image := io.BytesIO(), "PNG")
    scan, signed, odd = mail(), mail('<img src="cid:logo">', subtype="html"), mail()
    scan.add_attachment(image.getvalue(), "image", "png", disposition="inline", filename="a.png")
    signed.add_related(image.getvalue(), "image", "png", disposition="attachment", cid="<logo>")
    odd.add_attachment(b"GIF89a", "image", "gif", disposition="inline", filename="a.gif")
    found = [words_and_notes(write("a.eml", one.as_bytes())) for one in (scan, signed, odd)]
    assert [(pages, len(notes)) for _, pages, notes in found] == [(2, 0), (0, 0), (0, 1)]


@pytest.mark.parametrize("kind", [b"application/octet-stream", b"message/rfc822"])
def test_an_email_that_is_attached_in_base64_is_opened(write, kind):
    inner = attach(mail("Forwarded"), "a.pdf", "One").as_bytes()
    (message := mail()).add_attachment(inner, "application", "octet-stream", filename="b.eml")
    saved = message.as_bytes().replace(b"application/octet-stream", kind)
    words, _, notes = words_and_notes(write("a.eml", saved))
    assert (words[:3], words[-9:], notes) == ("One", "Forwarded", [])


def test_apple_mails_length_and_properties_are_no_part_of_the_text(write):
    saved = mail(cte="quoted-printable").as_bytes()
    file = write("1.emlx", b"%d   \n%s<?xml version='1.0'?><plist/>" % (len(saved), saved))
    assert read(file)[0].document.text == f"{HEADING}\n\nSumme: 12,50 €"


def test_a_malformed_sender_and_broken_lines_in_koi8_lose_nothing(write):
    kind = "text/plain; charset=koi8-r; format=flowed; delsp=yes"
    file = write("a.eml", f"From: a@\nContent-Type: {kind}\n\nИщи 12 \n84\n".encode("koi8-r"))
    assert words_and_notes(file) == ("From : a @ Ищи 1284", 0, [])


def test_an_empty_body_or_file_logs_no_failure_to_decode(write, caplog):
    assert len(read(write("a.eml", "From: a\nSubject: b\n\n"), write("b.txt", ""))) == 2
    assert caplog.records == []


def test_a_memo_stays_plain_text(write):
    memo = "From: Accounts\nTo: All\nSubject: 1=20\n\nPay by May."
    assert read(write("memo.txt", memo))[0].document.text == memo


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.msg", b"\xd0\xcf\x11\xe0" + bytes(99), "an Outlook email; save it as .eml"),
        ("a.mbox", (b"From a Mon Jan  1 09:00:00 2024\n" + mail().as_bytes()) * 2, "a mailbox"),
        ("a.eml", b"From: a\nContent-Type: multipart/mixed; boundary=x\n\nlost", "told apart"),
        ("a.eml", b"From: a\n" + b"Content-Type: message/rfc822\n\n" * 300, "over 200 parts"),
    ],
    ids=["outlook", "mailbox", "no boundary", "nested"],
)
def test_what_cannot_be_read_is_refused_as_an_email(write, name, content, message):
    with pytest.raises(UserError, match=f"{name}: .*{message}"):
        read(write(name, content))
