"""Presets pick a backbone and a budget. A job file and `--set` both override them.

A case is part of a job, with the presets, benchmarks and methods that it holds for. Later cases
win, and a method ignores the settings that it does not have. A job file's `when` has this form.
"""

from typing import Any

from doctta_platform.specs.methods import METHODS

PRESETS = ("quick", "laptop", "gpu", "paper")

_SMALL = ["quick", "laptop"]
_OURS = [*_SMALL, "gpu"]
_VRDU = ["vrdu-registration", "vrdu-adbuy"]
_BUT_TEMPLATES = [name for name in METHODS if name != "templates"]
_SELF_ADAPTERS = ["self-adapter", "sloughing"]
_SELF_ADAPTER_PAPER = [*_SELF_ADAPTERS, "sct"]
_PUBLISHED_FOR_PAGES = ["tent", "shot", "adacontrast", "doctta", "dann", "cdan", "shot-uda"]

PAPER_GRID = {
    "learning_rate": [1e-5, 2.5e-5, 5e-5],
    "weight_decay": [0, 0.01],
    "batch_size": [1, 4, 5, 8, 32, 40, 48, 64],
    "entropy_threshold": [1.5, 2],
}

_EVERY_PRESET: list[dict[str, Any]] = [
    {"method": ["bn", "shot", "shot-uda"], "backbone": {"bottleneck": 768}},
    {"benchmark": "semeval-time", "backbone": {"graft": False}},
    # Where nearly every word is outside, or answers are rare, uniform predictions are wrong.
    {
        "preset": _OURS,
        "benchmark": ["sroie", "docvqa", "semeval-time", *_VRDU, "own"],
        "adapt": {"diversity_weight": 0},
        "search": {"space": {"diversity_weight": None}},
    },
    # On FUNSD a search may still try it.
    {"preset": _OURS, "method": ["doctta", "docuda"], "adapt": {"diversity_weight": 0}},
    # The paper hides masked tokens from attention. Our source models are trained with them in view.
    {"preset": _OURS, "benchmark": [*_VRDU, "own"], "adapt": {"hide_masked": False}},
]

_ON_A_LAPTOP: list[dict[str, Any]] = [
    {
        "preset": _SMALL,
        "method": ["dann", "cdan", "shot-uda", "docuda", *_SELF_ADAPTERS],
        "adapt": {"epochs": 1},
    },
    {"preset": _SMALL, "method": _SELF_ADAPTERS, "adapt": {"batch_size": 4}},
    {"preset": _SMALL, "method": "docuda", "search": {"trials": 2}},
    {
        "preset": _SMALL,
        "method": "train-on-target",
        "adapt": {"batch_size": 2, "learning_rate": 2e-4},
    },
    {"preset": _SMALL, "method": "steady", "search": {"trials": 4, "random_trials": 2}},
    {"preset": _SMALL, "method": "templates", "search": {"trials": 2}},
    {"preset": _SMALL, "benchmark": "sroie", "source": {"epochs": 2}, "search": {"trials": 3}},
    {
        "preset": _SMALL,
        "benchmark": "docvqa",
        "backbone": {"encoder": "distilbert/distilbert-base-cased-distilled-squad"},
        "source": {
            "epochs": 1,
            "batch_size": 4,
            "learning_rate": 3e-5,
            "new_layer_boost": 1,
            "mask_share": 0.05,
        },
        "search": {"trials": 2},
    },
    {
        "preset": _SMALL,
        "benchmark": ["sroie", "docvqa", *_VRDU],
        "method": _PUBLISHED_FOR_PAGES,
        "adapt": {"epochs": 1},
    },
    # Its short source training leaves the MVLM head untrained, as pipelines/defaults.py explains.
    {
        "preset": _SMALL,
        "benchmark": "docvqa",
        "method": ["doctta", "docuda"],
        "adapt": {"learning_rate": 1e-5},
    },
    {
        "preset": _SMALL,
        "benchmark": "semeval-time",
        "source": {"batch_size": 8, "mask_share": 0.05},
        "search": {"trials": 2},
    },
    {
        "preset": _SMALL,
        "benchmark": "semeval-time",
        "method": _SELF_ADAPTERS,
        "adapt": {"batch_size": 32},
    },
    {"preset": _SMALL, "benchmark": _VRDU, "data": {"max_source_words": 2500}},
    {"preset": "quick", "method": _BUT_TEMPLATES, "adapt": {"epochs": 1}},
    {
        "preset": "quick",
        "benchmark": "funsd",
        "source": {"epochs": 2, "learning_rate": 4e-4},
        "search": {"trials": 3},
    },
    {
        "preset": "quick",
        "benchmark": ["sroie", "semeval-time"],
        "source": {"epochs": 1, "learning_rate": 4e-4},
    },
    {"preset": "quick", "benchmark": ["sroie", "docvqa", "semeval-time"], "search": {"trials": 1}},
    {"preset": "quick", "benchmark": "own", "search": {"trials": 2}},
    {"preset": "quick", "benchmark": "semeval-time", "data": {"max_target_words": 1000}},
    {
        "preset": "quick",
        "benchmark": _VRDU,
        "data": {"source_pages": 20, "validation_pages": 4, "target_pages": 16},
        "source": {"epochs": 8, "learning_rate": 4e-4},
        "search": {"trials": 1},
    },
]

