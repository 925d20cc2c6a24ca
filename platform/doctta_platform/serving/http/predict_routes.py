"""The route that predicts."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.inference.predictor import Input, Predictor
from doctta_platform.inference.results import Result
from doctta_platform.readers.scans.scan import OcrMode
from doctta_platform.readers.source import ReadOptions
from doctta_platform.serving.http.bodies import (
    Words,
    described,
    files_in,
    form_of,
    parsed,
    texts_in,
)
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.http.guard import is_form
from doctta_platform.serving.messages import Files, PredictRequest, Upload
from doctta_platform.serving.problems import RefusedError, busy
from doctta_platform.serving.uploads import limits_for
from doctta_platform.store.tenant import Tenant

router = APIRouter()

_MOST_SECONDS = 120


class Options(BaseModel):
    version: int | None = Field(None, description="By default the one that serves.")
    word_order: Literal["given", "geometric"] | None = None
    format: str | None = Field(None, description="Of a file. By default, by its content.")
    ocr: OcrMode = "auto"
    encoding: str | None = None
    all: bool = Field(False, description="Give a list, as a file may hold several documents.")
    draw: bool = Field(False, description="Add `sheets`: each page, and the marks to draw on it.")
    precision: float | None = Field(None, description="Fill `needs_review` for this, such as 0.95.")


@dataclass(frozen=True)
class _Form:
    files: Files
    pictures: Files
    questions: list[str]


@router.post(
    "/models/{name}/predict",
    response_model=Result | list[Result],
    openapi_extra=described(Words, file="files", picture="files", question="texts"),
)
async def predict(
    tenant: str,
    name: str,
    options: Annotated[Options, Query()],
    request: Request,
    gateway: TheGateway,
) -> Response:
    """Find entities and fields, or answer questions."""
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            body = await _body_of(request, gateway)
            async for served in gateway.versions.candidates(tenant, name, options.version):
                request.state.model, predictor = name, served.predictor
                inputs = await _inputs_of(body, options, predictor, tenant, gateway)
                predict_request = PredictRequest(
                    served, inputs, options.word_order, options.draw, options.precision
                )
                response = await gateway.replicas.answer(predict_request)
                if isinstance(response, RefusedError):
                    raise response
                if isinstance(response, DamagedError):
                    gateway.versions.shun(tenant, name, predictor.version)
                    continue
                gateway.metrics.count_answer(predict_request, response)
                if options.version is None:
                    gateway.metrics.watch(Tenant(gateway.store, tenant), predict_request, response)
                content = b",".join(response.results)
                return Response(
                    b"[%s]" % content if options.all else content, media_type="application/json"
                )
    except TimeoutError:
        raise busy(f"there was no answer within {_MOST_SECONDS} s") from None
    raise RefusedError(409, f"that version of {name} is damaged; promote or ask for another")


async def _body_of(request: Request, gateway: Gateway) -> Words | _Form:
    if not is_form(request):
        return parsed(Words, await request.body())
    most = 2 * gateway.settings.max_pages
    async with form_of(request, most, "file", "picture", "question", "questions") as form:
        files, pictures = [
            [(one.filename or "", await one.read()) for one in files_in(form, part)]
            for part in ("file", "picture")
        ]
        if not files:
            raise UserError("send the document as the part `file`")
        return _Form(files, pictures, texts_in(form, "question", "questions"))


async def _inputs_of(
    body: Words | _Form, options: Options, predictor: Predictor, tenant: str, gateway: Gateway
) -> list[Input]:
    predictor.check_questions(body.questions)
    predictor.check_precision(options.precision)
    limits = limits_for(predictor, gateway.settings)
    limits.check_characters(sum(map(len, body.questions)))
    if isinstance(body, Words):
        limits.check(words=len(body.words or ()))
        limits.check_characters(sum(map(len, body.words or ())))
        limits.check_text(body.text or "")
        limits.spend(document := predictor.prepared(body.document(), body.questions))
        return [(None, document)]
    how = ReadOptions(options.format, options.ocr, options.encoding, keep_images=options.draw)
    upload = Upload(predictor, body.files, body.pictures, how, body.questions)
    inputs = await gateway.read(tenant, upload)
    if isinstance(inputs, RefusedError):
        raise inputs
    if len(inputs) != 1 and not options.all:
        raise UserError(f"there are {len(inputs)} documents; add ?all=true to get a list")
    return inputs
