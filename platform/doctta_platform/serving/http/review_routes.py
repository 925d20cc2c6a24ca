"""The routes behind the review page: a dataset's queue, a document, and its correction."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import TypeAdapter
from pydantic_core import to_json

from doctta_platform.data.corrections import (
    ChangedError,
    Corrected,
    Correction,
    correct,
    revision_of,
    stored_document,
)
from doctta_platform.documents.document import Document, LabelledDocument
from doctta_platform.errors import UserError
from doctta_platform.inference.results import Result
from doctta_platform.reports.preview import preview_of
from doctta_platform.reports.readout import Readout, blank_readout, readout_of, with_labels
from doctta_platform.serving.http.answering import answer, damaged
from doctta_platform.serving.http.bodies import described, parsed
from doctta_platform.serving.http.clerks import check_may_correct
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.http.management_routes import TheTenant
from doctta_platform.serving.http.review_queue import Queue
from doctta_platform.serving.messages import PredictRequest, Served
from doctta_platform.serving.problems import RefusedError
from doctta_platform.store.datasets import Dataset
from doctta_platform.store.files import those_readable
from doctta_platform.tasks.fields.flags import USUAL_PRECISION

router = APIRouter(tags=["review"])

_RESULT = TypeAdapter(Result)

DocumentName = Annotated[str, Path(description="Its id, as the queue gives it.")]
Seat = Annotated[
    str,
    Query(max_length=64, description="Any name for one clerk, by which others are kept apart."),
]


@dataclass(frozen=True)
class Choice:
    name: str
    documents: int


@dataclass(frozen=True)
class Choices:
    models: list[str]
    """Those that serve."""
    datasets: list[Choice]
    """The one that served documents go to comes first."""


@dataclass(frozen=True)
class ToCheck:
    document: str
    content_key: str
    """The same for the same words in the same places, whatever the document is called."""
    revision: str
    is_labelled: bool
    open_elsewhere: bool
    version: int | None
    readout: Readout
    sheets: list[dict[str, Any]]


@dataclass(frozen=True)
class _Reader:
    """A model's serving version. What it reads here is neither kept nor counted as drift."""

    gateway: Gateway
    served: Served

    async def result(self, document: Document) -> Result:
        predictor = self.served.predictor
        if not predictor.config.kind.needs_images:
            document = replace(document, images=())
        inputs = [(None, predictor.prepared(document))]
        request = PredictRequest(self.served, list(inputs), precision=USUAL_PRECISION)
        if not (response := await answer(self.gateway, request, is_traffic=False)):
            raise damaged(predictor.name)
        return await asyncio.to_thread(_RESULT.validate_json, response.results[0])

    async def if_readable(self, document: Document) -> Readout | None:
        try:
            with suppress(UserError):
                return self.readout(await self.result(document))
        except RefusedError as refusal:
            if refusal.status not in (422, 500):
                raise
        return None

    def readout(self, result: Result, stored: LabelledDocument | None = None) -> Readout:
        config = self.served.predictor.config
        read = readout_of(result, config.value_fields, config.labels)
        return with_labels(read, stored, config.value_fields) if stored else read


async def _reader(tenant: str, name: str, gateway: TheGateway) -> _Reader:
    async for served in gateway.versions.candidates(tenant, name, None):
        if served.predictor.config.task.name not in ("entities", "key-value"):
            raise UserError(
                f"{name} does not find fields or entities, so it cannot be reviewed here; use"
                " `doctta-platform review`"
            )
        return _Reader(gateway, served)
    raise damaged(name)


def _dataset(dataset: str, tenant: TheTenant) -> Dataset:
    return tenant.datasets.existing(dataset)


TheReader = Annotated[_Reader, Depends(_reader)]
TheDataset = Annotated[Dataset, Depends(_dataset)]


@router.get("/review")
def choices(tenant: TheTenant) -> Choices:
    """List the models and the datasets that can be reviewed."""
    kept = tenant.keeping().dataset
    names = sorted(tenant.datasets.names(), key=lambda name: name != kept)
    datasets = those_readable(names, tenant.datasets.named, [])
    models = those_readable(tenant.models.all(), lambda one: (one.name, one.serving()), [])
    return Choices(
        [name for name, serving in models if serving],
        [Choice(one.name, one.totals.documents) for one in datasets if one.totals.documents],
    )


@router.get("/models/{name}/review/{dataset}")
async def queue(reader: TheReader, opened: TheDataset, seat: Seat = "") -> Queue:
    """List the documents without labels whose correction would teach the model most."""
    return await reader.gateway.review.queue(reader.served, opened, reader.if_readable, seat)


@router.get("/models/{name}/review/{dataset}/{document:path}", response_model=ToCheck)
async def document_to_check(
    document: DocumentName, reader: TheReader, opened: TheDataset, seat: Seat = ""
) -> Response:
    """Give a document's pages and values: its labels or, where it has none, the model's."""
    entry, stored = await asyncio.to_thread(stored_document, opened, document, images=True)
    served = reader.served
    is_free = reader.gateway.review.seats.take(served.tenant, opened.name, entry.id, seat)
    result = await reader.result(stored.document)

    def content() -> bytes:
        return to_json(
            ToCheck(
                document=entry.id,
                content_key=entry.content_key,
                revision=revision_of(entry),
                is_labelled=stored.has_labels,
                open_elsewhere=not is_free,
                version=result.version,
                readout=reader.readout(result, stored),
                sheets=preview_of(stored.document, result, served.predictor.config.labels),
            )
        )

    return Response(await asyncio.to_thread(content), media_type="application/json")


@router.put("/models/{name}/review/{dataset}/{document:path}", openapi_extra=described(Correction))
async def correct_document(
    document: DocumentName,
    request: Request,
    tenant: TheTenant,
    reader: TheReader,
    opened: TheDataset,
) -> Corrected:
    """Label a document with its corrected values. 409 if someone else has done so meanwhile."""
    correction, config = parsed(Correction, await request.body()), reader.served.predictor.config
    entry, stored = await asyncio.to_thread(stored_document, opened, document, images=True)
    await asyncio.to_thread(check_may_correct, request, tenant, opened.name, entry)
    shown = blank_readout(config.value_fields, config.labels)
    if not correction.covers(shown):
        shown = await asyncio.to_thread(
            reader.readout, await reader.result(stored.document), stored
        )
    try:
        return await asyncio.to_thread(
            correct, tenant, opened, (entry, stored), shown, correction, config.value_fields
        )
    except ChangedError as error:
        raise RefusedError(409, str(error)) from None
