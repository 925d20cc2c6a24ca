"""Running a model on files or a dataset. It needs neither Ray nor the hub."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.inference.results import Result, describe
from doctta_platform.models.config import CONFIG_FILE, ModelConfig
from doctta_platform.models.hub import require_libraries
from doctta_platform.readers.folders import Reading, is_table, list_files
from doctta_platform.specs.names import as_text
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.validation import describe_mistake
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model, ModelVersion
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores

if TYPE_CHECKING:
    from doctta_platform.models.tagger import Tagger

Input = tuple[str | None, Document]
"""A document, and the file that it came from."""

INT8_AGREEMENT = "int8_agreement"
"""Among a version's metrics: the percentage of its answers that are the same in int8."""
_LEAST_AGREEMENT = 98


def agrees_in_int8(version: ModelVersion) -> bool:
    return version.provenance.metrics.get(INT8_AGREEMENT, 0) >= _LEAST_AGREEMENT


@dataclass(frozen=True)
class Predictor:
    """Loads its weights on first use, so that a mistake in the input is named without a wait."""

    files: Callable[[], AbstractContextManager[Path]]
    name: str
    version: int | None
    config: ModelConfig
    int8: bool = False
    """On a processor that gains by it."""

    @classmethod
    def of_version(cls, model: Model, version: int | None) -> "Predictor":
        folder = model.verified_folder(number := model.chosen(version))
        config, int8 = ModelConfig.load(folder), agrees_in_int8(model.version(number))
        return cls(partial(model.local_copy, number), model.name, number, config, int8)

    @classmethod
    def of_export(cls, folder: Path) -> "Predictor":
        if not (folder / CONFIG_FILE).is_file():
            raise UserError(
                f"{folder} has no {CONFIG_FILE}; give a folder that `models export` wrote"
            )
        try:
            config = ModelConfig.load(folder)
            return cls(lambda: nullcontext(folder), folder.resolve().name, None, config)
        except ValidationError as error:
            raise UserError(f"{folder / CONFIG_FILE}: {describe_mistake(error)}") from None

    def __post_init__(self) -> None:
        require_libraries(self.config.model_type)

    @cached_property
    def tagger(self) -> "Tagger":
        """On this machine's device, and only for predicting."""
        from doctta_platform.inference.loading import load_to_predict
        from doctta_platform.models.distributed import DistributedContext

        device = DistributedContext.alone().device
        return self._loaded(partial(load_to_predict, device=device, int8=self.int8))

    def stored_tagger(self) -> "Tagger":
        from doctta_platform.models.exchange import load_export

        return self._loaded(load_export)

    def _loaded(self, load: Callable[[Path], "Tagger"]) -> "Tagger":
        from safetensors import SafetensorError

        with self.files() as folder:
            try:
                return load(folder)
            except (OSError, SafetensorError) as error:
                raise UserError(f"{folder}: the model cannot be loaded: {error}") from None

    def read(
        self, paths: Sequence[Path], reading: Reading, questions: Sequence[str]
    ) -> Spool[Input]:
        """All of them, so that a bad file is named before any result is given."""
        self.check_questions(questions)
        config, options = self.config, reading.options
        reading.options = replace(
            options,
            keep_images=options.keep_images or config.kind.needs_images,
            prefer_text=not config.needs_boxes and not config.task.labels_are_fields,
        )

        def check(file: Path, labelled: LabelledDocument) -> None:
            document = self.prepared(labelled.document, questions, file)
            if reading.limits:
                reading.limits.spend(document)

        files = [one for one in list_files(paths) if not (one.in_folder and is_table(one, options))]
        found = reading.documents(files, check=check)
        return Spool(
            enumerate(
                (as_text(one.file), self.prepared(labelled.document, questions))
                for one, labelled in found
            )
        )

    def stored(
        self,
        dataset: Dataset,
        questions: Sequence[str],
        images: bool,
        ids: Container[str] | None = None,
    ) -> Iterator[Input]:
        self.check_questions(questions)
        if self.config.needs_boxes and any(entry.is_text for entry in dataset.entries):
            raise UserError(
                f"{self.name} needs words with their boxes, and {dataset.name} has plain text"
            )
        files = {entry.id: entry.file for entry in dataset.entries}
        documents = (
            one.document for one in dataset.documents(ids, images or self.config.kind.needs_images)
        )
        return ((files[one.id], self.prepared(one, questions)) for one in documents)

    def check_questions(self, questions: Sequence[str]) -> None:
        if questions and not self.config.task.takes_questions:
            raise UserError(f"{self.name} tags words, and cannot answer a --question")
        if not all(map(str.strip, questions)):
            raise UserError("a --question is empty")

    def prepared(
        self, document: Document, questions: Sequence[str] = (), file: Path | None = None
    ) -> Document:
        """As this model reads it, or an error that says what it lacks."""
        config, where = self.config, file or document.id
        if config.needs_boxes and not document.pages:
            raise UserError(f"{where}: this model needs words with their boxes, not plain text")
        if config.kind.needs_images and not document.images:
            raise UserError(
                f"{where}: this backbone reads the page's image, and needs one of the same name"
                " beside it or in ../images"
            )
        if config.task.takes_questions and not (questions or document.questions):
            raise UserError(f"{self.name} answers questions; ask one with --question TEXT")
        return config.task.prepare(document, questions)

    def check_precision(self, precision: float | None) -> None:
        if precision is not None and not 0 < precision < 100:
            raise UserError(f"precision {precision:g}: give a share such as 0.95, or 95")
        if precision is not None and self.config.calibration is None:
            raise UserError(
                f"this version of {self.name} is not calibrated, so its confidence promises no"
                " precision; `models calibrate` fits it to a labelled dataset"
            )

    def predictions(
        self,
        documents: Iterable[Document],
        word_order: WordOrder | None = None,
        augmented: bool = False,
    ) -> Iterator[Prediction]:
        """With the model's own probabilities: they are not calibrated yet."""
        from doctta_platform.inference.forward import predict
        from doctta_platform.models.augmentation import augment
        from doctta_platform.models.distributed import DistributedContext

        context, tagger = DistributedContext.alone(), self.tagger
        encoded = (tagger.processor.encode(one, word_order) for one in documents)
        if augmented:
            encoded = (augment(one, tagger.processor) for one in encoded)
        return predict(tagger, encoded, context)

    def tag_scores(self, documents: Iterable[Document]) -> Iterator[TagScores]:
        from doctta_platform.inference.forward import tag_scores
        from doctta_platform.models.distributed import DistributedContext

        context, tagger = DistributedContext.alone(), self.tagger
        encoded = (tagger.processor.encode(self.prepared(one)) for one in documents)
        return tag_scores(tagger, encoded, context)

    def results(
        self,
        inputs: Iterable[Input],
        word_order: WordOrder | None = None,
        precision: float | None = None,
    ) -> Iterator[tuple[Document, Result]]:
        inputs, ahead = tee(inputs)
        predictions = self.predictions((document for _, document in ahead), word_order)
        for (file, document), prediction in zip(inputs, predictions, strict=True):
            yield document, self.result(file, document, prediction, precision)

    def result(
        self, file: str | None, document: Document, prediction: Prediction, precision: float | None
    ) -> Result:
        return describe(document, prediction, self.config, self.name, self.version, file, precision)
