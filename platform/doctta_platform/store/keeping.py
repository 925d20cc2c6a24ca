"""Whether a tenant has the server keep what it serves, where, and for how long."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from doctta_platform.errors import UserError
from doctta_platform.specs.names import checked_name
from doctta_platform.store.entries import Entry

MOST_DAYS = 36_500


@dataclass(frozen=True)
class Retention:
    days: int
    expire_corrected: bool = False
    """Off, a document that a person has labelled stays until it is removed."""

    def __post_init__(self) -> None:
        if type(self.days) is not int or not 1 <= self.days <= MOST_DAYS:
            raise UserError(f"days: give a whole number from 1 to {MOST_DAYS}")

    def has_ended_for(self, entry: Entry) -> bool:
        """Only what the server kept expires, and not what `data add` put beside it."""
        if not (entry.served and entry.added) or (entry.labels_key and not self.expire_corrected):
            return False
        return datetime.fromisoformat(entry.added) + timedelta(self.days) <= datetime.now(UTC)


@dataclass(frozen=True)
class Keeping:
    """Its fields are the keys of `data keep --json`."""

    dataset: str | None = None
    """Where served documents go. None if they are not kept."""
    models: list[str] = field(default_factory=list)
    """Only those that these models answer. Empty for all."""
    retention: dict[str, Retention] = field(default_factory=dict)
    """By dataset. One that is no longer added to keeps its period."""

    def covers(self, model: str) -> bool:
        return self.dataset is not None and (model in self.models or not self.models)

    def into(self, dataset: str, retention: Retention, models: list[str]) -> "Keeping":
        names = sorted({checked_name(name, "model") for name in models})
        return Keeping(
            checked_name(dataset, "dataset"), names, self.retention | {dataset: retention}
        )

    def stopped(self) -> "Keeping":
        return Keeping(retention=self.retention)
