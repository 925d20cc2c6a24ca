"""What every request passes before its body is read: its key, its tenant's limits, its size."""

import time
from contextlib import ExitStack

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doctta_platform.readers.files import MAX_FILE_BYTES
from doctta_platform.serving.http.body_limits import LimitedBody
from doctta_platform.serving.http.clerks import admit_clerk
from doctta_platform.serving.http.gateway import Gateway
from doctta_platform.serving.problems import RefusedError, our_fault
from doctta_platform.specs.names import is_name
from doctta_platform.specs.serving import is_loopback
from doctta_platform.specs.yaml_text import MAX_JOB_BYTES
from doctta_platform.store.files import ACTING_AS
from doctta_platform.store.keys import OPERATOR, Keys, owner_of

_JSON_BYTES_A_WORD = 250
_CORRECTION_BYTES = 10**6
_SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class Guard:
    def __init__(self, app: ASGIApp, gateway: Gateway) -> None:
        self._app, self._gateway = app, gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        gateway, request, started = self._gateway, Request(scope), time.perf_counter()
        tenant, status = "", None

        async def noting_status(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_SAFE_HEADERS]
            await send(message)

        try:
            with ExitStack() as stack:
                if tenant := await self._tenant_of(request):
                    stack.enter_context(gateway.admission.admitted(tenant))
                await self._app(scope, self._limited(request, receive), noting_status)
        except ClientDisconnect:
            return None
        except Exception as error:
            refusal = error if isinstance(error, RefusedError) else our_fault(error)
            if status is None:
                await refusal.response()(scope, receive, noting_status)
        if scope["path"].startswith("/v1/"):
            model = getattr(request.state, "model", "")
            gateway.metrics.count_request(tenant, model, status, time.perf_counter() - started)
        return None

    async def _tenant_of(self, request: Request) -> str:
        """Empty where the route is no tenant's. The tenant in the path is never looked up."""
        match request.scope["path"].split("/"):
            case ["", "v1", "tenants", tenant, *_]:
                if not (is_name(tenant) or self._gateway.settings.auth):
                    raise RefusedError(404, "that cannot be a tenant's name")
                await self._authorise(request, tenant if is_name(tenant) else "")
                return str(tenant)
            case ["", "metrics", *_]:
                await self._authorise(request, OPERATOR)
        return ""

    async def _authorise(self, request: Request, wanted: str) -> None:
        if not self._gateway.settings.auth:
            # Any page in the operator's browser can send requests to loopback.
            own = f"http://{request.headers.get('host')}"
            if request.headers.get("origin", own) != own or not is_loopback(
                request.url.hostname or ""
            ):
                raise RefusedError(403, "without keys, only this machine's own pages may ask")
            return
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        owner, found = owner_of(key := key.strip()), None
        if owner and scheme.lower() == "bearer":
            rings, load = self._gateway.keyrings, Keys(self._gateway.store, owner).ring
            found = (await rings.get(owner, load)).find(key)
            # It may have been made a moment ago.
            found = found or (await rings.get(owner, load, reload=True)).find(key)
        if not found:
            raise RefusedError(401, "send a valid key as `Authorization: Bearer KEY`")
        if owner != wanted:
            raise RefusedError(403, "this key is not for this route")
        if found.clerk:
            admit_clerk(request)
        ACTING_AS.set(f"key {found.id}")

    def _limited(self, request: Request, receive: Receive) -> Receive:
        settings, most = self._gateway.settings, MAX_JOB_BYTES
        match request.scope["path"].split("/")[4:]:
            case ["models", _, "predict" | "predictions"]:
                most = int(settings.max_megabytes * 10**6)
                if not is_form(request):
                    # Parsed in this process, which every tenant shares.
                    most = min(most, max(settings.max_words * _JSON_BYTES_A_WORD, 10**6))
            case ["models", _, "review", *_]:
                most = _CORRECTION_BYTES
            case ["datasets", _]:
                most = MAX_FILE_BYTES
        return LimitedBody(request, receive, most)


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")
