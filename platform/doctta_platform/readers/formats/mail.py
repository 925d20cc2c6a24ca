"""An email as a mail program saves it: its decoded text, and the pages that are attached to it."""

import re
import unicodedata
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.errors import MessageError
from email.message import EmailMessage
from pathlib import PureWindowsPath
from typing import NamedTuple, cast

from bs4 import BeautifulSoup
from bs4.dammit import UnicodeDammit

from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.readers.builder import DocumentBuilder
from doctta_platform.readers.formats.plain_text import bounded_text
from doctta_platform.readers.formats.scanned import is_a_scan
from doctta_platform.readers.source import Source, is_a_pdf
from doctta_platform.readers.typesetting import typeset

_HEADER = re.compile(r"([!-9;-~]+):.*(?:\n[ \t].*)*\n")
_MAILBOX_LINE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\r?\n(?=[!-9;-~]+:)", re.MULTILINE)
_ENCODING = re.compile(rb"(?im)^(content-transfer-encoding: *[\w-]+)[ \t]+")
_SHOWN_HEADERS = ("From", "Date", "Subject")
_BLOCKS = ("br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "li", "p", "table", "tr")
_MOST_PARTS = 200
_LARGEST_LOGO = 30_000
"""In bytes."""


class _Attachment(NamedTuple):
    name: str
    content: bytes


def recognises(source: Source) -> bool:
    """A memo also begins with From and Subject, but says nothing of how it is encoded."""
    text, names = source.opening, set[str]()
    at = text.find("\n") + 1 if text.startswith("From ") else 0
    while header := _HEADER.match(text, at):
        names.add(header[1].lower())
        at = header.end()
    is_mail = names & {"mime-version", "content-type"} or source.file.suffix.lower() == ".eml"
    return bool(is_mail and names & {"from", "to", "subject"})


def read(source: Source) -> Iterator[LabelledDocument]:
    """One attachment and the text are one document. Of several, each is a document of its own."""
    try:
        text, attachments = _contents(source)
    except (MessageError, RecursionError, ValueError, IndexError, AttributeError) as error:
        # The standard library's parser of headers fails in all these ways.
        raise UserError(f"{source.file}: an email, but too damaged to read: {error}") from None
    if source.limits:
        source.limits.check_text(text)
    stem, where = source.file.stem, str(source.file)
    plain = bounded_text(stem, text, where)
    if not attachments:
        yield LabelledDocument.without_labels(plain)
        return
    cover = DocumentBuilder(source, stem, where, picture=None)
    for name, content in attachments:
        place, own = f"{where}: {name}", f"{stem}-{PureWindowsPath(name).stem}"
        builder = DocumentBuilder(source, own, place, None) if attachments[1:] else cover
        for scan in source.scans(content, words=True, name=name):
            builder.add_scan(scan)
        if builder is not cover:
            yield builder.finish()
    for scan in typeset(text, source.options.keep_images):
        cover.add_scan(scan)
    yield cover.finish()


def _contents(source: Source) -> tuple[str, list[_Attachment]]:
    content = source.content.removeprefix(b"\xef\xbb\xbf").lstrip()
    if content.startswith((b"\xff\xfe", b"\xfe\xff")):
        content = source.text.encode()
    # The parser takes a line of spaces for a header's, and "base64 " for an unknown encoding.
    if not re.search(rb"\n\r?\n", content):
        content = b"\n".join(line.rstrip() for line in content.splitlines())
    content = _ENCODING.sub(rb"\1", content)
    if content.startswith(b"From ") and len(_MAILBOX_LINE.findall(content)) > 1:
        raise UserError(f"{source.file}: a mailbox of several emails; save each as an .eml file")
    if content.lower().count(b"\ncontent-type:") > _MOST_PARTS:
        raise UserError(f"{source.file}: an email of over {_MOST_PARTS} parts")
    message = message_from_bytes(content, EmailMessage, policy=policy.default)
    texts, attachments = [_heading(message)], []
    for part in _leaves(message):
        if part.get_content_maintype() == "multipart":
            raise UserError(f"{source.file}: an email whose parts cannot be told apart")
        name = " ".join((part.get_filename() or "").split())[:200]
        if is_a_scan(payload := cast(bytes, part.get_payload(decode=True) or b"")):
            if part.is_attachment() or is_a_pdf(payload) or len(payload) > _LARGEST_LOGO:
                attachments.append(
                    _Attachment(name or f"attachment {len(attachments) + 1}", payload)
                )
        elif part.get_content_maintype() == "text" and not name:
            texts.append(_text_of(part, payload))
        elif part.is_attachment() or part.get_content_maintype() != "image":
            shown = name or part.get_content_type()
            source.notes.append(f"its attachment {shown} is left out, as no PDF or image")
    whole = "\n\n".join(filter(None, (text.strip() for text in texts)))
    return unicodedata.normalize("NFC", whole), attachments


def _leaves(part: EmailMessage) -> Iterator[EmailMessage]:
    """Of a text that comes in two forms, the plain one. A forwarded email is opened."""
    inner = part.get_payload() if part.is_multipart() else None
    if not isinstance(inner, list):
        yield part
        return
    if part.get_content_maintype() == "message":
        for forwarded in inner:
            heading = EmailMessage()
            heading.set_content(_heading(forwarded))
            yield heading
    has_text = False
    for child in inner:
        leaves = list(_leaves(child))
        texts = [one for one in leaves if one.get_content_maintype() == "text"]
        is_repeat = has_text and part.get_content_subtype() == "alternative"
        yield from (one for one in leaves if not (is_repeat and one in texts))
        has_text = has_text or any(str(one.get_payload()).strip() for one in texts)


def _heading(message: EmailMessage) -> str:
    lines = "\n".join(f"{name}: {message[name]}" for name in _SHOWN_HEADERS if message[name])
    return lines.encode(errors="surrogateescape").decode(errors="replace")


def _text_of(part: EmailMessage, payload: bytes) -> str:
    tried = [part.get_content_charset() or "utf-8", "utf-8", "windows-1252"]
    text = UnicodeDammit(payload, known_definite_encodings=tried).unicode_markup or ""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n")
    if part.get_content_subtype() != "html":
        return text
    page = BeautifulSoup(" ".join(text.split()), "html.parser")
    for tag in page(["head", "script", "style"]):
        tag.extract()
    for tag in page([*_BLOCKS, "td", "th"]):
        tag.insert(0, end := "\n" if tag.name in _BLOCKS else "\t")
        tag.append(end * (tag.name != "br"))
    return "\n".join(filter(None, (line.strip() for line in page.get_text().split("\n"))))
