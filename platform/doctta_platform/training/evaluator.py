"""What a worker finds out about a model: its marks where there are labels, and its predictions."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from doctta_platform.filesystem.paths import writing
from doctta_platform.inference.forward import decode_scores, predict
from doctta_platform.models.augmentation import augment
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.data import Split
from doctta_platform.specs.fields import rules_of
from doctta_platform.specs.settings import WordOrder
from doctta_platform.store.runs import RunFolder, RunResult, ValueMarks, View
from doctta_platform.tasks.fields.rules import Rules
from doctta_platform.tasks.fields.scoring import ValueScores
from doctta_platform.tasks.grading import Marks, calibration_by
from doctta_platform.tasks.metrics import Counts
from doctta_platform.tasks.predictions import (
    Prediction,
    PredictionsById,
    labels_found,
    shares_of,
    write_predictions,
)
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.referee import expected_counts, held_out, judged
from doctta_platform.training.work_items import Evidence
from doctta_platform.training.worker_data import WorkerData
from doctta_platform.windows.window import EncodedDocument


@dataclass(frozen=True)
class Evaluator:
    data: WorkerData
    context: DistributedContext
    on_document: Callable[[], None] = lambda: None

    def evaluate(
        self,
        tagger: Tagger,
        run: RunFolder,
        evidence: Evidence,
        rule: WordOrder | None = None,
        scores: Iterable[TagScores] | None = None,
        was_taught: bool = False,
    ) -> RunResult:
        """`scores` save reading the target again. One that `was_taught` the matcher's labels is
        judged only on the documents that were held out."""
        outcome, context = self.on_labels(tagger, evidence.checked_on, rule), self.context

        def share() -> Iterator[EncodedDocument]:
            return self.data.target(tagger, rule).share(context.rank, context.size)

        if scores is None:
            counts = self.write(self._predict(tagger, share()), run)
        else:
            counts = self.write((decode_scores(one, tagger.config) for one in scores), run)
        if evidence.augmented:
            disturbed = (augment(one, tagger.processor) for one in share())
            self.write(self._predict(tagger, disturbed), run, "disturbed")
        if evidence.matching:
            found, matched = PredictionsById(run.predictions()), tagger.config.matched_fields
            expected = self._expected(tagger, found, evidence.matching, was_taught)
            others = {label: n for label, n in labels_found(found).items() if label not in matched}
            values = replace(
                outcome.values,
                expected=expected,
                unmatched=others,
                rules=self._rules_kept(tagger, found, expected),
            )
            outcome = replace(outcome, values=values)
        if evidence.on_reviewed:
            reviewed = [one.by_label | one.values for one in self._marks(tagger, "reviewed", rule)]
            outcome = replace(outcome, values=replace(outcome.values, reviewed=reviewed))
        return replace(outcome, tag_shares=shares_of(counts, tagger.config.tags))

    def on_labels(
        self, tagger: Tagger, checked_on: Split | None = None, rule: WordOrder | None = None
    ) -> RunResult:
        """A check set is like the pages that will be served, so it calibrates if it is enough."""
        validation = self._marks(tagger, "validation", rule)
        checked = validation if checked_on else []
        if checked_on == "check":
            checked = self._marks(tagger, "check", rule)
        return RunResult(
            sum((page.counts for page in validation), Counts()).score if validation else None,
            checked=[page.by_label | page.values for page in checked],
            calibration=calibration_by(checked) or calibration_by(validation),
            values=ValueMarks(ValueScores.of(page.values for page in validation)),
        )

    def write(
        self, predictions: Iterable[Prediction], run: RunFolder, view: View = "predictions"
    ) -> Counter[str]:
        """This worker's. Gives how often all the workers' have each tag."""
        context = self.context
        run.check_fence()
        with writing(run.predictions_part(context.rank, view)) as file:
            own_counts = write_predictions(predictions, file)
            run.check_fence()
        if context.is_main:
            # An interrupted run may have had more workers, and so more parts.
            current = {run.predictions_part(rank, view) for rank in range(context.size)}
            for stale in set(run.predictions(view)) - current:
                stale.unlink()
        return sum(context.gather(own_counts), Counter[str]())

    def _predict(
        self, tagger: Tagger, documents: Iterable[EncodedDocument]
    ) -> Iterator[Prediction]:
        for prediction in predict(tagger, documents, self.context):
            self.on_document()
            yield prediction

    def _marks(self, tagger: Tagger, split: Split, rule: WordOrder | None) -> list[Marks]:
        documents, context = self.data.labelled(tagger, split, rule), self.context
        config, order = tagger.config, rule or tagger.config.backbone.word_order
        labelled = (one for one, _ in documents.share(context.rank, context.size))
        found = self._predict(
            tagger, (one for _, one in documents.share(context.rank, context.size))
        )
        own = [
            (prediction.id, Marks.of(one, prediction, config.task, order, config.value_fields))
            for one, prediction in zip(labelled, found, strict=True)
        ]
        return [marks for _, marks in sorted(chain(*context.gather(own)), key=lambda pair: pair[0])]

    def _expected(
        self, tagger: Tagger, found: PredictionsById, matching: RunFolder, was_taught: bool
    ) -> dict[str, Counts]:
        matched = PredictionsById(matching.predictions())
        names, fields = (
            set((held_out if was_taught else judged)(matched)),
            tagger.config.matched_fields,
        )
        return {
            one.id: expected_counts(one, found[one.id], matched[one.id], fields)
            for one in self.data.pile()
            if one.id in names
        }

    def _rules_kept(
        self, tagger: Tagger, found: PredictionsById, names: Container[str]
    ) -> dict[str, tuple[int, int]]:
        fields, counts = tagger.config.matched_fields, {}
        for one in (one for one in self.data.pile() if one.id in names) if rules_of(fields) else ():
            outcomes = list(Rules(one, fields).outcomes(found[one.id]))
            broken = {each.rule for each in outcomes if not each.holds}
            counts[one.id] = len({each.rule for each in outcomes} - broken), len(rules_of(fields))
        return counts
