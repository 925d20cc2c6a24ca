"""What a job on a tenant's own data is to learn: its task, labels and fields."""

from collections.abc import Sequence

from doctta_platform.data.rules import stored_type, with_rules
from doctta_platform.data.splits import Start
from doctta_platform.data.view import spelt_like
from doctta_platform.errors import UserError
from doctta_platform.specs.data import OwnData
from doctta_platform.specs.fields import Fields, FieldType, in_locale
from doctta_platform.specs.job import JobSpec
from doctta_platform.store.datasets import Dataset, Entry
from doctta_platform.tasks.question_answering import QuestionAnswering
from doctta_platform.tasks.registry import TASKS
from doctta_platform.tasks.task import Task


def labelled_entries(dataset: Dataset) -> list[Entry]:
    entries = [entry for entry in dataset.entries if entry.labels_key and entry.words]
    if not entries:
        raise UserError(
            f"{dataset.name} has no labelled document; add labelled files to it, or a CSV of"
            " each one's values with `data add --values`"
        )
    return entries


def task_of(data: OwnData, start: Start | None, source: Dataset | None) -> Task:
    asks = source and any(next(source.documents({labelled_entries(source)[0].id})).answers)
    given: Task | None = QuestionAnswering() if asks else None
    if "task" in data.model_fields_set:
        given = TASKS[data.task]
    if start is None:
        return given or TASKS[data.task]
    lacks_answers = source and not asks and start.config.task.takes_questions
    if given not in (None, start.config.task) or lacks_answers:
        raise UserError(f"{start.model.name} was trained for another task ({start.config.task})")
    return start.config.task


def labels_of(start: Start | None, source: Dataset | None) -> list[str]:
    labels = start.config.labels if start else []
    if source:
        found = {label for entry in source.entries for label in entry.labels}
        # A CSV's column is a label even if only this job's locale lets its values be found.
        for label in sorted(found | source.contents.fields.keys()):
            if spelt_like(label, labels) not in labels:
                labels.append(label)
    return labels


def fields_of(
    spec: JobSpec, start: Start | None, source: Dataset | None, labels: Sequence[str]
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
            old = fields.get(label, settings)
            changes["rules"] = tuple(dict.fromkeys(old.rules + settings.rules))
            if settings.is_checked:
                changes["type"] = "text"
            elif settings.type != "text":
                changes |= {"iban": False, "pattern": None, "known": ()}
            fields[label] = old.model_copy(update=changes)

    def type_of(name: str) -> FieldType:
        if start and name in start.config.decoder and not source:
            return start.config.decoder[name].type
        return stored_type(source, name) if source else "text"

    return in_locale(
        with_rules(fields, spec.rules, type_of),
        spec.locale,
        {spelt_like(name, labels): one for name, one in spec.fields.items()},
    )