_ON_A_GPU: list[dict[str, Any]] = [
    {
        "preset": "gpu",
        # Of the two layout models that allow commercial use, the one whose weights we have run.
        "backbone": {"encoder": "microsoft/layoutlm-base-uncased"},
        "source": {"epochs": 40, "batch_size": 4, "learning_rate": 5e-5, "new_layer_boost": 20},
        "search": {"trials": 32, "random_trials": 10},
        # Training keeps up to 0.65 GiB for each of these 16 windows, and an A10G has 22.
        "resources": {"token_budget": 8192},
    },
    {
        "preset": "gpu",
        "benchmark": "semeval-time",
        "backbone": {"encoder": "FacebookAI/roberta-base"},
    },
    {"preset": "gpu", "method": _PUBLISHED_FOR_PAGES, "adapt": {"epochs": 5}},
    {
        "preset": "gpu",
        "benchmark": ["docvqa", "semeval-time"],
        "source": {"epochs": 10, "batch_size": 16},
    },
]

_AS_PUBLISHED: list[dict[str, Any]] = [
    {
        "preset": "paper",
        "backbone": {"encoder": "microsoft/layoutlmv2-base-uncased", "dropout": 0.1},
        "source": {
            "epochs": 200,
            "batch_size": 32,
            "learning_rate": 5e-5,
            "new_layer_boost": 1,
            "train_word_embeddings": True,
            "geometric_share": 0,
            "layout_noise": 0,
        },
        "search": {"trials": 96, "stop_below": 100},
        "select": "source-val",
        "resources": {"token_budget": 8192},
    },
    {"preset": "paper", "method": ["dann", "cdan", "docuda"], "adapt": {"start": "pretrained"}},
    {"preset": "paper", "method": "train-on-target", "adapt": {"epochs": 200, "batch_size": 32}},
    {"preset": "paper", "benchmark": "docvqa", "source": {"epochs": 70, "batch_size": 64}},
    {
        "preset": "paper",
        "benchmark": "docvqa",
        "source_domain": "F",
        "source": {"learning_rate": 1e-5},
    },
    # The paper's source model is not public, so this schedule is ours.
    {
        "preset": "paper",
        "benchmark": "semeval-time",
        "backbone": {"encoder": "FacebookAI/roberta-base"},
        "source": {"epochs": 10, "batch_size": 16},
    },
]

CASES = [*_EVERY_PRESET, *_ON_A_LAPTOP, *_ON_A_GPU, *_AS_PUBLISHED]


def default_search(preset: str, method: str, space: dict[str, Any]) -> dict[str, Any]:
    """For a job that names no space. The Self-Adapter paper searches nothing."""
    if preset != "paper" or not space:
        return {"space": space}
    return {"sampler": "grid", "space": {} if method in _SELF_ADAPTER_PAPER else PAPER_GRID}
