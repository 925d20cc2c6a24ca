"""A job's data: a tenant's own datasets, or a benchmark's files; and how they are split."""

from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from doctta_platform.specs.names import Name
from doctta_platform.specs.settings import AnyCase, Real, Settings, Whole
from doctta_platform.specs.tasks import TaskName

Split = Literal["train", "validation", "target", "labelled-target", "check", "reviewed"]
"""`target` has no labels. Only train-on-target is given the same documents with them."""
Domain = Annotated[
    Literal["E", "F", "T", "L"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]

T = TypeVar("T")


def _each_once(given: Any) -> Any:
    """From a list, or from names with commas between."""
    names = given.split(",") if isinstance(given, str) else given
    if not isinstance(names, list | tuple):
        return given
    return tuple(dict.fromkeys(str(name).strip().lower() for name in names))


Templates = Annotated[tuple[T, ...], Field(min_length=1), BeforeValidator(_each_once)]
RegistrationTemplate = Literal["amendment", "short-form", "dissemination-report"]
AdBuyTemplate = Literal[
    "wideorbit-contract",
    "wideorbit-invoice-landscape",
    "wideorbit-invoice-portrait",
    "katz-contract",
    "sinclair-invoice",
    "other",
]


class SplitFiles(Settings):
    """Text files of document ids, one a line."""

    train: str
    validation: str
    target: str


class DataSettings(Settings):
    task: ClassVar[TaskName]
    has_fields: ClassVar[bool] = False

    benchmark: str
    folder: str | None = None
    """The benchmark's files. Without it, the folder of its name in `DOCTTA_DATA`."""
    development_pages: Whole = Field(default=0, ge=0)
    """Above 0, the target is set aside and this many training documents replace it."""
    split_files: SplitFiles | None = None
    """Name the three splits' documents instead of splitting by rule."""

    @model_validator(mode="after")
    def _one_way_of_splitting(self) -> Self:
        if self.split_files and self.development_pages:
            raise ValueError("give split_files or development_pages, not both")
        return self


class FunsdData(DataSettings):
    task = "entities"

    benchmark: Annotated[Literal["funsd"], AnyCase] = "funsd"
    url: str = "https://guillaumejaume.github.io/FUNSD/dataset.zip"
    """Downloaded if there is neither `folder` nor `DOCTTA_DATA`."""
    sha256: str = "c31735649e4f441bcbb4fd0f379574f7520b42286e80b01d80b445649d54761f"
    """What the download must hash to."""
    target_pages: Whole = Field(default=50, ge=1)
    """This many pages with the fewest words are the target."""
    validation_pages: Whole = Field(default=10, ge=1)


class SroieData(DataSettings):
    task = "key-value"
    has_fields = True

    benchmark: Annotated[Literal["sroie"], AnyCase] = "sroie"
    target_pages: Whole = Field(default=219, ge=1)
    """This many of the worst scans are the target: 35% of the 626 receipts."""
    validation_pages: Whole = Field(default=39, ge=1)


class DocVqaData(DataSettings):
    task = "qa"

    benchmark: Annotated[Literal["docvqa"], AnyCase] = "docvqa"
    source_domain: Domain = "T"
    """E: emails and letters. F: figures and diagrams. T: tables and lists. L: layout."""
    target_domain: Domain = "E"
    validation_share: Real = Field(default=0.1, gt=0, lt=1)
    """Of the source domain's pages."""
    text_only: bool | None = None
    """Read `ocr_text_lower.json`, which has no boxes. By default, if it covers more pages."""

    @model_validator(mode="after")
    def _two_domains(self) -> Self:
        if self.source_domain == self.target_domain:
            raise ValueError(f"source_domain and target_domain are both {self.source_domain}")
        return self


class TimeData(DataSettings):
    task = "time"

    benchmark: Annotated[Literal["semeval-time"], AnyCase] = "semeval-time"
    validation_pages: Whole = Field(default=10, ge=1)
    """Source documents that validate."""
    max_target_words: Whole | None = Field(default=None, ge=1)
    """Longer reports are left out of the target. One of the 47 holds a quarter of its words."""


class VrduData(DataSettings):
    task = "entities"
    has_fields = True

    source_templates: tuple[str, ...]
    target_templates: tuple[str, ...]
    source_pages: Whole = Field(default=50, ge=2)
    """Labelled forms of the source's templates, with those that validate."""
    validation_pages: Whole = Field(default=8, ge=1)
    target_pages: Whole = Field(default=50, ge=1)
    """Forms to adapt to and to score. No source form is among them, even of the same template."""
    max_source_words: Whole | None = Field(default=None, ge=1)
    """Longer forms are left out of the source, which then trains sooner."""

    @model_validator(mode="after")
    def _leaves_some_to_train_on(self) -> Self:
        if self.validation_pages >= self.source_pages:
            raise ValueError("validation_pages are among source_pages, and must be fewer")
        return self


class RegistrationData(VrduData):
    benchmark: Annotated[Literal["vrdu-registration"], AnyCase] = "vrdu-registration"
    source_templates: Templates[RegistrationTemplate] = ("short-form",)
    target_templates: Templates[RegistrationTemplate] = ("amendment",)


class AdBuyData(VrduData):
    benchmark: Annotated[Literal["vrdu-adbuy"], AnyCase] = "vrdu-adbuy"
    source_templates: Templates[AdBuyTemplate] = ("wideorbit-contract",)
    target_templates: Templates[AdBuyTemplate] = ("wideorbit-invoice-landscape", "katz-contract")


class OwnData(Settings):
    """Datasets that `data add` made."""

    benchmark: Annotated[Literal["own"], AnyCase] = "own"
    source: Name | None = None
    """Labelled documents to train on."""
    target: Name | None = None
    """The documents to adapt to. Any labels of theirs are used for the final score alone."""
    validation: Name | None = None
    """Labelled documents that judge the trials. By default, a share of the source."""
    validation_share: Real = Field(default=0.15, gt=0, lt=1)
    check: Name | None = None
    """Labelled documents like the target's. No label may get clearly worse on them."""
    reviewed: Name | None = None
    """Labelled documents like the target's, which join the adaptation."""
    corrected: tuple[Name, ...] = ()
    """Their labelled documents are divided into a reviewed and a check split."""
    joining: tuple[Name, ...] = ()
    """In place of `target`: these, with the pile that the model was last adapted to."""
    task: Annotated[TaskName, AnyCase] = "entities"
    """By default that of `from_model`, or `qa` if the source has answers."""
    questions: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Asked of each target document that has no questions of its own."""

    @model_validator(mode="after")
    def _judges_by_what_it_did_not_learn(self) -> Self:
        if self.reviewed and self.reviewed in (self.check, self.validation):
            raise ValueError(f"{self.reviewed} can be learnt from or judged by, but not both")
        if self.corrected and self.reviewed:
            raise ValueError("name corrections in data.corrected or in data.reviewed, not in both")
        if self.joining and self.target:
            raise ValueError("name the pile in data.target or in data.joining, not in both")
        return self

    @property
    def has_corrections(self) -> bool:
        return bool(self.reviewed or self.corrected)


BENCHMARKS: dict[str, type[DataSettings]] = {
    "funsd": FunsdData,
    "sroie": SroieData,
    "docvqa": DocVqaData,
    "semeval-time": TimeData,
    "vrdu-registration": RegistrationData,
    "vrdu-adbuy": AdBuyData,
}
DATA_KINDS: dict[str, type[DataSettings] | type[OwnData]] = {**BENCHMARKS, "own": OwnData}
