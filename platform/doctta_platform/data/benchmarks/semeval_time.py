"""SemEval-2021 Task 10's time expressions: from its practice news to its food-security reports."""

from pathlib import Path

from doctta_platform.data.benchmarks.corpus import (
    Corpus,
    SplitIds,
    required_folder,
    set_validation_apart,
)
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.text import tags_of_spans, text_document
from doctta_platform.errors import UserError
from doctta_platform.progress import Progress
from doctta_platform.readers.anafora import read_source_text, read_spans
from doctta_platform.readers.folders import files_under
from doctta_platform.specs.data import Split, TimeData
from doctta_platform.tasks.tagging import TimeExpressions

_WHERE = (
    "https://github.com/Machine-Learning-for-Medical-Language/source-free-domain-adaptation,"
    " with TempEval-3's TimeBank and AQUAINT files in timeml/"
)
_CREDIT = "The labels are SemEval-2021 Task 10's (Laparra et al.); the news is TempEval-3's."


def open_semeval_time(data: TimeData, images: bool, progress: Progress) -> Corpus:
    """A document's id is its folder below `time/`, such as `AQUAINT/APW19980807.0261`."""
    folder = required_folder(data, _WHERE)
    source_labels, target_labels = (
        _labels(folder / part) for part in ("practice_data", "test_data")
    )
    target = _texts(folder / "test_text")
    timeml = {file.stem: file for file in files_under(folder) if file.suffix.lower() == ".tml"}
    news = {name: timeml[Path(name).name] for name in source_labels if Path(name).name in timeml}
    news |= _texts(folder / "practice_data") | _texts(folder / "practice_text")
    source = sorted(news.keys() & source_labels.keys())
    if not source or not target:
        missing = "labelled text in practice_data/time" if target else "texts in test_text/time"
        raise UserError(f"{folder} has no {missing}; get them from {_WHERE}")
    texts, labels = news | target, source_labels | target_labels

    notes = []
    if len(source) < len(source_labels):
        notes.append(
            f"Left out: {len(source_labels) - len(source)} labelled documents with no text"
        )

    def split_by_rule() -> SplitIds:
        if len(source) <= data.validation_pages:
            raise UserError(f"found {len(source)} source documents; lower data.validation_pages")
        train, validation = set_validation_apart(source, data.validation_pages)
        most = data.max_target_words
        kept = [n for n in target if not most or len(read_source_text(target[n]).split()) <= most]
        if len(kept) < len(target):
            notes.append(f"Reports over data.max_target_words, left out: {len(target) - len(kept)}")
        return {"train": train, "validation": validation, "target": kept}

    def read(name: str, split: Split, repairs: BoxRepairs) -> LabelledDocument:
        document = text_document(name, read_source_text(texts[name]), TimeExpressions.words)
        spans = read_spans(labels[name], document.text) if name in labels else None
        return LabelledDocument(document, tags_of_spans(document, spans or ()), spans=spans)

    return Corpus(texts, split_by_rule, read, _CREDIT, has_boxes=False, notes=notes)


def _by_document(part: Path) -> list[tuple[str, Path]]:
    top = part / "time"
    return [(file.parent.relative_to(top).as_posix(), file) for file in files_under(top)]


def _texts(part: Path) -> dict[str, Path]:
    """Anafora keeps each text in a folder of the same name."""
    files = _by_document(part)
    return {name: f for name, f in files if f.name in (f.parent.name, f"{f.parent.name}.txt")}


def _labels(part: Path) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for name, file in _by_document(part):
        if file.suffix.lower() == ".xml" and files.setdefault(name, file) != file:
            raise UserError(f"{file.parent} has two XML files; keep the one with the gold labels")
    return files
