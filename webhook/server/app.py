"""The routes: admission over TLS, health and some metrics on a plain port, and every metric for a token."""

import asyncio
import gc
import logging
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, REGISTRY, CollectorRegistry, generate_latest
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from webhook.server import metrics, review
from webhook.server.admission import Admission, Chore, log_bug

log = logging.getLogger(__name__)

# The API server takes 3 MiB. JSON escaping can make that six times as long, and an update holds two pods.
MAX_BODY_BYTES = 40 * 2**20

_JSON, _TEXT = b"application/json", b"text/plain; charset=utf-8"
_Answer = Callable[[review.Request, Callable[[Chore], None]], bytes]


def admission_app(admission: Admission) -> FastAPI:
    return _AdmissionApp({"/mutate": admission.mutate, "/audit": admission.audit, "/restore": admission.restore})


class _AdmissionApp(FastAPI):
    """Passes an ordinary review straight to its route, since FastAPI's layers cost as much as deciding on the pod.

    FastAPI handles every other request: a wrong path or method, and a body that is too large or of unknown length.
    """

    def __init__(self, answers: Mapping[str, _Answer]) -> None:
        super().__init__(openapi_url=None, max_body_size=MAX_BODY_BYTES, exception_handlers={413: _too_large})
        self._review_routes = {path: _ReviewRoute(answer) for path, answer in answers.items()}
        for path, route in self._review_routes.items():
            self.router.routes.append(Route(path, route, methods=["POST"]))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = self._review_routes.get(scope["path"]) if scope.get("method") == "POST" else None
        length = dict(scope["headers"]).get(b"content-length") if route else None
        if route and length and int(length) <= MAX_BODY_BYTES:
            await route(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


class _ReviewRoute:
    def __init__(self, answer: _Answer) -> None:
        self._answer = answer

    async def __call__(self, _: Scope, receive: Receive, send: Send) -> None:
        if (body := await _read_body(receive)) is None:
            return
        chores: list[Chore] = []
        started = time.perf_counter()
        status, media_type, content = self._respond(body, chores)
        seconds = time.perf_counter() - started
        try:
            headers = [(b"content-length", b"%d" % len(content)), (b"content-type", media_type)]
            await send({"type": "http.response.start", "status": status, "headers": headers})
            await send({"type": "http.response.body", "body": content})
            await asyncio.sleep(0)  # the event loop writes the answer only once we yield to it
        finally:  # a shutdown waits for this task, so no log line or count is lost
            metrics.REVIEW_SECONDS.observe(seconds)
            _do(chores)

    def _respond(self, body: bytes, chores: list[Chore]) -> tuple[int, bytes, bytes]:
        # A review makes no reference cycles, and on a large pod the collector would go over it again and again.
        gc.disable()
        try:
            return HTTPStatus.OK, _JSON, self._answer(review.parse_review(body), chores.append)
        except review.BadReviewError as error:
            metrics.BAD_REQUESTS.inc()
            return HTTPStatus.BAD_REQUEST, _TEXT, f"{error}\n".encode()
        except Exception as error:  # noqa: BLE001 - the failure policy decides
            log_bug(error)
            return HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, b"gpu-admission hit a bug; its log has the details\n"
        finally:
            gc.enable()


async def _read_body(receive: Receive) -> bytes | None:
    """Returns None if the client left before it had sent it all."""
    chunks = []
    while (message := await receive())["type"] == "http.request":
        chunks.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(chunks)
    return None


def _do(chores: list[Chore]) -> None:
    for chore in chores:
        try:
            chore()
        except Exception as error:  # noqa: BLE001 - the answer has gone, so all that is left is to say so
            log_bug(error)


async def _too_large(*_: object) -> Response:
    metrics.TOO_LARGE.inc()
    return PlainTextResponse("Content Too Large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def status_app(why_not_ready: Callable[[], str | None], registry: CollectorRegistry = REGISTRY) -> FastAPI:
    app = FastAPI(openapi_url=None, default_response_class=PlainTextResponse)

    @app.get("/healthz")
    async def healthz() -> str:
        return "ok\n"

    @app.get("/readyz")
    async def readyz() -> Response:
        reason = why_not_ready()
        return PlainTextResponse(f"{reason or 'ok'}\n", HTTPStatus.SERVICE_UNAVAILABLE if reason else HTTPStatus.OK)

    @app.get("/metrics")
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.Public(registry)), media_type=CONTENT_TYPE_LATEST)

    return app


_REFUSALS = {
    HTTPStatus.UNAUTHORIZED: "send a bearer token that the API server accepts",
    HTTPStatus.FORBIDDEN: "the token's user may not get /metrics; bind it to the ClusterRole gpu-admission-metrics",
    HTTPStatus.TOO_MANY_REQUESTS: "too many unknown tokens; try again later",
    HTTPStatus.SERVICE_UNAVAILABLE: "no API server could be asked about the token",
}


def secure_metrics_app(
    judge: Callable[[str, str], HTTPStatus] | None, registry: CollectorRegistry = REGISTRY
) -> FastAPI:
    """`judge` takes a token and the caller's address, and may block. With no cluster there is none."""
    app = FastAPI(openapi_url=None)

    @app.get("/metrics")
    async def prometheus(request: Request) -> Response:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not token:
            status = HTTPStatus.UNAUTHORIZED
        elif judge is None:
            status = HTTPStatus.SERVICE_UNAVAILABLE
        else:
            status = await run_in_threadpool(judge, token, request.client.host if request.client else "")
        if status == HTTPStatus.OK:
            return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
        challenge = {"WWW-Authenticate": "Bearer"} if status == HTTPStatus.UNAUTHORIZED else None
        return PlainTextResponse(f"{_REFUSALS[status]}\n", status, challenge)

    return app
