"""The routes."""

from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from consumers.status import Status


def build_app(status: Status) -> Starlette:
    # Not a coroutine: it waits for each pipeline's lock in a thread, so that the health checks still answer.
    def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(status.registry), headers={"content-type": content_type})

    async def healthz(request: Request) -> Response:
        return _verdict(status.unhealthy())

    async def readyz(request: Request) -> Response:
        return _verdict(None if status.ready else "starting")

    return Starlette(routes=[Route(f"/{route.__name__}", route) for route in (metrics, healthz, readyz)])


def _verdict(problem: str | None) -> Response:
    return PlainTextResponse(f"{problem or 'ok'}\n", 503 if problem else 200)
