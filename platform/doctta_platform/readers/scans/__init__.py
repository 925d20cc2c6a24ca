"""PDFs, images and OCR. Their native libraries run in a process of their own."""
