"""The README's picture: a shift's first scored page, before and after adapting.

    python -m bed.values.picture SHIFT FILE

Words are drawn as bars, so the picture holds none of the data set's text.
"""

import sys

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bed.values.models import documents, model
from bed.values.scores import fitted
from bed.values.shifts import SHIFTS
from doctta_platform.documents.document import BOX_SCALE, LabelledDocument
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.predictions import Prediction

_RIGHT, _WRONG, _WORD = "#0072b2", "#d55e00", "#c8c8c8"
_BACKING = {"facecolor": "white", "edgecolor": "none", "pad": 0.2, "alpha": 0.85}


def draw(axes: Axes, title: str, labelled: LabelledDocument, found: Prediction, fields) -> None:
    document, truth = labelled.document, Truth(labelled, fields)
    colours = {word: _WORD for word, page in enumerate(document.word_pages) if page == 0}
    named = []
    for entity in found.entities:
        if entity.words[0] in colours:
            is_right = truth.accepts(entity.label, document.text_of_entity(entity))
            colours |= dict.fromkeys(entity.words, colour := _RIGHT if is_right else _WRONG)
            left, top, _, bottom = document.boxes[entity.words[0]]
            is_crowded = any(abs(left - x) < 90 and abs(top - y) < 30 for x, y in named)
            named.append((left, top))
            name = entity.label + ("" if is_right else " \N{BALLOT X}")
            style = {"color": colour, "size": 7, "weight": "bold", "bbox": _BACKING}
            axes.text(left, bottom + 22 if is_crowded else top - 6, name, **style)
    for word, colour in colours.items():
        left, top, right, bottom = document.boxes[word]
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, color=colour, lw=0))
    counts, page = truth.counts(found).values(), document.pages[0]
    right, true = (sum(getattr(one, part) for one in counts) for part in ("correct", "true"))
    axes.set(xlim=(0, BOX_SCALE), ylim=(BOX_SCALE, 0), xticks=[], yticks=[])
    axes.set_box_aspect(page.height / page.width)
    axes.set_title(f"{title}\n{right} of {true} values right", size=10)


def picture(shift: str) -> Figure:
    labelled, fields = documents(shift, "scored")[0], fitted(SHIFTS[shift].source).config.fields
    titles = {"source": "A new template, as trained", "templates": "After adapting, with no labels"}
    figure = Figure(figsize=(12, 4.6), layout="constrained")
    for axes, method in zip(figure.subplots(1, 2), titles, strict=True):
        _, scored, _ = model(shift, method).decoded()
        draw(axes, titles[method], labelled, scored[0], fields)
    return figure


if __name__ == "__main__":
    picture(sys.argv[1]).savefig(sys.argv[2], dpi=110)
