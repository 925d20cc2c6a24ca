"""Looking for a word, or a picture of one colour, in every file of a store, however packed."""

import base64
import gzip
import io
import re

import pyarrow.parquet as pq
from PIL import Image

from doctta_platform.filesystem.paths import walk

_BASE64 = re.compile(rb"base64,([A-Za-z0-9+/]+=*)")


def unpacked(content):
    """It, and whatever it has inside."""
    yield content
    if content.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(content))
    elif content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        for cell in _cells(pq.ParquetFile(io.BytesIO(content)).read(use_threads=False).to_pylist()):
            yield from unpacked(cell)
    else:
        for found in _BASE64.findall(content):
            yield from unpacked(base64.b64decode(found))


def files_with(store, word=None, colour=None):
    """Their names count too, and so do those of a local store's empty folders."""
    found = set()
    for file in walk(store):
        pieces = [file.name.encode(), *unpacked((store / file.name).read_bytes())]
        if any(_has(piece, word, colour) for piece in pieces):
            found.add(file.name)
    if word and hasattr(store, "rglob"):
        found |= {str(one) for one in store.rglob(f"*{word}*") if one.is_dir()}
    return found


def _has(piece, word, colour):
    if colour and piece.startswith((b"\xff\xd8\xff", b"\x89PNG")):
        picture = Image.open(io.BytesIO(piece)).convert("RGB")
        corner = picture.getpixel((picture.width - 1, picture.height - 1))
        return max(abs(a - b) for a, b in zip(corner, colour, strict=True)) < 6
    return bool(word) and word.lower().encode() in piece.lower()


def _cells(value):
    if isinstance(value, dict | list):
        for one in value.values() if isinstance(value, dict) else value:
            yield from _cells(one)
    elif isinstance(value, str | bytes):
        yield value.encode() if isinstance(value, str) else value
