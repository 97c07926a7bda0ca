"""The routes: admission over TLS, and health and metrics on a plain port."""

import logging
import time
import traceback
from collections.abc import Awaitable, Callable
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from webhook.server import metrics, review
from webhook.server.admission import Admission

log = logging.getLogger(__name__)

# The API server takes 3 MiB. JSON escaping can make that six times as long, and an update holds two pods.
MAX_BODY_BYTES = 40 * 2**20


def admission_app(admission: Admission) -> FastAPI:
    app = FastAPI(openapi_url=None, max_body_size=MAX_BODY_BYTES, exception_handlers={413: _too_large})
    app.add_route("/mutate", _endpoint(admission.mutate), methods=["POST"])
    app.add_route("/audit", _endpoint(admission.audit), methods=["POST"])
    app.add_route("/restore", _endpoint(admission.restore), methods=["POST"])
    return app


def _endpoint(answer: Callable[[review.Request], bytes]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            body = await request.body()
        except ClientDisconnect:
            return Response(status_code=HTTPStatus.BAD_REQUEST)
        started = time.perf_counter()
        try:
            return Response(answer(review.parse_review(body)), media_type="application/json")
        except review.BadReviewError as error:
            metrics.BAD_REQUESTS.inc()
            return PlainTextResponse(f"{error}\n", HTTPStatus.BAD_REQUEST)
        except Exception as error:  # noqa: BLE001 - the failure policy decides, never a denial of ours
            return _bug(error)
        finally:
            metrics.REVIEW_SECONDS.observe(time.perf_counter() - started)

    return endpoint


def _bug(error: Exception) -> Response:
    metrics.BUGS.inc()
    # The type and the frames, without the exception's text, which could quote a pod's env.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("review failed; this is a bug", extra={"error": type(error).__name__, "traceback": frames})
    return PlainTextResponse("gpu-admission hit a bug; its log has the details\n", HTTPStatus.INTERNAL_SERVER_ERROR)


async def _too_large(*_: object) -> Response:
    metrics.TOO_LARGE.inc()
    return PlainTextResponse("Content Too Large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)


def status_app(why_not_ready: Callable[[], str | None]) -> FastAPI:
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
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return app
