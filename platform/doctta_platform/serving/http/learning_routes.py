"""The route behind the review page's button."""

import asyncio

from fastapi import APIRouter, Request, Response
from pydantic import Field

from doctta_platform.api.commands import learning_job
from doctta_platform.jobs.status import JobView
from doctta_platform.serving.http.bodies import described, parsed
from doctta_platform.serving.http.clerks import check_may_learn
from doctta_platform.serving.http.gateway import TheGateway
from doctta_platform.serving.http.management_routes import TheTenant, submitted
from doctta_platform.serving.http.tenant_work import JobSubmission
from doctta_platform.specs.settings import Settings

router = APIRouter()


class Learning(Settings):
    dataset: str = Field(alias="from", examples=["served"])


@router.post(
    "/models/{name}/learn",
    response_model=JobView,
    status_code=202,
    openapi_extra=described(Learning),
)
async def learn(name: str, request: Request, tenant: TheTenant, gateway: TheGateway) -> Response:
    """Starts `learn` on a dataset's corrected documents, and answers with its job."""
    job = learning_job(name, dataset := parsed(Learning, await request.body()).dataset)
    await asyncio.to_thread(check_may_learn, request, tenant, dataset)
    return await submitted(JobSubmission(job=job), tenant, gateway)
