"""The method that each class of settings stands for."""

from typing import Any

from doctta_platform.methods.adacontrast import AdaContrast
from doctta_platform.methods.adversarial import Cdan, Dann
from doctta_platform.methods.batch_norm import BatchNorm
from doctta_platform.methods.doctta import DocTTA, DocUDA
from doctta_platform.methods.method import Method
from doctta_platform.methods.sct import Sct
from doctta_platform.methods.self_adapter import SelfAdapter, Sloughing
from doctta_platform.methods.shot import Shot, ShotUda
from doctta_platform.methods.steady import Steady
from doctta_platform.methods.supervised import Supervised, TrainOnTarget
from doctta_platform.methods.templates import TemplateTraining
from doctta_platform.methods.tent import Tent
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs import methods as specs
from doctta_platform.specs.settings import Settings, SourceSettings

_METHODS: dict[type[Settings], type[Method[Any]]] = {
    SourceSettings: Supervised,
    specs.SourceOnlySettings: Method,
    specs.BatchNormSettings: BatchNorm,
    specs.TentSettings: Tent,
    specs.ShotSettings: Shot,
    specs.AdaContrastSettings: AdaContrast,
    specs.SctSettings: Sct,
    specs.SelfAdapterSettings: SelfAdapter,
    specs.SloughingSettings: Sloughing,
    specs.DocTTASettings: DocTTA,
    specs.SteadySettings: Steady,
    specs.TemplatesSettings: TemplateTraining,
    specs.DannSettings: Dann,
    specs.CdanSettings: Cdan,
    specs.ShotUdaSettings: ShotUda,
    specs.DocUDASettings: DocUDA,
    specs.TrainOnTargetSettings: TrainOnTarget,
}


def make_method(tagger: Tagger, settings: Settings) -> Method[Any]:
    return _METHODS[type(settings)](tagger, settings)
