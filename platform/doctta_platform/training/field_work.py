"""What a worker does only for a model that has fields: its decoder, profiles and templates."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.documents.field_tags.page import Page
from doctta_platform.documents.spool import Spool
from doctta_platform.documents.tags import OUTSIDE
from doctta_platform.inference.forward import tag_scores
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.specs.fields import Fields, tables_of
from doctta_platform.specs.methods import TemplatesSettings
from doctta_platform.store.runs import RunFolder
from doctta_platform.tasks.fields.decoder import as_decoded, column_habits
from doctta_platform.tasks.fields.fitting import fitted_decoder, with_floors
from doctta_platform.tasks.fields.rules import Rules
from doctta_platform.tasks.predictions import Prediction, PredictionsById
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.columns import ColumnMatcher
from doctta_platform.templates.evidence import Examiner
from doctta_platform.templates.familiarity import fingerprints_of
from doctta_platform.templates.grouping import Templates, pairs_of
from doctta_platform.templates.labels import as_labels, reconciled
from doctta_platform.templates.matching import Matching, assigned, corrections_of, shortlists_of
from doctta_platform.templates.profiling import profiles_of
from doctta_platform.templates.referee import held_out
from doctta_platform.templates.shortlists import Shortlist
from doctta_platform.templates.summarising import summarise
from doctta_platform.templates.summary import PileSummary
from doctta_platform.training.datasets import Examples, FewerEmptyWindows, Mixed, TrainingSet
from doctta_platform.training.worker_data import WorkerData

_ENOUGH = 200
"""Documents to fit a decoder on. Every worker takes the same, and so fits the same."""
_TURNS_OF_A_REVIEWED_PAGE = 2
_FROM_VALIDATION = (
    "The model has no profile of its fields, so they were recognised by its validation split."
)
_FROM_NAMES = (
    "The model came with no profile of its fields and no labelled documents, so they were"
    " recognised by their names and its own guesses alone; --validation would help."
)


@dataclass(frozen=True)
class Matched:
    """This worker's share of each split."""

    pile: Iterator[Prediction]
    reviewed: Iterator[Prediction]
    summary: PileSummary


