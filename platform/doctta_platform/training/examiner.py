"""What a worker finds out about a model: its marks where there are labels, and its predictions."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

from doctta_platform.models.disturbance import disturbed
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.settings import WordOrder
from doctta_platform.specs.tasks import MAIN_METRIC
from doctta_platform.storage.paths import writing
from doctta_platform.tasks.calibration import Calibration
from doctta_platform.tasks.grading import Marks
from doctta_platform.tasks.metrics import Tally
from doctta_platform.tasks.predictions import shares_of, write_predictions
from doctta_platform.training.inference import predict
from doctta_platform.training.orders import Evidence, Outcome, RunFolder, Split, View
from doctta_platform.training.team import Team
from doctta_platform.training.worker_data import WorkerData


@dataclass(frozen=True)
class Examiner:
    data: WorkerData
    team: Team

    def examine(
        self, tagger: Tagger, run: RunFolder, evidence: Evidence, rule: WordOrder | None = None
    ) -> Outcome:
        outcome = self.on_labels(tagger, evidence.checked_on, rule)
        counts = self._write(tagger, run, "predictions", rule)
        if evidence.disturbed:
            self._write(tagger, run, "disturbed", rule)
        return replace(outcome, tag_shares=shares_of(counts, tagger.config.tags))

    def on_labels(
        self, tagger: Tagger, checked_on: Split | None = None, rule: WordOrder | None = None
    ) -> Outcome:
        """A check set is like the pages that will be served, so it calibrates if it is enough."""
        validation = self._marks(tagger, "validation", rule)
        checked = validation if checked_on else []
        if checked_on == "check":
            checked = self._marks(tagger, "check", rule)
        fits = (
            Calibration.fit([entity for page in pages for entity in page.entities])
            for pages in (checked, validation)
        )
        return Outcome(
            sum((page.tally for page in validation), Tally()).score if validation else None,
            checked=[page.by_label for page in checked],
            calibration=next(filter(None, fits), None),
        )

    def _marks(self, tagger: Tagger, split: Split, rule: WordOrder | None) -> list[Marks]:
        documents, team = self.data.labelled(tagger, split, rule), self.team
        metric, order = MAIN_METRIC[tagger.config.task], rule or tagger.config.backbone.word_order
        labelled = (one for one, _ in documents.share(team.rank, team.size))
        found = predict(tagger, (one for _, one in documents.share(team.rank, team.size)), team)
        own = [
            (prediction.id, Marks.of(one, prediction, metric, order))
            for one, prediction in zip(labelled, found, strict=True)
        ]
        return [marks for _, marks in sorted(chain(*team.gather(own)), key=lambda pair: pair[0])]

    def _write(
        self, tagger: Tagger, run: RunFolder, view: View, rule: WordOrder | None
    ) -> Counter[str]:
        team = self.team
        share = self.data.target(tagger, rule).share(team.rank, team.size)
        if view == "disturbed":
            share = (disturbed(one, tagger.encoder) for one in share)
        run.check_fence()
        with writing(run.predictions_part(team.rank, view)) as file:
            own_counts = write_predictions(predict(tagger, share, team), file)
            run.check_fence()
        if team.leads:
            # An interrupted run may have had more workers, and so more parts.
            current = {run.predictions_part(rank, view) for rank in range(team.size)}
            for stale in set(run.predictions(view)) - current:
                stale.unlink()
        return sum(team.gather(own_counts), Counter[str]())
