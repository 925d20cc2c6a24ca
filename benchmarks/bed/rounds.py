"""Six rounds of adapting on fresh receipts, scored on 50 that none of them sees.

python -m bed.rounds
"""

from bed.runs import Run, adapted, gain, marks, record
from bed.shifts import family
from bed.sources import source_model
from doctta_platform.selection.verdict import Rival, decide
from doctta_platform.specs.methods import SteadySettings
from doctta_platform.training.hardware import tune_process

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
        rivals = Rival(1, known[id(start)]), Rival(1 + (serving is not start), known[id(serving)])
        decision = decide((1, known[id(new)]), *rivals, "label-free")
        if decision.serve != "unchanged":
            serving = new if decision.serve == "trial" else start
            now = marks(serving, unseen)
        history.append({"pages": len(pages), **vars(decision), "gain": gain([before], [now])})
    return history


if __name__ == "__main__":
    tune_process(threads=1)
    record("rounds", {"from_source": rounds(False), "from_serving": rounds(True)})
