"""The gateway's own HTTP server. Going through Serve's proxy would cost more than the gateway."""

import asyncio
import socket
from contextvars import Context

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from doctta_platform.errors import UserError
from doctta_platform.specs.serving import ServeSettings

# Longer than a load balancer's usual minute, so that it is the one to close a connection.
_KEEP_ALIVE_SECONDS = 90
_SECONDS_TO_FINISH = 10


def listening_socket(settings: ServeSettings) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:
        raise UserError(f"cannot listen at {settings.url}: {error}; use --port or --host") from None


class Listener:
    """Answers on the running event loop, until it is closed."""

    def __init__(self, app: ASGIApp, listening: socket.socket) -> None:
        # asyncio's loop does this only for sockets that it made. Connections inherit it.
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            _EndedByHangUp(app),
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        self._server = uvicorn.Server(config)
        self._serving = asyncio.create_task(self._server.serve([listening]), context=Context())

    @property
    def has_stopped(self) -> bool:
        return self._serving.done()

    async def close(self) -> None:
        self._server.should_exit = True
        await self._serving


class _EndedByHangUp:
    """Cancels a request whose caller has gone, so that no model runs for it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        watching: asyncio.Task[None] | None = None
        is_answered = False

        async def watch() -> None:
            # After the body, the only message is the end of the exchange.
            await receive()
            if not is_answered:
                hang_up.reschedule(0)

        async def receiving() -> Message:
            nonlocal watching
            message = await receive()
            if message["type"] == "http.request" and not (message.get("more_body") or watching):
                watching = asyncio.create_task(watch())
            return message

        async def sending(message: Message) -> None:
            nonlocal is_answered
            is_answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        try:
            async with asyncio.timeout(None) as hang_up:
                await self._app(scope, receiving, sending)
        except TimeoutError:
            if not hang_up.expired():
                raise
        finally:
            if watching:
                watching.cancel()
