"""`models calibrate`: the same weights, with confidence and decoder fitted to labelled pages."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from doctta_platform.data.leakage import pages_learnt
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.inference.agreement import int8_metrics
from doctta_platform.inference.predictor import INT8_AGREEMENT, Predictor
from doctta_platform.model_ops.evaluate import labelled_documents
from doctta_platform.model_ops.versions import publish_refitted
from doctta_platform.models.config import ModelConfig
from doctta_platform.progress import Progress, counted
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import ENOUGH_TO_CALIBRATE
from doctta_platform.tasks.fields.decoder import as_decoded
from doctta_platform.tasks.fields.fitting import fitted_decoder
from doctta_platform.tasks.grading import Marks, calibration_by
from doctta_platform.tasks.predictions import Prediction
from doctta_platform.tasks.tag_scores import TagScores


@dataclass(frozen=True)
class Calibrated:
    """Its fields are the keys of `models calibrate --json`."""

    model: str
    version: int
    serving: int | None
    entities: int


def calibrate(
    tenant: Tenant, model: Model, version: int | None, dataset: Dataset, progress: Progress
) -> Calibrated:
    """The new version takes over only from the one that it copies."""
    model.check_may_write()
    original = model.version(number := model.chosen(version))
    predictor, learnt = Predictor.of_version(model, number), pages_learnt(tenant, original)
    config = predictor.config
    documents = Spool(enumerate(labelled_documents(dataset, config, without=learnt)))
    progress.stage("Scoring")
    if config.value_fields:
        scores = predictor.tag_scores(one.document for one in documents)
        changes, marks = refitted(
            config, documents, Spool(enumerate(counted(scores, len(documents), progress)))
        )
    else:
        found = predictor.predictions(predictor.prepared(one.document) for one in documents)
        marks = _marks(config, documents, counted(found, len(documents), progress))
        changes = {"calibration": calibration_by(marks)}
    entities = sum(len(one.entities) for one in marks)
    if changes["calibration"] is None:
        raise UserError(
            f"{model.name} finds {entities} entities in the documents of {dataset.name} that"
            f" it was not trained on, and calibrating takes {ENOUGH_TO_CALIBRATE}; label more"
        )
    checked = None
    if INT8_AGREEMENT not in original.provenance.metrics:
        checked = int8_metrics(config, model.layers_of(number), documents)
    new = publish_refitted(model, number, changes, checked, calibrated_on=dataset.name)
    if not tenant.promotes_by_hand():
        model.replace_serving(number, new)
    return Calibrated(model.name, new, model.serving(), entities)


def refitted(
    config: ModelConfig, documents: Spool[LabelledDocument], scores: Spool[TagScores]
) -> tuple[dict[str, Any], list[Marks]]:
    """The calibration that these documents give a model with fields, and any decoder it lacks."""
    from doctta_platform.inference.forward import decode_scores

    # One that was fitted on all of the source is better than a few documents can make.
    held_out = zip(documents, scores, strict=True)
    decoder = config.decoder or fitted_decoder(config.value_fields, documents, held_out)
    config = config.model_copy(update={"decoder": decoder})
    marks = _marks(config, documents, (decode_scores(one, config) for one in scores))
    return {"decoder": decoder, "calibration": calibration_by(marks)}, marks


def _marks(
    config: ModelConfig, documents: Iterable[LabelledDocument], found: Iterable[Prediction]
) -> list[Marks]:
    fields, order = as_decoded(config.value_fields, config.decoder), config.backbone.word_order
    pairs = zip(documents, found, strict=True)
    return [Marks.of(*pair, config.task, order, fields) for pair in pairs]
