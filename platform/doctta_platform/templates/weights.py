"""What each sign is worth. benchmarks/bed/values/weights.py fits and writes these."""

ALONE = {
    "look of text": 1.47,
    "look of number": 1.17,
    "printed, and of unknown look": -0.94,
    "on first page": 0.72,
    "on last page": 0.81,
    "height on page": 0.33,
    "side of page": 0.21,
    "what precedes": 0.49,
    "what follows": 0.48,
    "rank of size": 0.69,
    "copies": 0.18,
    "key like its name": 1.36,
    "key with its name's words": 2.33,
    "key like its source's": 0.35,
    "key more like it than another": 1.33,
    "key more like another": -1.63,
    "key of a copy": 1.6,
    "key before": -0.47,
    "key left": 0.23,
    "key above": -0.95,
    "key below": -0.94,
    "printed text": -0.56,
    "cuts filling": -2.12,
    "ends its cell": 1.77,
    "copies of text": -1.04,
    "copies of number": -1.07,
    "tagger's odds": -0.04,
    "a varied source's odds": 1.98,
    "tagger's choice": 1.59,
    "a varied source's choice": 1.19,
    "absent": 2.4,
    "absent text": 2.97,
    "absent in the source": 0.3,
}

WITH_VOTES = {
    "own chance": 0.56,
    "best slot": -0.35,
    "all its slots": 1.68,
    "slot, with no template": 0.95,
    "a tagger at home": 0.6,
    "absent": -0.58,
    "absent from a template": -0.81,
}

CORRECTED: dict[str, float] = {}