@dataclass(frozen=True)
class FieldWork:
    data: WorkerData
    context: DistributedContext
    on_document: Callable[[], None] = lambda: None

    def with_decoder(self, tagger: Tagger, taught: Iterable[LabelledDocument] = ()) -> Tagger:
        """One fitted to these weights. `taught` is what they learnt besides their source."""
        if not tagger.config.value_fields:
            return tagger
        config, validation = tagger.config, list(islice(self.data.documents("validation"), _ENOUGH))
        scores = self.read(tagger, (one.document for one in validation))
        own = list(islice(taught, _ENOUGH))
        source = chain(self.data.documents("train"), validation)
        learnt = [*own, *islice(source, len(own) or _ENOUGH)]
        if config.decoder and not learnt:
            return tagger
        fields = as_decoded(config.value_fields, config.decoder)
        decoder = fitted_decoder(fields, learnt, zip(validation, scores, strict=True))
        known = [one.document for one in (own or learnt)]
        familiar = dict.fromkeys((*config.familiar, *fingerprints_of(known)))
        return tagger.configured(decoder=decoder, familiar=tuple(familiar))

    def with_floors(self, tagger: Tagger) -> Tagger:
        """For a method that may not open the source's training documents."""
        config = tagger.config
        validation = (
            list(islice(self.data.documents("validation"), _ENOUGH)) if config.value_fields else []
        )
        if not validation:
            return tagger
        held_out = zip(
            validation, self.read(tagger, (one.document for one in validation)), strict=True
        )
        if config.decoder:
            return tagger.configured(
                decoder=with_floors(config.decoder, config.value_fields, held_out)
            )
        return tagger.configured(decoder=fitted_decoder(config.value_fields, validation, held_out))

    def with_profiles(self, tagger: Tagger) -> Tagger:
        """A field that these documents lack keeps the profile that it had."""
        if not (fields := tagger.config.single_fields):
            return tagger
        labelled = chain(self.data.documents("validation"), self.data.documents("train"))
        profiles = profiles_of(labelled, fields, tagger.word_vectors())
        return tagger.configured(profiles=tagger.config.profiles | profiles)

    def read(self, tagger: Tagger, documents: Iterable[Document]) -> Iterator[TagScores]:
        encoded = map(tagger.processor.encode, documents)
        for scores in tag_scores(tagger, encoded, self.context):
            self.on_document()
            yield scores

    def match(
        self, tagger: Tagger, scores: Iterable[TagScores], with_reviewed: bool = False
    ) -> Matched:
        """`scores` are of this worker's share of the target."""
        note, context = "", self.context
        if not tagger.config.profiles:
            tagger = self.with_profiles(tagger)
            if not any(self.data.documents("train")):
                note = _FROM_VALIDATION if tagger.config.profiles else _FROM_NAMES
        config, fields = tagger.config, tagger.config.single_fields
        examiner = Examiner(fields, config.profiles, config.decoder, tagger.word_vectors())
        # Every worker reads all of these, and so draws the same lessons from them.
        labelled = Spool(enumerate(self.data.documents("reviewed") if with_reviewed else ()))
        documents = (one.document for one in labelled)
        reviewed = Spool(enumerate(zip(labelled, self.read(tagger, documents), strict=True)))
        everything = chain(self.data.pile(), (one.document for one in labelled))
        templates = Templates.learn(pairs_of(Page(one)) for one in everything)
        corrections = corrections_of(reviewed, templates, examiner)

        def share() -> Iterator[Document]:
            return islice(self.data.pile(), context.rank, None, context.size)

        every = as_decoded(config.value_fields, config.decoder)
        columns = ColumnMatcher(every, column_habits(config.decoder), {})
        if tables_of(every):
            numbers = (templates.of(pairs_of(Page(one))) for one in share())
            columns = columns.after_voting(zip(numbers, scores, strict=True), context.gather)
            columns = columns.corrected_by(
                (templates.of(pairs_of(Page(one.document))), one, own) for one, own in reviewed
            )

        def shortlists(documents: Iterable[tuple[Document, TagScores]]) -> Iterator[Shortlist]:
            return shortlists_of(documents, templates, examiner, columns, corrections)

        matching = Matching.of(shortlists(zip(share(), scores, strict=True)), context.gather)
        pairs = zip(share(), matching.predictions(), strict=True)
        ruled = (Rules(document, every).with_doubts(one) for document, one in pairs)
        found = map(_with_other_labels(config.matched_fields), ruled, scores)
        own = islice(reviewed, context.rank, None, context.size)
        guesses = shortlists((one.document, read) for one, read in own)
        guessed = (assigned(one, one.logs) for one in guesses)
        return Matched(found, guessed, summarise(matching, context.gather, note))

    def reviewed(self, matching: RunFolder, fields: Fields) -> Spool[LabelledDocument]:
        guessed = PredictionsById(matching.predictions("reviewed"))
        return Spool(
            (one.document.id, reconciled(one, guessed.get(one.document.id), fields))
            for one in self.data.documents("reviewed")
        )

    def taught(self, matching: RunFolder, least: float) -> Callable[[], Iterator[LabelledDocument]]:
        """The target with the matcher's labels, less the documents that will judge the result."""
        matched = PredictionsById(matching.predictions())
        judges = set(held_out(matched))
        return lambda: (
            as_labels(one, matched[one.id], least)
            for one in self.data.pile()
            if one.id not in judges
        )

    def training_set(
        self,
        tagger: Tagger,
        taught: Iterable[LabelledDocument],
        settings: TemplatesSettings,
        reviewed: Iterable[LabelledDocument] = (),
    ) -> TrainingSet:
        """Some of the source goes with them, so that its templates are not forgotten."""
        own = Examples.of(map(tagger.processor.encode_labelled, taught))
        parts: list[tuple[TrainingSet, int]] = [(own, len(own))]
        if settings.replay_share and (source := self.data.examples(tagger, "train")):
            parts.append((source, round(settings.replay_share * len(own))))
        if true := Examples.of(map(tagger.processor.encode_labelled, reviewed)):
            parts.append((true, _TURNS_OF_A_REVIEWED_PAGE * len(true)))
        outside = tagger.config.number_of(OUTSIDE) or 0
        share = settings.empty_window_share
        return Mixed([(FewerEmptyWindows(one, share, outside), count) for one, count in parts])


def _with_other_labels(fields: Fields) -> Callable[[Prediction, TagScores], Prediction]:
    """Labels that are not matched keep the tagger's entities, or training would erase them."""

    def joined(matched: Prediction, scores: TagScores) -> Prediction:
        tagged, taken = scores.prediction(), {w for one in matched.entities for w in one.words}
        pairs = zip(tagged.entities, tagged.confidences, strict=True)
        kept = [(e, p) for e, p in pairs if e.label not in fields and taken.isdisjoint(e.words)]
        return replace(
            matched,
            entities=(*matched.entities, *(entity for entity, _ in kept)),
            confidences=(*matched.confidences, *(sure for _, sure in kept)),
            words_read=tagged.words_read,
        )

    return joined
