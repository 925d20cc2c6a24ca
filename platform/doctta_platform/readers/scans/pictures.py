"""PNG, JPEG, TIFF, WebP, HEIC and AVIF."""

import io
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from doctta_platform.documents.document import Page
from doctta_platform.errors import UserError
from doctta_platform.readers.files import MAX_PIXELS
from doctta_platform.readers.scans import ocr
from doctta_platform.readers.scans.scan import Scan, Wanted, as_preview

_FORMATS = ("PNG", "JPEG", "TIFF", "WEBP", "AVIF", "HEIF")


def count_pages(file: Path | bytes) -> int:
    with _open(file) as image:
        # The further frames of a phone's JPEG or an animated PNG are not pages.
        return getattr(image, "n_frames", 1) if image.format == "TIFF" else 1


def read_page(file: Path | bytes, index: int, wanted: Wanted) -> Scan:
    with _open(file) as frames:
        frames.seek(index)
        if frames.width * frames.height > MAX_PIXELS:
            raise UserError(
                f"{frames.width:,} x {frames.height:,} pixels is over the limit of"
                f" {MAX_PIXELS // 10**6} million"
            )
        image = _on_white(ImageOps.exif_transpose(frames))
        across, down = map(float, frames.info.get("dpi", (1, 1)))
    if wanted.words and 1.5 < across / (down or across or 1) < 2.5:
        # A fax has half as many dots an inch down the page as across it.
        image = image.resize((image.width, round(image.height * across / down)))
    page = Page(*map(float, image.size))
    if wanted.words and wanted.ocr != "never":
        return ocr.recognise(image, page, wanted.image or wanted.image_if_by_ocr)
    preview = as_preview(image) if wanted.image else None
    return Scan(page, image=preview, units_an_inch=across if across > 1 else None)


def _open(file: Path | bytes) -> Image.Image:
    # Our own limit is checked for each page, and names the size.
    Image.MAX_IMAGE_PIXELS = None
    pi_heif.register_heif_opener()
    Image.init()
    known = [name for name in _FORMATS if name in Image.OPEN]
    try:
        return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file, formats=known)
    except UnidentifiedImageError:
        raise UserError("damaged, or not a PNG, JPEG, TIFF, WebP or HEIC image") from None


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip 16 bits to 8 rather than scale them.
        levels = np.asarray(image, dtype=np.float32)
        image = Image.fromarray((levels * (255 / max(levels.max(), 1))).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
