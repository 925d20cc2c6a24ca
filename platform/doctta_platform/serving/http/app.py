"""The FastAPI application. It knows nothing of Ray."""

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.exceptions import HTTPException

from doctta_platform.errors import (
    ConflictError,
    DamagedError,
    JobFailedError,
    NotFoundError,
    UserError,
)
from doctta_platform.serving.http import (
    erasure_routes,
    followed_routes,
    keeping_routes,
    learning_routes,
    management_routes,
    page_routes,
    predict_routes,
    review_routes,
)
from doctta_platform.serving.http.documentation import documented_app
from doctta_platform.serving.http.gateway import Gateway, TheGateway
from doctta_platform.serving.http.guard import Guard
from doctta_platform.serving.http.upkeep import upkeep
from doctta_platform.serving.problems import RefusedError, busy

# The guard checks the key. This only tells OpenAPI of it.
_KEY = [Depends(HTTPBearer(auto_error=False))]

_site = APIRouter()


def build_app(gateway: Gateway) -> FastAPI:
    app = documented_app()
    app.router.lifespan_context = upkeep
    app.state.gateway = gateway
    for router in (
        predict_routes.router,
        followed_routes.router,
        management_routes.router,
        keeping_routes.router,
        erasure_routes.router,
        learning_routes.router,
        review_routes.router,
    ):
        app.include_router(router, prefix="/v1/tenants/{tenant}", dependencies=_KEY)
    app.include_router(_site)
    app.include_router(page_routes.router)
    kinds = (
        RefusedError,
        UserError,
        JobFailedError,
        OSError,
        HTTPException,
        RequestValidationError,
    )
    for kind in kinds:
        app.add_exception_handler(kind, _as_problem)
    app.add_middleware(Guard, gateway=gateway)
    return app


@_site.get("/healthz")
async def healthz() -> dict[str, str]:
    """Answers while the server is up."""
    return {"status": "ok"}


@_site.get("/readyz")
async def readyz(gateway: TheGateway) -> dict[str, str]:
    """Answers while a model replica does."""
    if not await gateway.replicas.are_ready():
        raise busy("no replica answers")
    return {"status": "ready"}


@_site.get("/metrics", dependencies=_KEY, response_class=PlainTextResponse)
async def metrics(gateway: TheGateway) -> Response:
    """Give Prometheus's metrics. It takes an operator's key."""
    return Response(gateway.metrics.text(), media_type=CONTENT_TYPE_LATEST)


async def _as_problem(request: Request, error: Exception) -> Response:
    words, headers = request.app.state.gateway.without_store(str(error)), None
    match error:
        case RefusedError():
            refusal = error
        case HTTPException():
            refusal, headers = RefusedError(error.status_code, error.detail), error.headers
        case RequestValidationError():
            mistake = error.errors()[0]
            refusal = RefusedError(422, f"{mistake['loc'][-1]}: {mistake['msg']}")
        case NotFoundError():
            refusal = RefusedError(404, words)
        case ConflictError() | DamagedError() | JobFailedError():
            refusal = RefusedError(409, words)
        case UserError():
            refusal = RefusedError(422, words)
        case _:
            refusal = busy("the store or the server's disk cannot be used just now")
    response = refusal.response()
    response.headers.update(headers or {})
    return response
