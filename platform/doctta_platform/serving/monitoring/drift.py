"""Whether a version's recent documents are like its first ones, and of templates that it knows."""

from collections import Counter, deque
from dataclasses import dataclass, field

from doctta_platform.inference.results import Result
from doctta_platform.models.config import ModelConfig
from doctta_platform.tasks.predictions import Prediction, total_variation
from doctta_platform.templates.familiarity import is_unknown

WINDOW = 50
_SURE = 0.9
_FEWEST = 10


def mix_of(result: Result) -> Counter[str]:
    """How many words got each label surely, each label unsurely, and none. Or so with answers."""
    mix = Counter[str]()
    for entity in result.entities:
        mix[f"{entity.label} {entity.confidence >= _SURE}"] += len(entity.words)
    for answer in result.answers:
        mix[f"answer {answer.confidence >= _SURE}"] += 1
    if not result.answers:
        mix["none"] = len(result.words) - mix.total()
    return mix


@dataclass(frozen=True)
class Sighting:
    """What one answer tells of drift."""

    mix: Counter[str]
    is_unknown: bool | None
    """Whether its template is. None for a model that knows no templates."""

    @classmethod
    def of(cls, result: Result, prediction: Prediction, config: ModelConfig) -> "Sighting":
        strange = is_unknown(prediction.familiarity, config.usual_familiarity)
        return cls(mix_of(result), strange if config.familiar else None)


@dataclass(frozen=True)
class Reference:
    shares: dict[str, float]


@dataclass
class Drift:
    """Each document counts the same, so that one long one cannot raise an alarm."""

    reference: Reference | None = None
    recent: deque[Counter[str]] = field(default_factory=lambda: deque(maxlen=WINDOW))

    unknown: deque[bool] = field(default_factory=lambda: deque(maxlen=WINDOW))

    def add(self, sighting: Sighting) -> None:
        if sighting.mix.total():
            self.recent.append(sighting.mix)
            if sighting.is_unknown is not None:
                self.unknown.append(sighting.is_unknown)

    def unknown_share(self) -> float | None:
        return sum(self.unknown) / len(self.unknown) if len(self.unknown) >= _FEWEST else None

    def shares(self) -> dict[str, float] | None:
        if len(self.recent) < WINDOW:
            return None
        kinds = {kind for mix in self.recent for kind in mix}
        return {
            kind: sum(mix[kind] / mix.total() for mix in self.recent) / WINDOW for kind in kinds
        }

    def value(self) -> float | None:
        shares = self.shares()
        moved = (
            total_variation(self.reference.shares, shares) if shares and self.reference else None
        )
        return max((one for one in (moved, self.unknown_share()) if one is not None), default=None)
