"""The report's verdict and its terms, in plain words."""

import re
from collections.abc import Iterable

from doctta_platform.reports.summary import SweepSummary
from doctta_platform.specs.methods import METHODS

_TERMS = {
    "source model": "The model as it was trained on labelled documents, before any adaptation.",
    "target": "The new documents that the model was adapted to.",
    "trial": "One attempt at adapting, with one choice of settings.",
    "validation": "Labelled documents like the source model's own, which it was not trained on.",
    "check set": "Labelled documents like the target's, which the new model was not taught.",
    "entity": "A run of words that a model gives one label.",
    "F1": "A score from 0 to 100 that is high only if precision and recall both are.",
    "precision": "Of what a model finds, the share that is right.",
    "recall": "Of what there is to find, the share that a model finds.",
    "value F1": "F1 of the fields' whole values, wherever on the page they were found.",
    "expected value F1": (
        "An estimate of value F1 that needs no labels. It counts a value as right as far as other"
        " documents of the same template bear it out."
    ),
    "ANLS": "How nearly answers are spelt like the right ones, from 0 to 100.",
    "steadiness": (
        "How much of what a model finds stays the same, from 0 to 100, when the pages are read"
        " again with a few wrong letters and shifted words. A model that guesses is unsteady."
    ),
    "lead": "How far a trial is ahead of the source model. Trials are ranked by it.",
    "geometric order": (
        "The words taken by their place on the page, as OCR gives them. A benchmark's own order"
        " can give its answers away, so this is the fairer score."
    ),
    "pile": "The documents without corrections that the model was adapted to.",
    "template": "A layout that several documents share, such as one vendor's invoices.",
    "pseudo-label": "A model's own guess at a label, which it is then trained on.",
    "labels kept": "The share of the model's own guesses that were sure enough to train on.",
    "loss": "The error that training lowers. It should fall.",
    "epoch": "One pass through the documents.",
    "calibration": "How well confidence matches the truth: of those 90% sure, 90% should be right.",
}
SETTINGS = {
    "learning_rate": "How far each step of training moves the model.",
    "batch_size": "How many pieces of documents one step of training reads.",
    "prior_reach": (
        "How hard the model's guesses are pulled toward the mix of labels that its own training"
        " documents had. At 0 they are left alone."
    ),
    "least_confidence": "How sure a value that the templates suggest must be to be taught.",
    "entropy_threshold": "How unsure a guess may be and still be trained on.",
    "reliable_under": "How unsure a guess may be, from 0 to 1, and still be trained on.",
    "diversity_weight": "How hard the model is pushed to use all its labels equally often.",
}


def headline(summary: SweepSummary) -> str:
    if summary.verdict == "promoted":
        return "The adapted model did better, and was promoted"
    best = next((one for one in summary.trials if one.number == summary.best_trial), None)
    if best is None:
        return "Adapting gave no usable model"
    if summary.adapted_version and not summary.objection_to(best):
        return "The adapted model beat the source model, but was not promoted"
    return "The adapted model was not shown to be better, so it was not promoted"


def glossary(markup: str, method: str, settings: Iterable[str]) -> dict[str, str]:
    """The terms that the page uses, and the settings that were searched."""
    text = re.sub(r"<[^>]*>", " ", markup)
    used = {
        term: meaning
        for term, meaning in _TERMS.items()
        if re.search(rf"\b{term.removesuffix('y')}", text, re.IGNORECASE)
    }
    for name in settings:
        if meaning := SETTINGS.get(name) or METHODS[method].model_fields[name].description:
            used[name.replace("_", " ")] = meaning
    return dict(sorted(used.items(), key=lambda item: item[0].lower()))
