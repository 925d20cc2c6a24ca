"""Settings that follow from a tenant's own data and model, where the job does not give them.

A benchmark that is labelled by its fields' values gets them too.
"""

import math
from typing import Any, TypeVar

from doctta_platform.data.splits import Splits
from doctta_platform.errors import UserError
from doctta_platform.models.config import ADAPTER_FILE, STOCK
from doctta_platform.models.kinds import Kind
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import NEEDS_FIELDS, JobSpec
from doctta_platform.specs.methods import AugmentingSettings
from doctta_platform.specs.settings import Settings

S = TypeVar("S", bound=Settings)

# What the defaults take on FUNSD. A few dozen pages need more epochs to get as far.
_SOURCE_STEPS = 400
_MOST_EPOCHS = 30
_TEMPLATE_VISITS, _MOST_TEMPLATE_EPOCHS = 200, 10
_SENTENCES_A_BATCH = 16
_WORDS_OF_A_LONG_DOCUMENT = 400
# A long form's values lie in a few of these, where they would touch nearly every full window.
_SHORT_WINDOWS = {"window_tokens": 128, "window_overlap": 24}


def fitted(spec: JobSpec, splits: Splits, kind: Kind) -> JobSpec:
    source: dict[str, Any] = {}
    adapt: dict[str, Any] = {}
    if not splits.has_boxes and not splits.task.takes_questions:
        source["batch_size"] = adapt["batch_size"] = _SENTENCES_A_BATCH
    elif pages := splits.train.summary.documents:
        epochs = math.ceil(_SOURCE_STEPS * spec.source.batch_size / pages)
        source["epochs"] = max(min(epochs, _MOST_EPOCHS), spec.source.epochs)
    if spec.adapt.learns_matches and (pile := splits.target.summary.documents):
        adapt["epochs"] = template_epochs(pile)
    backbone = spec.backbone
    if _has_few_values_on_long_documents(splits):
        source |= {"empty_window_share": 0.15, "patience": 2, "cpu_bfloat16": True}
        # A pretrained layout model expects whole pages.
        if not (kind.needs_boxes or backbone.model_fields_set & _SHORT_WINDOWS.keys()):
            backbone = backbone.model_copy(update=_SHORT_WINDOWS)
    if start := splits.start:
        backbone = start.config.backbone
        if start.config.architecture == STOCK:
            # The default rate is for a small encoder that has a graft to learn.
            source |= {"learning_rate": 5e-5, "new_layer_boost": 20}
        if not (
            start.config.knows_masked_words
            or splits.trains
            or isinstance(spec.adapt, AugmentingSettings)
        ):
            # A random head's loss would only shake the encoder. Without that loss to hold it,
            # the published methods soon drift: see docs/results.md.
            adapt |= {"mvlm_weight": 0, "learning_rate": 1e-5, "epochs": 1}
    data = spec.data
    if isinstance(data, OwnData):
        data = data.model_copy(update={"task": splits.task.name, "check": splits.check_name})
    changed = spec.model_copy(
        update={
            "data": data,
            "backbone": backbone,
            "source": _with_defaults(spec.source, source),
            "adapt": _with_defaults(spec.adapt, adapt),
        }
    )
    _check(changed, splits)
    return changed


def template_epochs(documents: int) -> int:
    return min(math.ceil(_TEMPLATE_VISITS / documents), _MOST_TEMPLATE_EPOCHS)


def _has_few_values_on_long_documents(splits: Splits) -> bool:
    """As when a CSV labels them. Annotators mark up whole pages."""
    summary = splits.train.summary
    is_long = summary.words > _WORDS_OF_A_LONG_DOCUMENT * summary.documents
    if not (splits.trains and splits.has_boxes and splits.fields and is_long):
        return False
    return all(one.fields for one in splits.train.labelled_documents(images=False))


def _with_defaults(settings: S, defaults: dict[str, Any]) -> S:
    unset = type(settings).model_fields.keys() - settings.model_fields_set
    return settings.model_copy(update={key: defaults[key] for key in defaults.keys() & unset})


def _check(spec: JobSpec, splits: Splits) -> None:
    if problem := spec.misfit():
        raise UserError(problem)
    fields = splits.task.value_fields(splits.fields, splits.labels).values()
    if spec.adapt.learns_matches and all(field.repeated for field in fields):
        raise UserError(NEEDS_FIELDS)
    wants_adapter = spec.adapt.rank or "adapter_rank" in spec.search.space
    start = None if splits.trains else splits.start
    if wants_adapter and start and ADAPTER_FILE in start.version.files:
        raise UserError(
            f"{start.model.name} version {start.version.version} is an adapter, and cannot carry"
            " another; adapt its source"
        )
    if spec.adapt.sees_source and not splits.train.summary.documents:
        raise UserError(
            f"{spec.method} also trains on labelled documents; name them in data.source"
        )
    by_labels = spec.search.trials > 1 and spec.select == "source-val"
    if by_labels and not splits.validation.summary.documents:
        raise UserError(
            "a search by source-val needs labelled documents, and this model came without any;"
            " name a dataset of them in data.validation, or leave out --select"
        )
