"""The route that predicts at once."""

import asyncio
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from doctta_platform.errors import UserError
from doctta_platform.inference.predictor import Input, Predictor
from doctta_platform.inference.results import Result
from doctta_platform.serving.http.answering import (
    DOCUMENT_BODY,
    DocumentOptions,
    Form,
    answer,
    body_of,
    checked_limits,
    damaged,
    input_of,
)
from doctta_platform.serving.http.bodies import Words
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.messages import PredictRequest, Upload
from doctta_platform.serving.problems import RefusedError, busy

router = APIRouter(tags=["predicting"])

_MOST_SECONDS = 120


class Options(DocumentOptions):
    version: int | None = Field(None, description="By default the one that serves.")
    all: bool = Field(False, description="Give a list, as a file may hold several documents.")


@router.post(
    "/models/{name}/predict", response_model=Result | list[Result], openapi_extra=DOCUMENT_BODY
)
async def predict(
    tenant: str,
    name: str,
    options: Annotated[Options, Query()],
    request: Request,
    gateway: TheGateway,
) -> Response:
    """Find a document's fields, tables and entities, or answer questions about it.

    Send its words as JSON, or a file as a form. It gives up after two minutes.
    """
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            body = await body_of(request, gateway.settings)
            async for served in gateway.versions.candidates(tenant, name, options.version):
                request.state.model = name
                inputs, upload = await _inputs_of(body, options, served.predictor, tenant, gateway)
                asked = PredictRequest(
                    served, inputs, options.word_order, options.draw, options.precision
                )
                if response := await answer(gateway, asked, is_traffic=options.version is None):
                    gateway.keeper.offer(asked, response.results, upload)
                    content = b",".join(response.results)
                    return Response(
                        b"[%s]" % content if options.all else content, media_type="application/json"
                    )
    except TimeoutError:
        raise busy(f"there was no answer within {_MOST_SECONDS} s") from None
    raise damaged(name)


async def _inputs_of(
    body: Words | Form, options: Options, predictor: Predictor, tenant: str, gateway: Gateway
) -> tuple[list[Input], Upload | None]:
    limits = checked_limits(body, predictor, gateway.settings)
    predictor.check_precision(options.precision)
    if isinstance(body, Words):
        return [input_of(body, predictor, limits)], None
    upload = body.upload(predictor, options)
    if gateway.keeper.is_keeping(tenant, predictor.name):
        upload = replace(upload, options=replace(upload.options, keep_ocr_images=True))
    inputs = await gateway.read(tenant, upload)
    if isinstance(inputs, RefusedError):
        raise inputs
    if len(inputs) != 1 and not options.all:
        raise UserError(f"there are {len(inputs)} documents; add ?all=true to get a list")
    return inputs, upload
