"""One 600 x 800 page, written as each OCR engine and labelling tool would write it."""

import json
from html import escape

from doctta_platform.readers.folders import Reading, list_files
from doctta_platform.readers.source import ReadOptions

WORDS = {
    "N/A": (60, 80, 120, 96),
    "None": (132, 80, 210, 96),
    "007": (60, 160, 120, 176),
    '"': (132, 160, 150, 176),
    "<b>&é": (300, 400, 420, 416),
}
SCALED = [
    (left / 0.6, top / 0.8, right / 0.6, low / 0.8) for left, top, right, low in WORDS.values()
]


def read(*paths, **options):
    return [one for _, one in Reading(ReadOptions(**options)).documents(list_files(paths))]


class Page:
    """The page after some quarter turns clockwise. Corners run from a word's own top left."""

    def __init__(self, turns=0, words=WORDS):
        self.turns, self.width, self.height = turns, 600, 800
        self.words = {t: [(a, b), (c, b), (c, d), (a, d)] for t, (a, b, c, d) in words.items()}
        for _ in range(turns):
            self.words = {t: [(self.height - y, x) for x, y in c] for t, c in self.words.items()}
            self.width, self.height = self.height, self.width
        self.size = {"width": self.width, "height": self.height}

    def boxes(self):
        for text, corners in self.words.items():
            across, down = zip(*corners, strict=True)
            yield text, min(across), min(down), max(across), max(down)

    def points(self, corners, names="xy", shares=False):
        sides = (self.width, self.height) if shares else (1, 1)
        return [{names[0]: x / sides[0], names[1]: y / sides[1]} for x, y in corners]


def flat(corners):
    return [value for corner in corners for value in corner]


def textract(page):
    words = [
        {"BlockType": "WORD", "Text": text, "Geometry": {"Polygon": page.points(c, "XY", True)}}
        for text, c in page.words.items()
    ]
    return {"DocumentMetadata": {"Pages": 1}, "Blocks": [{"BlockType": "PAGE"}, *words]}


def textract_in_parts(page):
    blocks = [block | {"Page": 1} for block in textract(page)["Blocks"]]
    return [{"Blocks": blocks[:3], "NextToken": "x"}, {"Blocks": blocks[3:]}]


def azure(page):
    words = [{"content": text, "polygon": flat(c)} for text, c in page.words.items()]
    return {"status": "succeeded", "analyzeResult": {"pages": [page.size | {"words": words}]}}


def azure_sdk(page):
    words = [{"content": text, "polygon": page.points(c)} for text, c in page.words.items()]
    return {"model_id": "prebuilt-read", "pages": [page.size | {"words": words, "lines": []}]}


def azure_read(page):
    words = [{"text": text, "boundingBox": flat(c)} for text, c in page.words.items()]
    return {"analyzeResult": {"readResults": [page.size | {"lines": [{"words": words}]}]}}


def azure_image_analysis(page):
    words = [{"text": text, "boundingPolygon": page.points(c)} for text, c in page.words.items()]
    return {"metadata": page.size, "readResult": {"blocks": [{"lines": [{"words": words}]}]}}


def docai(page):
    tokens, text = [], ""
    for word, corners in page.words.items():
        start, text = len(text), f"{text}{word} "
        segment = {"endIndex": str(len(text))} | ({"startIndex": str(start)} if start else {})
        layout = {
            "textAnchor": {"textSegments": [segment]},
            "boundingPoly": {"normalizedVertices": page.points(corners, shares=True)},
        }
        tokens.append({"layout": layout})
    return {"document": {"text": text, "pages": [{"dimension": page.size, "tokens": tokens}]}}


def vision_sdk(page):
    words = [
        {
            "bounding_box": {"vertices": page.points(corners), "normalized_vertices": []},
            "symbols": [{"text": character} for character in text],
        }
        for text, corners in page.words.items()
    ]
    pages = [page.size | {"blocks": [{"paragraphs": [{"words": words}]}]}]
    return {"responses": [{"responses": [{"full_text_annotation": {"pages": pages}}]}]}


def doctr(page):
    words = [
        {"value": text, "geometry": [[x / page.width, y / page.height] for x, y in corners]}
        for text, corners in page.words.items()
    ]
    blocks = [{"lines": [{"words": words}]}]
    return {"pages": [{"dimensions": [page.height, page.width], "blocks": blocks}]}


def hocr(page):
    words = " ".join(
        f"<span class=ocrx_word title='bbox {a} {b} {c} {d}; x_wconf 9'><em>{escape(t)}</em></span>"
        for t, a, b, c, d in page.boxes()
    )
    return (
        f"<meta charset=utf-8><div class=ocr_page title='bbox 0 0 {page.width} {page.height}'>"
        f"<p><span class=ocr_line title='textangle {-90 * page.turns % 360}'>{words}</span><br>"
        "</div>"
    )


