"""`models calibrate`: the same weights, with confidence fitted to a tenant's labelled pages."""

from dataclasses import dataclass, replace

from doctta_platform.data.leakage import pages_learnt
from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Predictor
from doctta_platform.model_ops.evaluate import marks_on
from doctta_platform.model_ops.versions import publish_with_config
from doctta_platform.progress import Progress
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.files import key_of
from doctta_platform.store.models import Model
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.calibration import ENOUGH_TO_CALIBRATE, Calibration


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
    pages = marks_on(dataset, predictor, progress, without=learnt)
    marked = [entity for page in pages for entity in page.entities]
    if (calibration := Calibration.fit(marked)) is None:
        raise UserError(
            f"{model.name} finds {len(marked)} entities in the documents of {dataset.name} that"
            f" it was not trained on, and calibrating takes {ENOUGH_TO_CALIBRATE}; label more"
        )
    made = original.provenance
    provenance = replace(
        made,
        recipe=key_of(made.recipe, calibration.model_dump()),
        parent=made.parent if made.kind == "adapted" else number,
        settings=made.settings | {"calibrated_on": dataset.name},
    )
    config = predictor.config.model_copy(update={"calibration": calibration})
    new = publish_with_config(model, model, number, config, provenance)
    if not tenant.promotes_by_hand():
        model.replace_serving(number, new)
    return Calibrated(model.name, new, model.serving(), len(marked))
