"""OCR by the PP-OCR networks that come in RapidOCR's package, on ONNX Runtime."""

from doctta_platform.readers.scans.ocr.networks import MISSING, is_installed
from doctta_platform.readers.scans.ocr.pages import PIXELS, read_part, recognise

__all__ = ["MISSING", "PIXELS", "is_installed", "read_part", "recognise"]
