"""The datasets whose labels a tenant's models were trained on or are judged by."""

from contextlib import suppress

from doctta_platform.errors import UserError
from doctta_platform.store.models import Provenance
from doctta_platform.store.tenant import Tenant


def reference_datasets(tenant: Tenant) -> dict[str, str]:
    """Each with the time of the latest version that relies on it.

    Not one that is there for corrections: where served documents are kept, or one `learn` has had.
    """
    versions = (one for model in tenant.models.own() for one in model.readable_versions([]))
    found, for_corrections = dict[str, str](), {tenant.keeping().dataset}
    # A shared model's settings name another tenant's datasets.
    for version in (one for one in versions if not one.pooled):
        for_corrections.update(version.provenance.settings.get("corrected", ()))
        for name in filter(None, _relied_on(tenant, version.provenance)):
            found[name] = max(found.get(name, ""), version.created)
    return {name: time for name, time in found.items() if name not in for_corrections}


def _relied_on(tenant: Tenant, made: Provenance) -> list[str | None]:
    names = [made.settings.get("check"), made.settings.get("calibrated_on")]
    if made.origin and made.origin.command == "train":
        names.append(made.origin.dataset)
    # Only its job knows the validation set, and before format 6 the source.
    with suppress(UserError):
        if record := tenant.job_of(made.job).record():
            names += map(record.spec["data"].get, ("source", "validation"))
    return names
