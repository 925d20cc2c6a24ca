"""API keys. A key is shown once; the store has only its hash."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

from doctta_platform.errors import NotFoundError
from doctta_platform.filesystem.paths import StorePath
from doctta_platform.specs.names import checked_name, is_name
from doctta_platform.store.files import change_record, find_record, now, who

OPERATOR = "_operator"
"""Stands where a tenant's name would, and cannot be one."""


@dataclass(frozen=True)
class KeyView:
    """Its fields are the keys of `keys list --json`."""

    id: str
    name: str
    created: str
    by: str
    clerk: bool = field(default=False, kw_only=True)
    """It may only review documents, and have a model learn from them."""


@dataclass(frozen=True)
class NewKey(KeyView):
    key: str


@dataclass(frozen=True)
class Keyring:
    by_hash: dict[str, KeyView] = field(default_factory=dict)

    def find(self, key: str) -> KeyView | None:
        given = _hash(key)
        matches = (view for one, view in self.by_hash.items() if hmac.compare_digest(one, given))
        return next(matches, None)


def owner_of(key: str) -> str | None:
    """Whose it claims to be."""
    match key.split("."):
        case ["doctta", owner, _, _] if owner == OPERATOR or is_name(owner):
            return owner
    return None


@dataclass(frozen=True)
class Keys:
    store: StorePath
    owner: str

    def ring(self) -> Keyring:
        return find_record(self._file, Keyring) or Keyring()

    def create(self, name: str, clerk: bool = False) -> NewKey:
        view = KeyView(secrets.token_hex(4), name, now(), who(), clerk=clerk)
        key = f"doctta.{self.owner}.{view.id}.{secrets.token_urlsafe(32)}"

        def added(before: Keyring | None) -> Keyring:
            return Keyring((before.by_hash if before else {}) | {_hash(key): view})

        change_record(self._file, Keyring, added)
        return NewKey(**vars(view), key=key)

    def revoke(self, id_or_key: str) -> str:
        """Gives its id."""
        wanted = id_or_key.split(".")[2] if owner_of(id_or_key) else id_or_key

        def removed(before: Keyring | None) -> Keyring:
            had = before.by_hash if before else {}
            kept = {one: view for one, view in had.items() if view.id != wanted}
            if len(kept) == len(had):
                raise NotFoundError(f"{self.owner} has no such key; `keys list` shows their ids")
            return Keyring(kept)

        change_record(self._file, Keyring, removed)
        return wanted

    @property
    def _file(self) -> StorePath:
        if self.owner == OPERATOR:
            return self.store / "operator-keys.json"
        return self.store / "tenants" / checked_name(self.owner, "tenant") / "keys.json"


def _hash(key: str) -> str:
    """With 256 random bits to guess, a slow hash would add nothing."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()
