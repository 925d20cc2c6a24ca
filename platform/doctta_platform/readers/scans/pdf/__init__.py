"""PDF through PDFium: the words that a person sees on each page."""

from doctta_platform.readers.scans.pdf.pages import count_pages, read_page

__all__ = ["count_pages", "read_page"]
