"""What each benchmark's module provides."""

import os
import random
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.specs.data import DataSettings, Split
from doctta_platform.specs.fields import Fields
from doctta_platform.specs.names import user_path

SplitIds = dict[Split, list[str]]

# Fixed, not the job's seed: every run of a benchmark has the same splits.
_SPLIT_SEED = 42


@dataclass(frozen=True)
class Corpus:
    ids: Collection[str]
    split_by_rule: Callable[[], SplitIds]
    """Lists the training documents that are most like the target's first."""
    read: Callable[[str, Split, BoxRepairs], LabelledDocument]
    credit: str
    has_boxes: bool = True
    notes: list[str] = field(default_factory=list)
    fields: Fields = field(default_factory=dict)
    """With these, `read` gives only each one's value, which is then placed as a CSV's would be."""


def given_folder(data: DataSettings) -> Path | None:
    if data.folder:
        folder, origin = user_path(data.folder), "data.folder"
    elif root := os.environ.get("DOCTTA_DATA"):
        folder, origin = user_path(root) / data.benchmark, "DOCTTA_DATA"
    else:
        return None
    if not folder.is_dir():
        raise UserError(f"{origin}: there is no folder {folder}")
    return folder


def required_folder(data: DataSettings, where_to_get: str) -> Path:
    """For a benchmark that we may not download."""
    remedy = f"get it from {where_to_get}, and give its folder as --set data.folder=FOLDER"
    try:
        folder = given_folder(data)
    except UserError as error:
        raise UserError(f"{error}; {remedy}") from None
    if folder is None:
        raise UserError(f"the {data.benchmark} data is not included; {remedy}")
    return folder


def shuffled(names: Iterable[str]) -> list[str]:
    """The same in every run, whatever order they come in."""
    ordered = sorted(names)
    random.Random(_SPLIT_SEED).shuffle(ordered)
    return ordered


def set_validation_apart(source: Iterable[str], count: int) -> tuple[list[str], list[str]]:
    """The training ids, in the order given, and the validation ids."""
    given = list(source)
    validation = set(shuffled(given)[:count])
    return [name for name in given if name not in validation], sorted(validation)


def split_ranked(ranked: Sequence[str], target_pages: int, validation_pages: int) -> SplitIds:
    """The first of the ranked documents are the target."""
    if len(ranked) <= target_pages + validation_pages:
        raise UserError(
            f"found {len(ranked)} pages, and the target and validation splits take"
            f" {target_pages + validation_pages}; lower data.target_pages or data.validation_pages"
        )
    train, validation = set_validation_apart(ranked[target_pages:], validation_pages)
    return {"train": train, "validation": validation, "target": list(ranked[:target_pages])}
