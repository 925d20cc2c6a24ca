"""All the code that exists only so that what earlier releases stored still opens and is found.

A key that a record gained needs nothing here: it has a default where it is declared.
"""

from typing import Any, TypeVar

from pydantic import BaseModel

from doctta_platform.specs import methods
from doctta_platform.specs.fields import FieldSettings
from doctta_platform.specs.search import SearchSettings
from doctta_platform.specs.settings import (
    BackboneSettings,
    LoopSettings,
    MaskingSettings,
    SourceSettings,
)

T = TypeVar("T")

# Never add to these two tables. A new setting joins a key only when it is not at its default.
_SETTINGS_OF_FORMAT_5: dict[type, str] = {
    BackboneSettings: "encoder graft boxes bottleneck window_tokens window_overlap dropout"
    " word_order",
    LoopSettings: "epochs batch_size learning_rate new_layer_boost weight_decay schedule"
    " train_word_embeddings",
    MaskingSettings: "mask_share mvlm_weight",
    SourceSettings: "geometric_share layout_noise",
    SearchSettings: "space sampler trials random_trials stop_below",
    FieldSettings: "type repeated locale",
    methods.WithSourceSettings: "start",
    methods.SteadySettings: "prior_reach keep_above misread_share box_jitter mask_share",
    methods.DocTTASettings: "keep_by entropy_threshold confidence_threshold pseudo_label_weight"
    " diversity_weight hide_masked",
    methods.ShotSettings: "pseudo_label_weight diversity_weight",
    methods.AdaContrastSettings: "mask_share neighbours memory_size momentum temperature"
    " diversity_weight",
    methods.DannSettings: "domain_weight",
    methods.ReliabilitySettings: "reliable_under",
    methods.SelfAdapterSettings: "stages",
    methods.SloughingSettings: "sloughs slough_under",
}
_LEFT_OUT_OF_JOB_KEYS_AT = {
    "graft": True,
    "boxes": None,
    "bottleneck": 0,
    "keep_by": "entropy",
    "confidence_threshold": 0.95,
    "pseudo_label_weight": 1.0,
    "sampler": "tpe",
}

_WEIGHTS_OF_FORMAT_1 = {
    "tag_head.classify.2.weight": "classifier.weight",
    "tag_head.classify.2.bias": "classifier.bias",
}


def new_and_at_default(settings: BaseModel) -> set[str]:
    """The settings to leave out of any key, so that work stored without them is still found."""
    kind = type(settings)
    old = {name for base in kind.__mro__ for name in _SETTINGS_OF_FORMAT_5.get(base, "").split()}
    return {
        name
        for name, field in kind.model_fields.items()
        if name not in old
        and getattr(settings, name) == field.get_default(call_default_factory=True)
    }


def for_job_key(settings: BaseModel) -> dict[str, Any]:
    values = settings.model_dump(mode="json", exclude=new_and_at_default(settings))
    left_out = _LEFT_OUT_OF_JOB_KEYS_AT.items()
    return {name: value for name, value in values.items() if (name, value) not in left_out}


def with_current_names(weights: dict[str, T]) -> dict[str, T]:
    return {_WEIGHTS_OF_FORMAT_1.get(name, name): value for name, value in weights.items()}


def with_its_rule(spec: dict[str, Any]) -> dict[str, Any]:
    """Before format 5 a job had no `select`, and there was one rule."""
    return {"select": "source-val"} | spec


def command_of_stateless_job(trials: int) -> str:
    """Before format 4 a job had no state that names its command."""
    return "sweep" if trials else "train"


def curve_of_epochs(epochs: list[dict[str, float]]) -> list[dict[str, float]]:
    """Before format 3 a run kept only each epoch's means."""
    return [means | {"epoch": number} for number, means in enumerate(epochs, start=1)]
