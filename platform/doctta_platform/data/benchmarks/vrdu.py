"""VRDU's registration and ad-buy forms. The source and the target are different templates."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from doctta_platform.data.benchmarks.corpus import (
    Corpus,
    SplitIds,
    required_folder,
    set_validation_apart,
    shuffled,
)
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.readers.vrdu import Form, read_copied, read_published
from doctta_platform.specs.data import Split, VrduData
from doctta_platform.specs.fields import Fields, FieldSettings

_WHERE = "https://github.com/google-research-datasets/vrdu"
_CREDIT = "VRDU is by Wang, Zhou, Wei, Lee and Tata (KDD 2023)."
_COPY_SUFFIX = ".jsonl.xz"
_TEXT = FieldSettings(locale="en_US")
_DATE = FieldSettings(type="date", locale="en_US")
_AMOUNT = FieldSettings(type="amount", locale="en_US")
_PRINTED_ON = {
    "katz-contract": "katz television",
    "sinclair-invoice": "acct types",
    "wideorbit-contract": "cash trade",
    "wideorbit-invoice": "invoice period",
}


def registration_template(form: Form) -> str:
    """A file's name ends with it, as in `19620326_Registrant_Amendment_Amendment.pdf`."""
    ending = form.filename.removesuffix(".pdf").rpartition("_")[2].lower().replace(" ", "-")
    return ending if ending in ("amendment", "short-form", "dissemination-report") else "other"


def adbuy_template(form: Form) -> str:
    """The publisher names none, so it is told by words that are printed on the first page."""
    for size, tokens in form.pages[:1]:
        words = " ".join(re.findall("[a-z]+", " ".join(token[0] for token in tokens).lower()))
        template = next((name for name, phrase in _PRINTED_ON.items() if phrase in words), "other")
        if template == "wideorbit-invoice":
            template += "-landscape" if size.width > size.height else "-portrait"
        return template
    return "other"


@dataclass(frozen=True)
class _Collection:
    folder: str
    """In the publisher's repository."""
    template_of: Callable[[Form], str]
    fields: Fields


_COLLECTIONS = {
    "vrdu-registration": _Collection(
        "registration-form",
        registration_template,
        {
            "file_date": _DATE,
            "foreign_principle_name": _TEXT,
            "registrant_name": _TEXT,
            "registration_num": _TEXT,
            "signer_name": _TEXT,
            "signer_title": _TEXT,
        },
    ),
    "vrdu-adbuy": _Collection(
        "ad-buy-form",
        adbuy_template,
        {
            "advertiser": _TEXT,
            "agency": _TEXT,
            "contract_num": _TEXT,
            "flight_from": _DATE,
            "flight_to": _DATE,
            "gross_amount": _AMOUNT,
            "product": _TEXT,
            "property": _TEXT,
            "tv_address": _TEXT,
        },
    ),
}


@dataclass(frozen=True)
class _Entry:
    template: str
    words: int
    number: int
    """In the spool."""


def open_vrdu(data: VrduData, images: bool, progress: Progress) -> Corpus:
    if images:
        raise UserError(
            f"backbone.encoder: this backbone reads each page's image, and {data.benchmark} is read"
            " without them; use one that does not, such as SCUT-DLVCLab/lilt-roberta-en-base"
        )
    folder, collection = required_folder(data, _WHERE), _COLLECTIONS[data.benchmark]
    forms, entries = Spool[Form](), dict[str, _Entry]()
    for template, form in _forms_in(folder, data, collection):
        # Not the file's name, which gives away a registration's date and its registrant.
        name = hashlib.sha256(form.filename.encode()).hexdigest()[:12]
        if form.values.keys() & collection.fields.keys() and name not in entries:
            entries[name] = _Entry(template, form.words, forms.append(form))

    def read(name: str, split: Split, repairs: BoxRepairs) -> LabelledDocument:
        form = forms[entries[name].number]
        document = form.document(name, repairs)
        values = {field: form.values.get(field, "") for field in collection.fields}
        return LabelledDocument(document, ("O",) * len(document.words), values)

    source, target = map(" and ".join, (data.source_templates, data.target_templates))
    notes = [] if data.split_files or data.development_pages else [f"From {source} to {target}"]
    return Corpus(
        entries.keys(),
        lambda: _split(data, entries, folder),
        read,
        _CREDIT,
        notes=notes,
        fields=collection.fields,
    )


def _forms_in(folder: Path, data: VrduData, collection: _Collection) -> Iterator[tuple[str, Form]]:
    """Each with its template."""
    copies = {
        file.name.removesuffix(_COPY_SUFFIX): file for file in folder.glob(f"*{_COPY_SUFFIX}")
    }
    if copies:
        wanted = copies if data.split_files else (*data.source_templates, *data.target_templates)
        names = sorted(copies.keys() & wanted)
        return ((name, form) for name in names for form in read_copied(copies[name]))
    for inner in (".", "main", f"{collection.folder}/main"):
        for name in ("dataset.jsonl.gz", "dataset.jsonl"):
            if (file := folder / inner / name).is_file():
                return ((collection.template_of(form), form) for form in read_published(file))
    raise UserError(
        f"{folder} has no {collection.folder}/main/dataset.jsonl.gz; get it from {_WHERE}"
    )


def _split(data: VrduData, entries: dict[str, _Entry], folder: Path) -> SplitIds:
    """The target is drawn first, so that it stays the same whatever the source is."""

    def of(templates: Sequence[str]) -> Iterator[list[str]]:
        for template in templates:
            if not (names := [name for name in entries if entries[name].template == template]):
                raise UserError(
                    f"{folder} has no labelled form that is known to be a {template} of"
                    f" {data.benchmark}; name other templates, or give data.split_files"
                )
            yield shuffled(names)

    target = _drawn(of(data.target_templates), data.target_pages, "target")
    taken, longest = set(target), data.max_source_words

    def may_teach(name: str) -> bool:
        return name not in taken and (longest is None or entries[name].words <= longest)

    allowed = (filter(may_teach, names) for names in of(data.source_templates))
    source = _drawn(allowed, data.source_pages, "source")
    train, validation = set_validation_apart(source, data.validation_pages)
    return {"train": train, "validation": validation, "target": target}


def _drawn(templates: Iterable[Iterable[str]], count: int, side: str) -> list[str]:
    """From each template in turn, for as long as it has any."""
    names = list(filter(None, chain.from_iterable(zip_longest(*templates))))
    if len(names) < count:
        raise UserError(
            f"found {len(names)} labelled forms that the {side} can take; lower data.{side}_pages"
        )
    return names[:count]
