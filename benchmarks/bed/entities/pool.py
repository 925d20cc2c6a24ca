"""Freezes each shift's candidates, good and bad, in benchmarks/results/pool/.

    python -m bed.entities.pool [SHIFT...]

It runs only what is missing. All of it takes an hour of one core; every seed is 0.
"""

import sys
from collections.abc import Callable

import torch

from bed.entities.runs import RESULTS, Pages, Run, adapted
from bed.entities.shifts import FAMILY_OF, family
from bed.entities.sources import source_model
from doctta_platform.hardware import tune_process
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.methods import DocTTASettings, SteadySettings, TentSettings

POOL = RESULTS / "pool"

SEARCHED = {
    "steady": SteadySettings(),
    "no-prior": SteadySettings(prior_reach=0),
    "long-reach": SteadySettings(prior_reach=2),
}
OTHERS = {
    "steady-fast": SteadySettings(learning_rate=6e-4, epochs=1),
    "doctta": DocTTASettings(epochs=1),
    "doctta-no-diversity": DocTTASettings(diversity_weight=0, hide_masked=False),
    "tent-fast": TentSettings(learning_rate=5e-3, epochs=1),
}


def load_pool(shift: str) -> dict[str, Run]:
    files = sorted((POOL / shift).glob("*.json.gz"))
    return {file.name.removesuffix(".json.gz"): Run.load(file) for file in files}


def candidates(source: Tagger, pages: Pages) -> dict[str, Callable[[], Tagger]]:
    searched: dict[str, Tagger] = {}

    def trained(name: str) -> Tagger:
        settings = (SEARCHED | OTHERS)[name]
        if not pages[0].document.pages:
            settings = settings.model_copy(update={"batch_size": 16})
        tagger = searched.get(name) or adapted(source, pages, settings)
        return searched.setdefault(name, tagger) if name in SEARCHED else tagger

    def changed(change: Callable[[str, torch.Tensor], torch.Tensor]) -> Tagger:
        tagger = source.copy_to(torch.device("cpu"))
        weights = tagger.network.state_dict().items()
        tagger.network.load_state_dict({name: change(name, weight) for name, weight in weights})
        return tagger

    def averaged() -> Tagger:
        weights = [trained(name).network.state_dict() for name in SEARCHED]
        return changed(lambda name, _: sum(one[name] for one in weights) / len(weights))

    def leaning(nats: float) -> Tagger:
        """Toward tagging nothing or everything, which is how self-training usually fails."""
        outside = torch.eye(len(source.config.tags))[0]
        return changed(lambda name, one: one + nats * outside if name == "classifier.bias" else one)

    names = [*SEARCHED, *OTHERS]
    return {
        "source": lambda: source,
        **{name: lambda name=name: trained(name) for name in names},
        "averaged-trials": averaged,
        "timid": lambda: leaning(2.5),
        "eager": lambda: leaning(-4),
    }


def main(shifts: list[str]) -> None:
    tune_process(threads=1)
    for shift in shifts or FAMILY_OF:
        data = family(FAMILY_OF[shift])
        pages = data.targets[shift]
        for name, make in candidates(source_model(FAMILY_OF[shift]), pages).items():
            if not (file := POOL / shift / f"{name}.json.gz").exists():
                Run.of(make(), pages, data.validation).save(file)


if __name__ == "__main__":
    main(sys.argv[1:])
