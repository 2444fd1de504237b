"""The routes that monitoring calls."""

from aiohttp import web

from ...queue.store import StoreError
from .metrics import CONTENT_TYPE, Metrics


def routes(metrics: Metrics) -> list[web.RouteDef]:
    async def scrape(request: web.Request) -> web.Response:
        try:
            return web.Response(body=await metrics.page(), headers={"Content-Type": CONTENT_TYPE})
        except StoreError as error:
            return web.Response(text=f"{error}\n", status=503)

    async def healthz(request: web.Request) -> web.Response:
        report = await metrics.health.report()
        return web.json_response(report, status=200 if report["ok"] else 503)

    return [web.get("/metrics", scrape), web.get("/healthz", healthz)]
