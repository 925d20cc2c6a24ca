"""Six rounds of adapting on fresh receipts, scored on 50 that none of them sees.

python -m bed.rounds
"""

from bed.runs import Run, adapted, gain, marks, record, score
from bed.shifts import family
from bed.sources import source_model
from doctta_platform.hardware import tune_process
from doctta_platform.selection.verdict import Baseline, decide
from doctta_platform.specs.methods import SteadySettings

ROUNDS = 6


def rounds(from_serving: bool) -> list[dict[str, object]]:
    """`adapt` starts from the source model each time, unless `--version` names another."""
    data, source = family("receipts"), source_model("receipts")
    unseen, serving, history = data.targets["receipts-shops"], source, []
    before = now = marks(source, unseen)
    for number in range(ROUNDS):
        pages, start = data.spare[number::ROUNDS], serving if from_serving else source
        new = adapted(start, pages, SteadySettings(), seed=number)
        models = {id(model): model for model in (start, serving, new)}
        known = {key: Run.of(one, pages, data.validation).candidate for key, one in models.items()}
        rivals = (
            Baseline(1, known[id(start)]),
            Baseline(1 + (serving is not start), known[id(serving)]),
        )
        decision = decide((1, known[id(new)]), *rivals, "label-free")
        if decision.serve != "unchanged":
            serving = new if decision.serve == "trial" else start
            now = marks(serving, unseen)
        history.append({"pages": len(pages), **vars(decision), "gain": gain([before], [now])})
    return history


def unguarded() -> list[dict[str, float]]:
    """The worst case: each round starts from the last one's model, whatever the verdict."""
    data, model = family("receipts"), source_model("receipts")
    unseen, gains = data.targets["receipts-shops"], []
    before = marks(model, unseen)
    for number in range(ROUNDS):
        model = adapted(model, data.spare[number::ROUNDS], SteadySettings(), seed=number)
        gains.append(gain([before], [marks(model, unseen)]))
    return gains


if __name__ == "__main__":
    tune_process(threads=1)
    source = score(marks(source_model("receipts"), family("receipts").targets["receipts-shops"]))
    ways = {"from_source": rounds(False), "from_serving": rounds(True), "unguarded": unguarded()}
    record("rounds", {"source": round(source, 2), **ways})
