"""The README's picture: a shift's first scored page, before and after adapting.

    python -m bed.values.picture SHIFT FILE

Words are drawn as bars, so the picture holds none of the data set's text.
"""

import sys

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bed.values.models import documents, model
from bed.values.scores import fitted, split_of
from bed.values.shifts import SHIFTS
from doctta_platform.documents.document import BOX_SCALE, LabelledDocument
from doctta_platform.tasks.fields.scoring import Truth
from doctta_platform.tasks.predictions import Prediction

_RIGHT, _WRONG, _WORD = "#0072b2", "#d55e00", "#c8c8c8"


def draw(axes: Axes, title: str, labelled: LabelledDocument, found: Prediction, fields) -> None:
    document, truth = labelled.document, Truth(labelled, fields)
    colours = {word: _WORD for word, page in enumerate(document.word_pages) if page == 0}
    for entity in found.entities:
        if entity.words[0] in colours:
            is_right = truth.accepts(entity.label, document.text_of_entity(entity))
            colours |= dict.fromkeys(entity.words, colour := _RIGHT if is_right else _WRONG)
            left, top, *_ = document.boxes[entity.words[0]]
            name = entity.label + ("" if is_right else " \N{BALLOT X}")
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.4, "alpha": 0.85}
            axes.text(left, top - 4, name, color=colour, size=6.5, weight="bold", bbox=backing)
    for word, colour in colours.items():
        left, top, right, bottom = document.boxes[word]
        axes.add_patch(Rectangle((left, top), right - left, bottom - top, color=colour, lw=0))
    counts, page = truth.counts(found).values(), document.pages[0]
    right, true = (sum(getattr(one, part) for one in counts) for part in ("correct", "true"))
    axes.set(xlim=(0, BOX_SCALE), ylim=(BOX_SCALE, 0), xticks=[], yticks=[])
    axes.set_box_aspect(page.height / page.width)
    axes.set_title(f"{title}\n{right} of {true} values right", size=10)


def picture(shift: str) -> Figure:
    source = SHIFTS[shift].source
    (_, before, own), (_, after, _) = (model(shift, m).decoded() for m in ("source", "templates"))
    panels = [
        ("The team's own template", split_of(source, "validation"), own),
        ("A new template, as trained", documents(shift, "scored"), before),
        ("After adapting, with no labels", documents(shift, "scored"), after),
    ]
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    for axes, (title, labelled, found) in zip(figure.subplots(1, 3), panels, strict=True):
        draw(axes, title, labelled[0], found[0], fitted(source).config.fields)
    return figure


if __name__ == "__main__":
    picture(sys.argv[1]).savefig(sys.argv[2], dpi=110)
