"""What a job on a tenant's own data is to learn: its task, labels and fields."""

from collections.abc import Sequence

from doctta_platform.errors import UserError
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.fields import Fields, in_locale
from doctta_platform.specs.job import JobSpec
from doctta_platform.specs.tasks import Task
from doctta_platform.store.collections import Collection, Entry
from doctta_platform.workflows.corpora.splits import Start
from doctta_platform.workflows.datasets import spelt_like


def labelled_entries(collection: Collection) -> list[Entry]:
    entries = [entry for entry in collection.entries if entry.labels_key and entry.words]
    if not entries:
        raise UserError(
            f"{collection.name} has no labelled document; add labelled files to it, or a CSV of"
            " each one's values with `data add --values`"
        )
    return entries


def task_of(data: OwnData, start: Start | None, source: Collection | None) -> Task:
    asks = source and any(next(source.documents({labelled_entries(source)[0].id})).answers)
    given = data.task if "task" in data.model_fields_set else "qa" if asks else None
    if start is None:
        return given or data.task
    if given not in (None, start.config.task) or (
        source and not asks and start.config.task == "qa"
    ):
        raise UserError(f"{start.model.name} was trained for another task ({start.config.task})")
    return start.config.task


def labels_of(start: Start | None, source: Collection | None) -> list[str]:
    labels = start.config.labels if start else []
    if source:
        found = {label for entry in source.entries for label in entry.labels}
        # A CSV's column is a label even if only this job's locale lets its values be found.
        for label in sorted(found | source.contents.fields.keys()):
            if spelt_like(label, labels) not in labels:
                labels.append(label)
    return labels


def fields_of(
    spec: JobSpec, start: Start | None, source: Collection | None, labels: Sequence[str]
) -> Fields:
    """The job's declarations win over the dataset's, and those over the model's."""
    fields: Fields = {}
    declared = (start.config.fields if start else {}, source.contents.fields if source else {})
    for layer in (*declared, spec.fields):
        for name, settings in layer.items():
            label = spelt_like(name, labels)
            if label not in labels:
                raise UserError(f"fields.{name}: there is no such label; use {', '.join(labels)}")
            # What a layer does not say stays as it was.
            changes = settings.model_dump(
                exclude_defaults=layer is not spec.fields, exclude_unset=True
            )
            fields[label] = fields.get(label, settings).model_copy(update=changes)
    return in_locale(
        fields, spec.locale, {spelt_like(name, labels): one for name, one in spec.fields.items()}
    )
