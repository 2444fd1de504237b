"""Serve an aiohttp application to this machine's own programs and to nobody else."""

import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

ADDRESS = "127.0.0.1"


@asynccontextmanager
async def serve(app: web.Application, port: int = 0) -> AsyncIterator[str]:
    """Run `app` on loopback, on a free port unless given one, and yield its base URL."""
    with socket.create_server((ADDRESS, port)) as listener:
        port = listener.getsockname()[1]
        app.middlewares.insert(0, _only_from({f"{ADDRESS}:{port}", f"localhost:{port}"}))
        # A request that a fault holds open never ends by itself, so leaving does not wait for it.
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield f"http://{ADDRESS}:{port}"
        finally:
            await runner.cleanup()


def _only_from(hosts: set[str]) -> Middleware:
    """Any web page can aim a browser at loopback, directly or by rebinding its own name."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        own_origin = f"http://{request.host}"
        if request.host not in hosts or request.headers.get("Origin", own_origin) != own_origin:
            raise web.HTTPForbidden(text="The sandbox answers only its own address and pages.")
        return await handler(request)

    return guard


def free_address() -> str:
    """A host and port for a server that cannot be left to pick its own.

    It is below those that the system hands out, so no connection takes it before the server does.
    """
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.create_server((ADDRESS, port)):
            return f"{ADDRESS}:{port}"
