"""Which models have enough that is new to be adapted again, for `adapt --due`."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from doctta_platform.data.past_adaptation import PastAdaptation
from doctta_platform.jobs.status import JobView
from doctta_platform.models.config import ModelConfig
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.entries import Entry
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.templates.familiarity import familiarity_of, is_unknown
from doctta_platform.templates.referee import FEWEST_DOCUMENTS

ENOUGH_DOCUMENTS, ENOUGH_CORRECTIONS = 50, 3
UNKNOWN_SHARE = 0.12
"""The same as the alarm on `doctta_drift`."""
_LATEST = 200


@dataclass(frozen=True)
class Due:
    """Its fields are the keys of `adapt --due --json`."""

    tenant: str
    model: str
    due: bool
    reason: str
    new_documents: int = 0
    new_corrections: int = 0
    unknown_templates: int = 0
    """Among the latest of the new documents, those of a template that the model has not learnt."""
    job: str | None = None
    verdict: str | None = None
    """None unless its job was waited for."""
    error: str | None = None


def check_due(
    tenant: Tenant,
    model: Model,
    jobs: Sequence[JobView],
    enough_documents: int = ENOUGH_DOCUMENTS,
    enough_corrections: int = ENOUGH_CORRECTIONS,
) -> tuple[Due, dict[str, Any]]:
    """Also gives the `data` of the job that it would have."""
    found, own = Due(tenant.name, model.name, False, ""), [j for j in jobs if j.model == model.name]
    if active := next((one for one in own if one.is_active), None):
        return replace(found, reason=f"job {active.job} is {active.status}"), {}
    past, kept = PastAdaptation.of(tenant, model), _kept_for(tenant, model)
    names = list(dict.fromkeys([*past.pile, *past.corrected, *kept]))
    if not (names and (serving := model.serving())):
        reason = "it was never adapted, and no dataset keeps the documents that it alone serves"
        return replace(found, reason=reason), {}

    since, datasets = _last_adapted(own), {name: tenant.datasets.named(name) for name in names}
    new = {
        name: [one for one in dataset.entries if one.words and _is_after(one.added, since)]
        for name, dataset in datasets.items()
    }
    # A pile's own labels are for scoring, until `learn` has been given them.
    corrections = {
        name: [one for one in datasets[name].entries if one.labels_key]
        for name in dict.fromkeys([*past.corrected, *kept])
    }
    config = ModelConfig.load(model.folder_of(serving))
    unknown = [one for name in names for one in _unknown(config, datasets[name], new[name])]
    found = replace(
        found,
        new_documents=sum(map(len, new.values())),
        new_corrections=sum(_is_after(e.labelled, since) for d in corrections.values() for e in d),
        unknown_templates=sum(unknown),
    )
    reasons = {
        f"{found.new_corrections} new corrections": found.new_corrections >= enough_corrections,
        f"{found.new_documents} new documents": found.new_documents >= enough_documents,
        f"{sum(unknown)} documents of unknown templates": sum(unknown)
        >= max(FEWEST_DOCUMENTS, UNKNOWN_SHARE * len(unknown)),
    }
    met = [reason for reason, is_met in reasons.items() if is_met]
    data = {"joining": names, "corrected": [name for name, own in corrections.items() if own]}
    return replace(found, due=bool(met), reason=", ".join(met) or "too little is new"), data


def _kept_for(tenant: Tenant, model: Model) -> list[str]:
    """Not a dataset that has another model's documents too, as those would join this one's pile."""
    keeping = tenant.keeping()
    if not (keeping.dataset and keeping.covers(model.name)):
        return []
    dataset = tenant.datasets.named(keeping.dataset)
    latest = {one.id for one in dataset.entries[-_LATEST:] if one.served}
    answered_by = {json.loads(result)["model"] for _, result in dataset.results(latest)}
    return [dataset.name] if answered_by == {model.name} else []


def _last_adapted(jobs: Sequence[JobView]) -> str | None:
    """A job that a machine let down does not count, so it is tried again."""
    ended = (one for one in jobs if one.status != "failed" or one.is_mistake)
    return max((one.submitted for one in ended if one.command == "sweep"), default=None)


def _is_after(time: str | None, since: str | None) -> bool:
    if time is None or since is None:
        return since is None
    return datetime.fromisoformat(time) > datetime.fromisoformat(since)


def _unknown(config: ModelConfig, dataset: Dataset, new: Sequence[Entry]) -> list[bool]:
    latest = dataset.documents({one.id for one in new[-_LATEST:]}) if config.familiar else ()
    familiarities = (familiarity_of(one.document, config.familiar) for one in latest)
    return [is_unknown(one, config.usual_familiarity) for one in familiarities]
