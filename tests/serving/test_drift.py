from collections import Counter

from doctta_platform.serving.monitoring.drift import Drift, Sighting


def drift_after(unknown):
    drift = Drift()
    for is_unknown in unknown:
        drift.add(Sighting(Counter(none=5), is_unknown))
    return drift.value()


def test_unknown_templates_are_drift_from_the_first_documents_on():
    assert drift_after([True] * 9) is None
    assert drift_after([True] * 10) == 1
    assert drift_after([True] * 5 + [False] * 15) == 0.25
    assert drift_after([None] * 20) is None
