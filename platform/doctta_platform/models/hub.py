"""Finding a pretrained encoder's files, without loading torch."""

import json
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from doctta_platform.errors import UserError
from doctta_platform.specs.names import user_path
from doctta_platform.specs.settings import BackboneSettings

ENCODER_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")

_FILES = ["config.json", "model.safetensors", "tokenizer*", "special_tokens*", "vocab.*", "merges*"]


def local_folder(backbone: BackboneSettings, start_in: Path = Path()) -> Path | None:
    """None if the encoder is named as on the hub. A relative folder is looked for in `start_in`."""
    folder = start_in / user_path(backbone.encoder)
    return folder if folder.is_dir() else None


def fetch_encoder(backbone: BackboneSettings, start_in: Path = Path()) -> Path:
    """The folder that holds the encoder, downloaded if need be and checked for what we need."""
    name = backbone.encoder
    folder = local_folder(backbone, start_in) or _download(name)
    for file in ("config.json", "model.safetensors"):
        if not (folder / file).is_file():
            raise UserError(f"backbone.encoder: {name} has no {file}")
    if not (folder / "tokenizer.json").is_file() and not any(folder.glob("vocab.*")):
        raise UserError(f"backbone.encoder: {name} has no tokenizer.json or vocabulary")
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise UserError(f"backbone.encoder: {name}/config.json is not JSON: {error}") from None
    kind = config.get("model_type")
    if kind not in ENCODER_TYPES:
        raise UserError(
            f"backbone.encoder: {name} is a {kind} model; use one of {', '.join(ENCODER_TYPES)}"
        )
    longest = config["max_position_embeddings"] - (2 if "roberta" in kind else 0)
    if backbone.window_tokens > longest:
        raise UserError(f"backbone.window_tokens: {name} reads at most {longest} tokens")
    return folder


def _download(name: str) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except HFValidationError:
        raise UserError(f"backbone.encoder: {name} is neither a folder nor a hub name") from None
    except HfHubHTTPError as error:
        problem = f"was refused by the Hugging Face hub (HTTP {error.response.status_code})"
    except Exception as error:
        # The hub's client passes on whatever a proxy or its transport raises.
        problem = (
            f"is not cached, and the Hugging Face hub did not supply it ({type(error).__name__})"
        )
    raise UserError(f"backbone.encoder: {name} {problem}; check the name and the network")
