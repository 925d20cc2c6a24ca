"""Presets pick a backbone and a budget. A job file and `--set` both override them."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {
        "source": {"epochs": 2, "learning_rate": 4e-4},
        "adapt": {"epochs": 1},
        "search": {"trials": 3},
    },
    "laptop": {},
    "gpu": {
        "backbone": {"encoder": "FacebookAI/roberta-base"},
        "source": {
            "epochs": 40,
            "batch_size": 4,
            "learning_rate": 5e-5,
            "new_layer_boost": 20,
        },
        "adapt": {"epochs": 5},
        "search": {"trials": 32, "random_trials": 10},
        "resources": {"token_budget": 16384},
    },
}
