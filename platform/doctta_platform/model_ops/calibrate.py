"""`models calibrate`: the same weights, with confidence and decoder fitted to labelled pages."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from doctta_platform.data.leakage import pages_learnt
from doctta_platform.documents.spool import Spool
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.model_ops.evaluate import labelled_documents
from doctta_platform.model_ops.versions import publish_refitted
from doctta_platform.progress import Progress
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import ENOUGH_TO_CALIBRATE, Calibration
from doctta_platform.tasks.fields.decoder import as_decoded
from doctta_platform.tasks.fields.fitting import fitted_decoder
from doctta_platform.tasks.grading import Marks
from doctta_platform.tasks.predictions import Prediction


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
    from doctta_platform.inference.forward import decode_scores

    model.check_may_write()
    original = model.version(number := model.chosen(version))
    predictor, learnt = Predictor.of_version(model, number), pages_learnt(tenant, original)
    config, changes = predictor.config, dict[str, Any]()
    documents = Spool(enumerate(labelled_documents(dataset, config, without=learnt)))
    progress.stage("Scoring")
    if fields := config.value_fields:
        scores = Spool(enumerate(predictor.tag_scores(one.document for one in documents)))
        fields = as_decoded(fields, config.decoder)
        changes["decoder"] = fitted_decoder(fields, documents, zip(documents, scores, strict=True))
        found: Iterable[Prediction] = map(
            partial(decode_scores, config=config.model_copy(update=changes)), scores
        )
    else:
        found = predictor.predictions(predictor.prepared(one.document) for one in documents)
    marked = []
    for done, pair in enumerate(zip(documents, found, strict=True), start=1):
        marked += Marks.of(*pair, config.task, config.backbone.word_order, fields).entities
        progress.advance(done / len(documents))
    if (calibration := Calibration.fit(marked)) is None:
        raise UserError(
            f"{model.name} finds {len(marked)} entities in the documents of {dataset.name} that"
            f" it was not trained on, and calibrating takes {ENOUGH_TO_CALIBRATE}; label more"
        )
    changes["calibration"] = calibration
    new = publish_refitted(model, number, changes, calibrated_on=dataset.name)
    if not tenant.promotes_by_hand():
        model.replace_serving(number, new)
    return Calibrated(model.name, new, model.serving(), len(marked))
