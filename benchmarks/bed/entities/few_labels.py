"""Ten pages that `review` chooses against ten random ones, as `adapt --reviewed` learns them.

    python -m bed.entities.few_labels

They are chosen from receipts of new shops, and every model is scored on 50 others.
"""

from random import Random

from bed.entities.runs import adapted, gain, marks, read, record, score
from bed.entities.shifts import family
from bed.entities.sources import source_model
from doctta_platform.hardware import tune_process
from doctta_platform.selection.pages import doubts_of, most_worth_checking
from doctta_platform.specs.methods import SteadySettings

SEEDS = (0, 1, 2)
LABELLED, OFFERED = 10, 48


def main() -> None:
    data, source = family("receipts"), source_model("receipts")
    unseen, runs = data.targets["receipts-shops"], {"none": [], "random": [], "chosen": []}
    for seed in SEEDS:
        pages = data.spare[seed * OFFERED :][:OFFERED]
        views = zip(pages, read(source, pages), read(source, pages, augmented=True), strict=True)
        doubts = [doubt for page, *found in views for doubt in doubts_of(page.document, *found)]
        picks = {
            "none": [],
            "random": Random(seed).sample(doubts, LABELLED),
            "chosen": most_worth_checking(doubts, LABELLED),
        }
        for way, picked in picks.items():
            ids = {doubt.document for doubt in picked}
            reviewed = [page for page in pages if page.document.id in ids]
            rest = [page for page in pages if page.document.id not in ids]
            model = adapted(source, rest, SteadySettings(), seed, reviewed=reviewed)
            runs[way].append(marks(model, unseen))
    before = [marks(source, unseen)] * len(SEEDS)
    result = {
        way: {"scores": [round(score(one), 2) for one in some], "gain": gain(before, some)}
        for way, some in runs.items()
    }
    result["source"] = round(score(before[0]), 2)
    record("few-labels", result | {"chosen_over_random": gain(runs["random"], runs["chosen"])})


if __name__ == "__main__":
    tune_process(threads=1)
    main()
