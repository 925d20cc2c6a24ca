"""The steps of a prediction, whether it is answered at once or followed."""

from dataclasses import dataclass
from typing import Any, Literal

from fastapi import Request
from pydantic import BaseModel, Field

from doctta_platform.errors import DamagedError, UserError
from doctta_platform.inference.predictor import Input, Predictor
from doctta_platform.readers.request_limits import RequestLimits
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
from doctta_platform.serving.http.gateway import Gateway
from doctta_platform.serving.http.guard import is_form
from doctta_platform.serving.messages import Files, PredictRequest, PredictResponse, Upload
from doctta_platform.serving.problems import RefusedError
from doctta_platform.serving.uploads import limits_for
from doctta_platform.specs.serving import ServeSettings
from doctta_platform.store.tenant import Tenant

DOCUMENT_BODY: dict[str, Any] = described(Words, file="files", picture="files", question="texts")


class DocumentOptions(BaseModel):
    word_order: Literal["given", "geometric", "layout"] | None = Field(
        None, description="As the file has them, or by place on the page. By default the model's."
    )
    format: str | None = Field(None, description="Of a file. By default, by its content.")
    ocr: OcrMode = Field("auto", description="`auto` runs OCR on the pages that have no text.")
    encoding: str | None = Field(None, description="Of a text file. By default, by its content.")
    draw: bool = Field(False, description="Add `sheets`: each page, and the marks to draw on it.")
    precision: float | None = Field(None, description="Fill `needs_review` for this, such as 0.95.")


@dataclass(frozen=True)
class Form:
    files: Files
    pictures: Files
    questions: list[str]

    def upload(self, predictor: Predictor, options: DocumentOptions) -> Upload:
        how = ReadOptions(options.format, options.ocr, options.encoding, keep_images=options.draw)
        return Upload(predictor, self.files, self.pictures, how, self.questions)


async def body_of(request: Request, settings: ServeSettings) -> Words | Form:
    if not is_form(request):
        return parsed(Words, await request.body())
    most = 2 * settings.max_pages
    async with form_of(request, most, "file", "picture", "question", "questions") as form:
        files, pictures = [
            [(one.filename or "", await one.read()) for one in files_in(form, part)]
            for part in ("file", "picture")
        ]
        if not files:
            raise UserError("send the document as the part `file`")
        return Form(files, pictures, texts_in(form, "question", "questions"))


def checked_limits(
    body: Words | Form, predictor: Predictor, settings: ServeSettings
) -> RequestLimits:
    """What the documents may take, once the questions have passed."""
    predictor.check_questions(body.questions)
    limits = limits_for(predictor, settings)
    limits.check_characters(sum(map(len, body.questions)))
    return limits


def input_of(body: Words, predictor: Predictor, limits: RequestLimits) -> Input:
    limits.check(words=len(body.words or ()))
    limits.check_characters(sum(map(len, body.words or ())))
    limits.check_text(body.text or "")
    limits.spend(document := predictor.prepared(body.document(), body.questions))
    return None, document


async def answer(
    gateway: Gateway, request: PredictRequest, is_traffic: bool
) -> PredictResponse | None:
    """None if the version is damaged. Traffic is whole documents, sent to whichever serves."""
    tenant, predictor = request.served.tenant, request.served.predictor
    response = await gateway.replicas.answer(request)
    if isinstance(response, RefusedError):
        raise response
    if isinstance(response, DamagedError):
        gateway.versions.shun(tenant, predictor.name, predictor.version)
        return None
    gateway.metrics.count_answer(request, response)
    if is_traffic:
        gateway.metrics.watch(Tenant(gateway.store, tenant), request, response)
    return response


def damaged(name: str) -> RefusedError:
    return RefusedError(409, f"that version of {name} is damaged; promote or ask for another")
