"""A job's settings in a tenant's store, where the method depends on what the model has."""

from collections.abc import Sequence

from doctta_platform.data.labels import fields_of, labels_of, task_of
from doctta_platform.data.tenant_splits import find_start
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.layers import Layer
from doctta_platform.specs.loading import JobFile
from doctta_platform.store.tenant import Tenant


def resolve_job(job: JobFile, preset: str, overrides: Sequence[Layer], tenant: Tenant) -> JobSpec:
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
