"""The source models, and what they say of each shift's documents. Each is worked out once."""

import pickle
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

from bed.values.records import Record
from bed.values.sources import CACHE, STORE
from doctta_platform.documents.document import LabelledDocument
from doctta_platform.inference.forward import tag_scores
from doctta_platform.models.distributed import DistributedContext
from doctta_platform.models.tagger import Tagger
from doctta_platform.store.tenant import Tenant
from doctta_platform.tasks.fields.decoder import as_decoded
from doctta_platform.tasks.fields.fitting import fitted_decoder
from doctta_platform.tasks.tag_scores import TagScores
from doctta_platform.templates.profiling import profiles_of

T = TypeVar("T")


def cached(name: str, work: Callable[[], T]) -> T:
    file = CACHE / "work" / f"{name}.pickle"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        (staged := file.with_suffix(".partial")).write_bytes(pickle.dumps(work()))
        staged.rename(file)
    return pickle.loads(file.read_bytes())


@cache
def trained(source: str) -> Tagger:
    model = Tenant.open(str(STORE), "default").models.existing(source)
    with model.local_copy(1) as folder:
        return Tagger.load(folder)


@cache
def fitted(source: str) -> Tagger:
    """With the decoder and the profiles that today's code would give it."""
    tagger, train = trained(source), split_of(source, "train")
    fields, validation = tagger.config.value_fields, split_of(source, "validation")
    held_out = zip(validation, validation_scores(source), strict=True)
    decoder = fitted_decoder(fields, train, held_out)
    typed, words = as_decoded(fields, decoder), tagger.word_vectors()
    profiles = cached(f"matcher/{source}", lambda: profiles_of([*train, *validation], typed, words))
    return tagger.configured(decoder=decoder, profiles=profiles)


@cache
def split_of(source: str, split: str) -> list[LabelledDocument]:
    tenant = Tenant.open(str(STORE), "default")
    shards = tenant.data_of(tenant.models.existing(source).version(1), split)
    return list(shards.labelled_documents(images=False))


def read(tagger: Tagger, documents: Sequence[LabelledDocument]) -> list[TagScores]:
    encoded = (tagger.processor.encode(one.document) for one in documents)
    return list(tag_scores(tagger, encoded, DistributedContext()))


def source_scores(source: str, records: Sequence[Record]) -> list[TagScores]:
    return [
        cached(f"{source}/{one.id}", lambda one=one: read(trained(source), [one.labelled()])[0])
        for one in records
    ]


def validation_scores(source: str) -> list[TagScores]:
    documents = split_of(source, "validation")
    return cached(f"{source}/validation", lambda: read(trained(source), documents))
