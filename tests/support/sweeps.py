"""A whole sweep, small enough for a test."""

import yaml


def write_job(file, forms, encoder):
    """The source is left half trained, so that adaptation has something to improve."""
    job = {
        "name": "forms",
        "select": "source-val",
        "data": {"folder": str(forms), "target_pages": 10, "validation_pages": 4},
        "backbone": {"encoder": str(encoder), "window_tokens": 64, "window_overlap": 16},
        "source": {"epochs": 1, "learning_rate": 1e-3},
        "search": {
            "trials": 6,
            "random_trials": 3,
            "space": {
                "learning_rate": {"low": 1e-5, "high": 1e-3, "log": True},
                "batch_size": [2, 4],
                "diversity_weight": [0, 0.1],
            },
        },
    }
    file.write_text(yaml.safe_dump(job))
    return file
