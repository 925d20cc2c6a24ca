"""A job's settings in a tenant's store, which depend on what its model has and has learnt."""

from collections.abc import Sequence

from doctta_platform.data.labels import fields_of, labels_of, task_of
from doctta_platform.data.past_adaptation import PastAdaptation
from doctta_platform.data.tenant_splits import find_start
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.layers import Layer
from doctta_platform.specs.loading import JobFile
from doctta_platform.store.tenant import Tenant


def resolve_job(job: JobFile, preset: str, overrides: Sequence[Layer], tenant: Tenant) -> JobSpec:
    spec = _with_its_method(job, preset, overrides, tenant)
    if not isinstance(data := spec.data, OwnData) or not (data.target or data.joining):
        return spec
    past = PastAdaptation.of(tenant, tenant.models.named(spec.name))
    if data.joining:
        spec = _as_last_time(spec, data, past)
    return _with_standing_corrections(spec, past, tenant) if spec.adapt.learns_reviewed else spec


def _as_last_time(spec: JobSpec, data: OwnData, past: PastAdaptation) -> JobSpec:
    """With the last adaptation's settings, but for the epochs, which follow the pile."""
    unset = type(spec.adapt).model_fields.keys() - spec.adapt.model_fields_set - {"epochs"}
    if past.settings.get("method") != spec.method:
        unset &= {"adapter_rank"}
    kept = {key: value for key, value in past.settings.get("adapt", {}).items() if key in unset}
    questions = data.questions or tuple(past.settings.get("questions", ()))
    changes = {
        "adapt": spec.adapt.model_copy(update=kept),
        "data": data.model_copy(update={"questions": questions}),
    }
    return spec.model_copy(update=changes)


def _with_standing_corrections(spec: JobSpec, past: PastAdaptation, tenant: Tenant) -> JobSpec:
    """Every adaptation starts from the source, and would otherwise undo what was corrected."""
    data = spec.data
    assert isinstance(data, OwnData)
    if data.reviewed or ("corrected" in data.model_fields_set and not data.corrected):
        return spec
    earlier = [
        name
        for name in past.corrected
        if name not in (*data.corrected, data.check, data.validation)
        and any(entry.labels_key for entry in tenant.datasets.named(name).entries)
    ]
    if not earlier:
        return spec
    data = data.model_copy(update={"corrected": (*earlier, *data.corrected)})
    return spec.model_copy(update={"data": data})


def _with_its_method(
    job: JobFile, preset: str, overrides: Sequence[Layer], tenant: Tenant
) -> JobSpec:
    spec = job.resolve(preset, overrides)
    if spec.method != "steady" or not isinstance(data := spec.data, OwnData):
        return spec
    start = find_start(spec, data, tenant)
    source = tenant.datasets.named(data.source) if data.source else None
    # Planning names a missing dataset, after whatever else the job may not do has been refused.
    if source and not source.entries:
        return spec
    if (task := task_of(data, start, source)).takes_questions:
        return spec
    labels = labels_of(start, source)
    fields = task.value_fields(fields_of(spec, start, source, labels), labels)
    return job.resolve(preset, overrides, any(not one.repeated for one in fields.values()))
