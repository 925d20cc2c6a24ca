"""The models that a tenant can name: its own, and then those that others share."""

from contextlib import suppress
from dataclasses import dataclass

from doctta_platform.errors import NotFoundError, UserError
from doctta_platform.filesystem.paths import StorePath, children
from doctta_platform.specs.names import checked_name
from doctta_platform.store.models import Model
from doctta_platform.store.shares import SharedModel, Shares


@dataclass(frozen=True)
class Models:
    folder: StorePath
    shares: Shares

    def named(self, name: str) -> Model:
        """The tenant's own model of this name, which need have no version yet."""
        return Model(self.folder / checked_name(name, "model"))

    def existing(self, name: str) -> Model:
        if (own := self.named(name)).exists():
            return own
        if shared := self.shares.named(name):
            return shared
        others = ", ".join(other.name for other in self.all())
        hint = f"it has {others}" if others else "train or import one, or check --store"
        raise NotFoundError(f"tenant {self._tenant} has no model {name!r}; {hint}")

    def own(self) -> list[Model]:
        models = (Model(self.folder / name) for name in children(self.folder))
        return [model for model in models if model.exists()]

    def shared(self) -> list[SharedModel]:
        """Another tenant's damaged version is no reason for this one's commands to fail."""
        whole = []
        for model in self.shares.all():
            with suppress(UserError, FileNotFoundError):
                if model.share.tenant != self._tenant and model.versions():
                    whole.append(model)
        return whole

    def all(self) -> list[Model]:
        own = {model.name: model for model in self.own()}
        return [*own.values(), *(model for model in self.shared() if model.name not in own)]

    @property
    def _tenant(self) -> str:
        return self.folder.parent.name
