"""Model versions that their tenants offer to all others. An offer is a pointer, not a copy."""

from contextlib import suppress
from dataclasses import dataclass, field

from doctta_platform.errors import UserError
from doctta_platform.filesystem.paths import StorePath, children
from doctta_platform.specs.names import checked_name
from doctta_platform.store.files import change_record, find_record, now, who
from doctta_platform.store.models import Model, Promotion


@dataclass(frozen=True)
class Share:
    """Its fields are the keys of `models share --json`."""

    name: str
    tenant: str
    model: str
    version: int
    by: str
    at: str


@dataclass(frozen=True)
class SharedModel(Model):
    """One version of another tenant's model, to be read only."""

    share: Share = field(kw_only=True)

    @property
    def name(self) -> str:
        return self.share.name

    def serving(self) -> int | None:
        return self.share.version

    def served_before(self) -> list[int]:
        return [self.share.version]

    def promotions(self) -> list[Promotion]:
        return []

    def _may_have(self, number: int) -> bool:
        return number == self.share.version

    def numbers(self) -> list[int]:
        return [self.share.version]

    def check_may_write(self) -> None:
        raise UserError(f"model {self.name} is shared and read-only; `adapt` makes one of your own")


@dataclass(frozen=True)
class Shares:
    store: StorePath

    def offer(self, tenant: str, model: Model, number: int, name: str) -> Share:
        if isinstance(model, SharedModel):
            raise UserError(f"model {model.name} is another tenant's, and is shared already")
        ancestor: int | None = number
        while ancestor:
            version = model.version(ancestor)
            if version.provenance.kind == "adapted":
                raise UserError(
                    f"{model.name} version {number} has learnt from pages that it was adapted to;"
                    f" share its source, version {model.origin_of(ancestor)}"
                )
            ancestor = version.provenance.parent
        if model.version(number).pooled:
            raise UserError(f"{model.name} version {number} is another tenant's to share")
        share = Share(name, tenant, model.name, number, who(), now())

        def offered(before: Share | None) -> Share:
            if before and before.tenant != tenant:
                raise UserError(f"tenant {before.tenant} shares a model as {name}; use --as NAME")
            return share

        return change_record(self._file(name), Share, offered)

    def withdraw(self, tenant: str, name: str) -> Share:
        share = find_record(self._file(name), Share)
        if share is None or share.tenant != tenant:
            raise UserError(f"tenant {tenant} shares no model as {name!r}")
        self._file(name).unlink(missing_ok=True)
        return share

    def named(self, name: str) -> SharedModel | None:
        if share := find_record(self._file(name), Share):
            return SharedModel(
                self.store / "tenants" / share.tenant / "models" / share.model, share=share
            )
        return None

    def all(self) -> list[SharedModel]:
        """A damaged one is left out, so that it stops only those who name it."""
        models = []
        for name in children(self.store / "shared"):
            with suppress(UserError):
                if name.endswith(".json") and (model := self.named(name.removesuffix(".json"))):
                    models.append(model)
        return models

    def _file(self, name: str) -> StorePath:
        return self.store / "shared" / f"{checked_name(name, 'model')}.json"