def alto(page):
    strings = "".join(
        f'<a:String CONTENT="{escape(t)}" HPOS="{a}" VPOS="{b}" WIDTH="{c - a}" HEIGHT="{d - b}"/>'
        for t, a, b, c, d in page.boxes()
    )
    return (
        '<?xml version="1.0"?><!-- <not> --><a:alto xmlns:a="http://www.loc.gov/standards/alto/ns-v4#">'
        f'<a:Layout><a:Page WIDTH="{page.width}" HEIGHT="{page.height}">'
        f'<a:TextBlock ROTATION="{-90 * page.turns}"><a:TextLine>{strings}</a:TextLine>'
        "</a:TextBlock></a:Page></a:Layout></a:alto>"
    )


def page_xml(page):
    """Its regions stand in the file in the reverse of their reading order."""
    regions, order = "", ""
    for number, (text, corners) in enumerate(page.words.items()):
        points = " ".join(f"{x},{y}" for x, y in corners)
        readings = (
            '<TextEquiv index="2"><Unicode>no</Unicode></TextEquiv>'
            f'<TextEquiv index="1"><Unicode>{escape(text)}</Unicode></TextEquiv>'
        )
        word = f'<Word><Coords points="{points}"/>{readings}</Word>'
        regions = f'<TextRegion id="r{number}"><TextLine>{word}</TextLine></TextRegion>{regions}'
        order = f'<RegionRefIndexed index="{number}" regionRef="r{number}"/>{order}'
    return (
        f'<PcGts><Page imageWidth="{page.width}" imageHeight="{page.height}"'
        f' orientation="{-90 * page.turns}"><ReadingOrder><OrderedGroup>{order}</OrderedGroup>'
        f"</ReadingOrder>{regions}</Page></PcGts>"
    )


def label_studio(page):
    results = []
    for number, (text, ((x, y), *_)) in enumerate(page.words.items()):
        left, top, right, bottom = WORDS[text]
        value = {
            "x": 100 * x / page.width,
            "y": 100 * y / page.height,
            "width": 100 * (right - left) / page.width,
            "height": 100 * (bottom - top) / page.height,
            "rotation": 90 * page.turns,
        }
        region = {"id": f"r{number}", "original_width": page.width, "original_height": page.height}
        results.append(region | {"value": value | {"text": [text]}})
        results.append(region | {"value": value | {"labels": ["Code" if number < 2 else "O"]}})
    return [
        {"data": {"ocr": "/data/upload/1/0a1b2c3d-page.png"}, "annotations": [{"result": results}]}
    ]


def tesseract_tsv(page):
    rows = [
        [
            "level",
            "page_num",
            "block_num",
            "par_num",
            "line_num",
            "word_num",
            "left",
            "top",
            "width",
            "height",
            "conf",
            "text",
        ],
        [1, 1, 0, 0, 0, 0, 0, 0, page.width, page.height, -1, ""],
        *([5, 1, 1, 1, 1, 1, a, b, c - a, d - b, 96.5, t] for t, a, b, c, d in page.boxes()),
        [5, 1, 1, 1, 1, 1, 0, 0, 600, 2, 95, " "],
    ]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def huggingface(page):
    boxes = [box for _, *box in page.boxes()]
    return page.size | {"words": list(page.words), "bboxes": boxes, "ner_tags": ["O"] * len(boxes)}


def funsd(page):
    words = [{"text": text, "box": box} for text, *box in page.boxes()]
    return page.size | {"form": [{"words": words}]}


def paddle_2(page):
    return [[[corners, [text, 0.9]] for text, corners in page.words.items()]]


def paddle_3(page):
    return {"res": {"rec_texts": list(page.words), "rec_polys": list(page.words.values())}}


def paddle_labels(page):
    regions = [{"transcription": text, "points": c} for text, c in page.words.items()]
    return f"scans/page.png\t{json.dumps(regions)}\n"


# They say which way their text runs.
TURNING = [
    textract, textract_in_parts, azure, azure_sdk, azure_read, azure_image_analysis, docai,
    vision_sdk, doctr, hocr, alto, page_xml, label_studio,
]  # fmt: skip
WITH_SIZE = [*TURNING, tesseract_tsv, huggingface, funsd]
WITHOUT_SIZE = [paddle_2, paddle_3, paddle_labels]


def stream(content, entries=""):
    return f"<< {entries} /Length {len(content)} >>\nstream\n{content}\nendstream"


def pdf(content, entries="/MediaBox [0 0 600 800]", catalog="", more=(), resources="", fonts=""):
    """A page with Helvetica as /F. PDFium builds the missing table of objects for itself."""
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {catalog} >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /Contents 4 0 R {entries}"
        f" /Resources << /Font << /F 5 0 R {fonts} >> {resources} >> >>",
        stream(content),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        *more,
    ]
    body = "".join(f"{n} 0 obj\n{one}\nendobj\n" for n, one in enumerate(objects, start=1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n".encode()
