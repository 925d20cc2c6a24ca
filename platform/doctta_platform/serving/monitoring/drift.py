"""Whether a version's recent documents look like its first ones, judged by what it says of them."""

from collections import Counter, deque
from dataclasses import dataclass, field

from doctta_platform.inference.results import Result
from doctta_platform.tasks.predictions import total_variation

WINDOW = 50
_SURE = 0.9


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
class Reference:
    shares: dict[str, float]


@dataclass
class Drift:
    """Each document counts the same, so that one long one cannot raise an alarm."""

    reference: Reference | None = None
    recent: deque[Counter[str]] = field(default_factory=lambda: deque(maxlen=WINDOW))

    def add(self, mix: Counter[str]) -> None:
        if mix.total():
            self.recent.append(mix)

    def shares(self) -> dict[str, float] | None:
        if len(self.recent) < WINDOW:
            return None
        kinds = {kind for mix in self.recent for kind in mix}
        return {
            kind: sum(mix[kind] / mix.total() for mix in self.recent) / WINDOW for kind in kinds
        }

    def value(self) -> float | None:
        shares = self.shares()
        return total_variation(self.reference.shares, shares) if shares and self.reference else None
