"""The tasks, by the names that job files and stored models give them."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from doctta_platform.tasks.question_answering import QuestionAnswering
from doctta_platform.tasks.tagging import KeyValue, Tagging, TimeExpressions
from doctta_platform.tasks.task import Task

TASKS: dict[str, Task] = {
    task.name: task for task in (Tagging(), KeyValue(), QuestionAnswering(), TimeExpressions())
}


def _named(name: Any) -> Task:
    if str(name) not in TASKS:
        raise ValueError(f"should be one of {', '.join(TASKS)}")
    return TASKS[str(name)]


StoredTask = Annotated[Task, PlainValidator(_named), PlainSerializer(str, str)]
"""In a record, a task is its name."""
