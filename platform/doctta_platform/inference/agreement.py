"""Whether a model may run in int8: only if it then gives float32's answers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import tee

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.filesystem.paths import Layered, local_folder
from doctta_platform.hardware import int8_is_fast
from doctta_platform.inference.predictor import INT8_AGREEMENT
from doctta_platform.models.config import ModelConfig
from doctta_platform.tasks.predictions import Prediction

_FEWEST_ANSWERS, _ENOUGH_ANSWERS = 20, 500
_MOST_WORDS = 15_000


def int8_metrics(
    config: ModelConfig, model: Layered, pages: Iterable[LabelledDocument]
) -> dict[str, float]:
    """For a version's record: the percentage of answers that the two have in common.

    Empty, and at no cost, for a model that int8 is not chosen for; also if the pages are too few.
    """
    if not (config.suits_onnx and int8_is_fast()):
        return {}
    from doctta_platform.inference.forward import predict
    from doctta_platform.inference.loading import load_to_predict
    from doctta_platform.models.distributed import DistributedContext

    cpu = DistributedContext()
    with local_folder(model) as folder:
        taggers = [load_to_predict(folder, cpu.device, int8) for int8 in (False, True)]
    documents, *copies = tee(_first_words(one.document for one in pages), 3)
    exact, rounded = (
        predict(tagger, map(tagger.processor.encode, copy), cpu)
        for tagger, copy in zip(taggers, copies, strict=True)
    )
    shared, answers = 0, 0.0
    for document, *both in zip(documents, exact, rounded, strict=True):
        ours, theirs = (_answers(document, prediction) for prediction in both)
        shared += (ours & theirs).total()
        answers += (ours + theirs).total() / 2
        if answers >= _ENOUGH_ANSWERS:
            break
    return {INT8_AGREEMENT: round(100 * shared / answers, 2)} if answers >= _FEWEST_ANSWERS else {}


def _first_words(documents: Iterable[Document]) -> Iterator[Document]:
    words = 0
    for document in documents:
        yield document
        if (words := words + document.words_to_read) >= _MOST_WORDS:
            return


def _answers(document: Document, prediction: Prediction) -> Counter[tuple[str, str]]:
    """By their text, as another copy of the same value is as good."""
    return Counter((one.label, document.text_of_entity(one)) for one in prediction.entities)
