"""The routes of a prediction that is followed page by page, and can be cancelled."""

import asyncio
import io
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from pydantic import TypeAdapter

from doctta_platform.errors import NotFoundError
from doctta_platform.inference.results import Result
from doctta_platform.reports.result_files import WRITERS
from doctta_platform.serving.http.answering import (
    DOCUMENT_BODY,
    Form,
    body_of,
    checked_limits,
    damaged,
    input_of,
)
from doctta_platform.serving.http.followed_predictions import Followed, PredictionState
from doctta_platform.serving.http.followed_work import FollowedOptions, FollowedWork
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.messages import Served
from doctta_platform.serving.problems import RefusedError

router = APIRouter(tags=["predicting"])

_RESULT = TypeAdapter(Result)


async def _followed(
    tenant: str,
    prediction: Annotated[str, Path(description="The `id` that starting it gave.")],
    gateway: TheGateway,
) -> Followed:
    return gateway.followed.find(tenant, prediction)


ThePrediction = Annotated[Followed, Depends(_followed)]


@router.post("/models/{name}/predictions", status_code=202, openapi_extra=DOCUMENT_BODY)
async def start_prediction(
    tenant: str,
    name: str,
    options: Annotated[FollowedOptions, Query()],
    request: Request,
    gateway: TheGateway,
) -> PredictionState:
    """Start a prediction that can be followed and cancelled, such as of a long scan.

    It takes the body of `predict`, and reads it once for all the versions. A bad file or page
    costs only itself and the pages after it.
    """
    with gateway.followed.place(tenant, name) as followed:
        body = await body_of(request, gateway.settings)
        first, *_ = [await _first(gateway, tenant, name, one) for one in options.versions]
        request.state.model = name
        limits = checked_limits(body, first.predictor, gateway.settings)
        sent = (
            # Pictures cost little beside OCR, and drawing them later would read each page again.
            body.upload(first.predictor, options.model_copy(update={"draw": True}))
            if isinstance(body, Form)
            else input_of(body, first.predictor, limits)
        )
        gateway.followed.start(followed, FollowedWork(gateway, followed, options).run(sent))
    return followed.state


@router.get("/predictions/{prediction}")
async def follow_prediction(
    followed: ThePrediction,
    wait: Annotated[float, Query(ge=0, le=30, description="Seconds to wait for its end.")] = 0,
) -> PredictionState:
    """Show how many pages have been read, and whose results are ready."""
    await followed.wait(wait)
    return followed.state


@router.get(
    "/predictions/{prediction}/results",
    response_model=list[Result],
    responses={200: {"content": {"text/csv": {}}}},
)
async def prediction_results(
    followed: ThePrediction,
    version: Annotated[int | None, Query(description="By default the first asked for.")] = None,
    format: Literal["json", "csv", "fields-csv", "rows-csv"] = "json",
) -> Response:
    """Give one version's results, one for each document.

    A row of `csv` is an entity, of `fields-csv` a document, and of `rows-csv` a table's row.
    """
    state = followed.state
    if not state.versions:
        raise RefusedError(409, f"there are no results: the prediction's status is {state.status}")
    if (results := followed.results.get(state.versions[0] if version is None else version)) is None:
        raise NotFoundError(f"this prediction has no results of version {version}")
    if format == "json":
        return Response(b"[%s]" % b",".join(results), media_type="application/json")
    stream, parsed = io.BytesIO(), map(_RESULT.validate_json, results)
    await asyncio.to_thread(WRITERS[format], zip(followed.documents, parsed, strict=True), stream)
    return Response(stream.getvalue(), media_type="text/csv")


@router.post("/predictions/{prediction}/cancel")
async def cancel_prediction(followed: ThePrediction) -> PredictionState:
    """Stop reading. The pages that were read so far still get their results."""
    followed.cancelled.set()
    return followed.state


@router.delete("/predictions/{prediction}", status_code=204)
async def discard_prediction(followed: ThePrediction, gateway: TheGateway) -> None:
    """Stop a prediction, and drop its pages and results from the server's memory."""
    gateway.followed.discard(followed.state.id)


async def _first(gateway: Gateway, tenant: str, name: str, version: int | None) -> Served:
    async for served in gateway.versions.candidates(tenant, name, version):
        return served
    raise damaged(name)
