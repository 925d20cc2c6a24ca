"""LayoutLMv2 with the real detectron2, through the real commands, on FUNSD pages and their images.

    scripts/setup-detectron2
    .conda/bin/python benchmarks/check_layoutlmv2.py

The text layers are small and all weights are random, so the scores mean nothing. Prints JSON, and
exits with 1 if a check fails.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch
import yaml
from safetensors.torch import load_file
from transformers import AutoTokenizer, LayoutLMv2Config, LayoutLMv2Model, LayoutLMv2Tokenizer

from doctta_platform.data.benchmarks.funsd_files import find_annotations
from doctta_platform.documents.boxes import BoxRepairs
from doctta_platform.errors import UserError
from doctta_platform.models.hub import require_libraries
from doctta_platform.models.tagger import Tagger
from doctta_platform.progress import Progress
from doctta_platform.readers.funsd import read_funsd
from doctta_platform.readers.images import image_of, with_image
from doctta_platform.specs.data import FunsdData
from doctta_platform.specs.settings import BackboneSettings
from doctta_platform.tasks.predictions import read_predictions
from doctta_platform.windows.batch import pack

PAGES = 20
RESNET_18 = {
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.NUM_GROUPS": 1,
    "MODEL.RESNETS.RES2_OUT_CHANNELS": 64,
}
A_CONVOLUTION = "visual.backbone.bottom_up.res5.0.conv1.weight"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--resnext", action="store_true", help="the published ResNeXt-101, not ResNet-18"
    )
    resnext = parser.parse_args().resnext
    try:
        require_libraries("layoutlmv2")
        annotations = list(find_annotations(FunsdData(), Progress()).values())[:PAGES]
    except UserError as error:
        parser.error(str(error))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_encoder(folder / "encoder", resnext)
        result = check(
            folder, [copy_page(file, folder / "funsd" / "pages") for file in annotations]
        )
    libraries = {name: version(name) for name in ("detectron2", "torch", "transformers")}
    print(json.dumps({"command": " ".join(["python", *sys.argv]), **result, **libraries}, indent=1))
    return 0 if all(result["checks"].values()) else 1


def write_encoder(folder: Path, resnext: bool) -> None:
    # The default encoder has LayoutLMv2's vocabulary.
    vocabulary = AutoTokenizer.from_pretrained(BackboneSettings().encoder).get_vocab()
    detector = LayoutLMv2Config.get_default_detectron2_config() | ({} if resnext else RESNET_18)
    config = LayoutLMv2Config(
        hidden_size=96,
        intermediate_size=192,
        num_hidden_layers=2,
        num_attention_heads=4,
        coordinate_size=16,
        shape_size=16,
        detectron2_config_args=detector,
    )
    torch.manual_seed(0)
    LayoutLMv2Model(config).save_pretrained(folder)
    LayoutLMv2Tokenizer(vocab=vocabulary).save_pretrained(folder)


def copy_page(annotation: Path, folder: Path) -> Path:
    for file, kind in ((image_of(annotation), "images"), (annotation, "annotations")):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        copy = shutil.copyfile(file, folder / kind / file.name)
    return copy


def check(folder: Path, pages: list[Path]) -> dict:
    def command(*arguments: object) -> dict | list:
        line = [sys.executable, "-m", "doctta_platform", *map(str, arguments)]
        return json.loads(subprocess.check_output([*line, "--store", folder / "store", "--json"]))

    job = {
        "name": "v2",
        "data": {"folder": str(folder / "funsd"), "target_pages": 4, "validation_pages": 4},
        "backbone": {"encoder": str(folder / "encoder")},
        "source": {"epochs": 3, "learning_rate": 1e-4, "new_layer_boost": 30},
        "adapt": {"epochs": 1, "diversity_weight": 0},
        "search": {"trials": 2, "space": {"learning_rate": [1e-5, 2e-5]}},
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    sweep = command("sweep", folder / "job.yaml", "--preset", "laptop")
    runs = Path(sweep["report"]).parent / "runs"
    epochs = json.loads((runs / "source-training" / "outcome.json").read_bytes())["epochs"]
    (stored,) = folder.glob("store/*/*/models/v2/versions/1/model.safetensors")
    trained = load_file(stored)[f"encoder.{A_CONVOLUTION}"]
    untrained = load_file(folder / "encoder" / "model.safetensors")[A_CONVOLUTION]
    by_source, by_trial = (
        {one.id: one for one in read_predictions((runs / name).glob("predictions-*"))}
        for name in ("source", "trial-001")
    )

    page, other = [page for page in pages if page.stem in by_source][:2]
    (predicted,) = command("predict", "v2", page, "--version", 1)
    # Logits, as a small random model heeds the image too little for a rounded confidence to move.
    own, again, swapped = (
        logits_of(stored.parent, page, image_of(one)) for one in (page, page, other)
    )
    in_the_sweep = [list(entity.words) for entity in by_source[page.stem].entities]
    checks = {
        "the tag loss falls": epochs[-1]["tags"] < epochs[0]["tags"],
        "the MVLM loss falls": epochs[-1]["mvlm"] < epochs[0]["mvlm"],
        "detectron2's weights train": not torch.equal(trained, untrained),
        "adaptation changes the predictions": by_trial != by_source,
        "the adapted model saves and loads": sweep["target"]["geometric_order"]["adapted"]
        is not None,
        "predict finds what the sweep found": bool(in_the_sweep)
        and [one["words"] for one in predicted["entities"]] == in_the_sweep,
        "the same image gives the same output": torch.equal(own, again),
        "another page's image changes the output": not torch.equal(own, swapped),
    }
    return {
        "checks": checks,
        "source_epochs": epochs,
        "largest_logit_change": (own - swapped).abs().max().item(),
    }


def logits_of(model: Path, page: Path, image: Path) -> torch.Tensor:
    tagger = Tagger.load(model)
    document = with_image(read_funsd(page, BoxRepairs()).document, image, page)
    with torch.no_grad():
        return tagger.network(
            pack(tagger.processor.encode(document).windows, torch.device("cpu"))
        ).tags


if __name__ == "__main__":
    sys.exit(main())
