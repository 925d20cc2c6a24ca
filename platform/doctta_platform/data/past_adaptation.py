"""What a model was adapted to and corrected by, which later jobs go on from."""

from dataclasses import dataclass, field
from typing import Any

from doctta_platform.store.models import Model
from doctta_platform.store.shares import SharedModel
from doctta_platform.store.tenant import Tenant


@dataclass(frozen=True)
class PastAdaptation:
    """Datasets that have since been deleted, or had those documents erased, are left out."""

    pile: tuple[str, ...] = ()
    """The datasets of the latest adaptation, whether or not it was promoted."""
    corrected: tuple[str, ...] = ()
    """Those whose corrections the serving version learnt. A rollback takes them back."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Of the latest adaptation, as its version records them."""

    @classmethod
    def of(cls, tenant: Tenant, model: Model) -> "PastAdaptation":
        # A shared model's settings name another tenant's datasets.
        versions = [] if isinstance(model, SharedModel) else model.versions()
        made = {one.version: one.provenance for one in versions if not one.pooled}
        adapted = [one for one in made.values() if one.kind == "adapted"]
        if not adapted:
            return cls()
        latest, serving = adapted[-1], made.get(model.serving() or 0)
        if (pile := latest.settings.get("pile")) is None:
            # Before format 6 only the job knew.
            record = tenant.job_of(latest.job).record()
            pile = [record.spec["data"].get("target")] if record else []
        corrected = serving.settings.get("corrected", ()) if serving else ()
        named = tenant.datasets.named
        return cls(
            tuple(name for name in pile if name and named(name).totals.documents),
            tuple(name for name in corrected if any(one.labels_key for one in named(name).entries)),
            latest.settings,
        )
