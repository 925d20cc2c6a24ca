"""An email as a mail program saves it: its decoded text, and the pages that are attached to it."""

import base64
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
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
from doctta_platform.readers.source import Source
from doctta_platform.readers.typesetting import typeset

_HEADER = re.compile(r"([!-9;-~]+):.*(?:\n[ \t].*)*\n")
_MAILBOX_LINE = re.compile(rb"^From \S+ .*\d\d:\d\d.*\r?\n(?=[!-9;-~]+:)", re.MULTILINE)
# Apple Mail's .emlx has the email's length before it, and a list of properties after it.
_LENGTH_LINE = re.compile(rb"(\d{1,10}) *\r?\n")
_ENCODING = re.compile(rb"(?im)^(content-transfer-encoding: *[\w-]+)[ \t]+")
_SHOWN_HEADERS = ("From", "Date", "Subject")
_BLOCKS = ("br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "li", "p", "table", "tr")
# The standard library's parser of headers fails in all these ways.
_PARSING_ERRORS = (MessageError, RecursionError, ValueError, IndexError, AttributeError)
_MOST_PARTS = 200
_LARGEST_LOGO = 30_000
"""In bytes."""


class _Attachment(NamedTuple):
    name: str
    content: bytes


def recognises(source: Source) -> bool:
    """A memo also begins with From and Subject, but says nothing of how it is encoded."""
    text, names = source.opening, set[str]()
    at = text.find("\n") + 1 if re.match(r"From |\d+ *\n", text) else 0
    while header := _HEADER.match(text, at):
        names.add(header[1].lower())
        at = header.end()
    is_mail = names & {"mime-version", "content-type"} or source.file.suffix.lower() == ".eml"
    return bool(is_mail and names & {"from", "to", "subject"})


def read(source: Source) -> Iterator[LabelledDocument]:
    """One attachment and the text are one document. Of several, each is a document of its own."""
    # Each part names its own encoding, whatever the whole file was taken to be in.
    source.notes.clear()
    try:
        text, attachments = _contents(source)
    except _PARSING_ERRORS as error:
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
    if length := _LENGTH_LINE.match(content):
        end = content.rfind(b"<?xml", length.end() + int(length[1]))
        content = content[length.end() : end if end > 0 else None]
    # The parser takes a line of spaces for a header's, and "base64 " for an unknown encoding.
    if not re.search(rb"\n\r?\n", content):
        content = b"\n".join(line.rstrip() for line in content.splitlines())
    content = _ENCODING.sub(rb"\1", content)
    if content.startswith(b"From ") and len(_MAILBOX_LINE.findall(content)) > 1:
        raise UserError(f"{source.file}: a mailbox of several emails; save each as an .eml file")
    if content.lower().count(b"\ncontent-type:") > _MOST_PARTS:
        raise UserError(f"{source.file}: an email of over {_MOST_PARTS} parts")
    message = _parsed(content)
    texts, attachments = [_heading(message)], list[_Attachment]()
    markup = b"".join(_payload(one) for one in message.walk() if _is_html(one))
    for part in _leaves(message):
        if part.get_content_maintype() == "multipart":
            raise UserError(f"{source.file}: an email whose parts cannot be told apart")
        name, payload = " ".join((part.get_filename() or "").split())[:200], _payload(part)
        if _is_a_logo(part, payload, markup):
            continue
        if is_a_scan(payload):
            attachments.append(_Attachment(name or f"attachment {len(attachments) + 1}", payload))
        elif part.get_content_type() in ("text/plain", "text/html") and not name:
            texts.append(_text_of(part, payload))
        else:
            shown = name or part.get_content_type()
            source.notes.append(f"its attachment {shown} is left out, as no PDF or image")
    whole = "\n\n".join(filter(None, (text.strip() for text in texts)))
    return unicodedata.normalize("NFC", whole), attachments


def _parsed(content: bytes) -> EmailMessage:
    return message_from_bytes(content, policy=policy.default)


def _payload(part: EmailMessage) -> bytes:
    return cast(bytes, part.get_payload(decode=True) or b"")


def _is_html(part: EmailMessage) -> bool:
    return part.get_content_type() == "text/html"


def _is_a_logo(part: EmailMessage, payload: bytes, markup: bytes) -> bool:
    """A small picture that is a part of the text. Some programs call any attachment inline."""
    if part.get_content_maintype() != "image" or len(payload) > _LARGEST_LOGO:
        return False
    address = str(part["Content-ID"] or "").strip("<> ")
    is_shown = f"cid:{address}".encode(errors="replace") in markup
    return bool(address) and (is_shown or not part.is_attachment())


def _forwarded(part: EmailMessage) -> EmailMessage | None:
    """The standard library opens only one that is declared as an email, and not encoded."""
    if part.get_content_type() == "message/rfc822":
        inner = cast(EmailMessage, part.get_payload(0))
        is_encoded = str(part["Content-Transfer-Encoding"]).lower() == "base64" and not inner.keys()
        return _parsed(base64.b64decode(_payload(inner))) if is_encoded else inner
    is_named_so = (part.get_filename() or "").lower().endswith(".eml")
    return _parsed(_payload(part)) if is_named_so and not part.is_multipart() else None


def _leaves(part: EmailMessage) -> Iterator[EmailMessage]:
    """Of a text that comes in two forms, the plain one. A forwarded email is opened."""
    if (forwarded := _forwarded(part)) is not None:
        heading = EmailMessage()
        heading.set_content(_heading(forwarded))
        yield heading
        yield from _leaves(forwarded)
        return
    if not part.is_multipart():
        yield part
        return
    has_text = False
    for child in cast(list[EmailMessage], part.get_payload()):
        leaves = list(_leaves(child))
        texts = [one for one in leaves if one.get_content_maintype() == "text"]
        is_repeat = has_text and part.get_content_subtype() == "alternative"
        yield from (one for one in leaves if not (is_repeat and one in texts))
        has_text = has_text or any(str(one.get_payload()).strip() for one in texts)


def _heading(message: EmailMessage) -> str:
    written = {name.title(): value for name, value in reversed(list(message.raw_items()))}
    lines = []
    for name in filter(written.get, _SHOWN_HEADERS):
        value = " ".join(str(written[name]).split())
        # The parser fails on some malformed addresses, which are then shown as they are.
        with suppress(*_PARSING_ERRORS):
            value = message[name]
        lines.append(f"{name}: {value}")
    return "\n".join(lines).encode(errors="surrogateescape").decode(errors="replace")


def _text_of(part: EmailMessage, payload: bytes) -> str:
    if not payload:
        return ""  # The decoder would log that it had failed.
    tried = [part.get_content_charset() or "utf-8", "utf-8", "windows-1252"]
    text = UnicodeDammit(payload, known_definite_encodings=tried).unicode_markup or ""
    text = text.encode(errors="replace").decode().replace("\r\n", "\n")
    if not _is_html(part):
        # Such a text's lines were broken anywhere, even within a number, and a space was added.
        is_broken = str(part.get_param("delsp")).lower() == "yes"
        return re.sub(r"(?<!^--) \n", "", text, flags=re.MULTILINE) if is_broken else text
    page = BeautifulSoup(" ".join(text.split()), "html.parser")
    for tag in page(["head", "script", "style"]):
        tag.extract()
    for tag in page([*_BLOCKS, "td", "th"]):
        tag.insert(0, end := "\n" if tag.name in _BLOCKS else "\t")
        tag.append(end * (tag.name != "br"))
    return "\n".join(filter(None, (line.strip() for line in page.get_text().split("\n"))))
