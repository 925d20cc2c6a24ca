"""The README of an exported model."""

import re
from typing import Any

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from doctta_platform.models.config import ModelConfig
from doctta_platform.store.models import ModelVersion


def model_card(name: str, version: ModelVersion, config: ModelConfig, is_stock: bool) -> str:
    made = version.provenance
    facts: dict[str, Any] = {
        "labels": config.labels,
        "fields": {field: settings.model_dump() for field, settings in config.fields.items()},
        "metrics": made.metrics,
        "settings": made.settings,
        "seed": made.seed,
        "libraries": version.libraries,
    }
    details = yaml.safe_dump(
        {key: facts[key] for key in facts if facts[key] not in ([], {})},
        sort_keys=False,
        allow_unicode=True,
    )
    templates = Environment(
        loader=PackageLoader("doctta_platform.reports", "templates"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    return templates.get_template("model_card.md").render(
        name=name,
        version=version,
        config=config,
        is_stock=is_stock,
        pipeline=config.task.transformers_pipeline,
        auto_class=config.task.transformers_class,
        details=details,
        # Labels are users' text, and a longer fence than any in them keeps them text.
        fence="`" * max(map(len, re.findall("`+", f"{details} ``"))) + "`",
    )
