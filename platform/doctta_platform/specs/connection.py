"""The cluster that `connect` named, remembered for every later command."""

from pathlib import Path

from platformdirs import user_config_path
from pydantic import ValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.settings import Settings


class Connection(Settings):
    """Its fields are the keys of `connect --json`."""

    address: str
    """A Ray address, or the path of a cluster.yaml whose head is reached through SSH."""
    store: str | None = None
    preset: str | None = None

    @staticmethod
    def file() -> Path:
        return user_config_path("doctta-platform") / "connection.json"

    @classmethod
    def saved(cls) -> "Connection | None":
        try:
            return cls.model_validate_json(cls.file().read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UserError(f"{cls.file()} is damaged; run `connect` or `disconnect`") from None


def is_cluster_file(address: str) -> bool:
    return address.lower().endswith((".yaml", ".yml"))


def chosen_address(given: str | None) -> str | None:
    """None is a private Ray on this machine, which `local` asks for even when connected."""
    if not given and (connection := Connection.saved()):
        given = connection.address
    return None if not given or given.strip().lower() == "local" else given.strip()
