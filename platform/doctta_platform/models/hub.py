"""Finding a pretrained encoder's files, without loading torch."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from doctta_platform.errors import UserError
from doctta_platform.models.kinds import KINDS, Kind
from doctta_platform.specs.names import user_path
from doctta_platform.specs.settings import BackboneSettings

# A file in torch's own format is read as tensors alone: nothing else in it is unpickled.
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_TOKENIZER = [
    "tokenizer*",
    "special_tokens*",
    "vocab.*",
    "merges*",
    "added_tokens*",
    "sentencepiece*",
]


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    weights: Path

    def files(self) -> set[Path]:
        """All that is needed of the folder."""
        patterns = ("config.json", self.weights.name, *_TOKENIZER)
        return {file for one in patterns for file in self.folder.glob(one) if file.is_file()}

    @property
    def model_type(self) -> str:
        return str(json.loads((self.folder / "config.json").read_bytes())["model_type"])


def local_folder(backbone: BackboneSettings) -> Path | None:
    """None if the encoder is named as on the hub."""
    folder = user_path(backbone.encoder)
    return folder if folder.is_dir() else None


def encoder_kind(backbone: BackboneSettings) -> Kind:
    """Checks the encoder's configuration, which is all that it downloads."""
    name = backbone.encoder
    file = (local_folder(backbone) or _download(name, ["config.json"])) / "config.json"
    if not file.is_file():
        raise UserError(f"backbone.encoder: {name} has no config.json")
    try:
        config = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"backbone.encoder: {name}/config.json is not JSON: {error}") from None
    model_type = str(config.get("model_type")) if isinstance(config, dict) else "None"
    if model_type not in KINDS:
        raise UserError(
            f"backbone.encoder: {name} is a {model_type} model; use one of {', '.join(KINDS)}"
        )
    kind = KINDS[model_type]
    longest = config.get("max_position_embeddings", 512) - (2 if kind.like_roberta else 0)
    if backbone.window_tokens > longest:
        raise UserError(f"backbone.window_tokens: {name} reads at most {longest} tokens")
    return kind


def require_libraries(model_type: str) -> None:
    if model_type == "layoutlmv2" and find_spec("detectron2") is None:
        raise UserError(
            "LayoutLMv2 needs detectron2, which is not on PyPI. In a clone, run"
            " scripts/setup-detectron2; or install this package into a conda environment that has"
            " conda-forge's detectron2"
        )


def fetch_encoder(backbone: BackboneSettings) -> Checkpoint:
    """The encoder's files, downloaded if need be and checked for what we need."""
    encoder_kind(backbone)
    name, local = backbone.encoder, local_folder(backbone)
    for weights in _WEIGHTS:
        folder = local or _download(name, [weights, *_TOKENIZER])
        if (folder / weights).is_file():
            break
    else:
        raise UserError(f"backbone.encoder: {name} has no {' or '.join(_WEIGHTS)}")
    if not (folder / "tokenizer.json").is_file() and not any(folder.glob("vocab.*")):
        raise UserError(f"backbone.encoder: {name} has no tokenizer.json or vocabulary")
    return Checkpoint(folder, folder / weights)


def _download(name: str, patterns: Sequence[str]) -> Path:
    try:
        return Path(snapshot_download(name, allow_patterns=["config.json", *patterns]))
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
