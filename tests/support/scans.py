"""PDFs of several pages: with their text, or only as pictures."""

import io

import pypdfium2
from PIL import Image, ImageDraw, ImageFont

from support.formats import pdf


def typed_pdf(pages):
    """Each page says its number."""
    whole, stream = pypdfium2.PdfDocument.new(), io.BytesIO()
    for number in range(1, pages + 1):
        whole.import_pages(
            pypdfium2.PdfDocument(pdf(f"BT /F 12 Tf 60 700 Td (Total: {number}) Tj ET"))
        )
    whole.save(stream)
    return stream.getvalue()


def scanned_pdf(pages):
    images, stream = [Image.new("RGB", (320, 240), "white") for _ in range(pages)], io.BytesIO()
    for number, image in enumerate(images, start=101):
        ImageDraw.Draw(image).text(
            (30, 90), f"Total: {number}", "black", ImageFont.load_default(30)
        )
    images[0].save(stream, "PDF", save_all=True, append_images=images[1:], resolution=200)
    return stream.getvalue()
