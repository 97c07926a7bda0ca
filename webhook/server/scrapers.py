"""Ask the API server whether a bearer token may read our metrics: whether its user may `get` the URL `/metrics`."""

import hashlib
import logging
import math
import threading
import time
from copy import copy
from http import HTTPStatus

from webhook.jobs import LastError
from webhook.kube.client.api import Api, ClusterError
from webhook.rate_limit import Rate, RateLimit

log = logging.getLogger(__name__)

FRESH_SECONDS = 60  # so a right that is withdrawn still works for this long
OUTAGE_SECONDS = 3600  # for which a token stays good while it cannot be reviewed; metrics matter most in an outage
_TIMEOUT_SECONDS = 3  # well inside Prometheus's 10 s for a scrape
_MOST_TOKENS = 256
_LONGEST_TOKEN = 16 * 1024


class Scrapers:
    """Safe to share between threads."""

    def __init__(self, api: Api) -> None:
        self._api = copy(api)
        self._api.timeout = _TIMEOUT_SECONDS
        self._lock = threading.Lock()
        self._allowed_at: dict[bytes, float] = {}  # by the token's hash, oldest first
        self._limit = RateLimit(each=Rate(10, 1), total=Rate(30, 5))
        self._last_error = LastError()

    def judge(self, token: str, address: str) -> HTTPStatus:
        """The status with which to answer a scrape from that address. It may call the API server."""
        if len(token) > _LONGEST_TOKEN:
            return HTTPStatus.UNAUTHORIZED
        key, now = hashlib.sha256(token.encode()).digest(), time.monotonic()
        age = now - self._allowed_at.get(key, -math.inf)
        if age < FRESH_SECONDS:
            return HTTPStatus.OK
        is_known = age < OUTAGE_SECONDS
        if not (is_known or self._limit.allows(address)):  # so a flood of bad tokens cannot lock a known one out
            return HTTPStatus.TOO_MANY_REQUESTS
        try:
            status = self._review(token)
        except ClusterError as error:
            if self._last_error.record(error):
                log.warning("cannot review a scraper's token", extra={"error": str(error)})
            return HTTPStatus.OK if is_known else HTTPStatus.SERVICE_UNAVAILABLE
        self._last_error.clear()
        with self._lock:
            self._allowed_at.pop(key, None)
            if status == HTTPStatus.OK:
                self._allowed_at[key] = now
            if len(self._allowed_at) > _MOST_TOKENS:
                del self._allowed_at[next(iter(self._allowed_at))]
        return status

    def _review(self, token: str) -> HTTPStatus:
        identity = self._api.create("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})["status"]
        if not identity.get("authenticated"):
            return HTTPStatus.UNAUTHORIZED
        user = identity["user"]
        question = {field: user.get(field) for field in ("uid", "groups", "extra")}
        question |= {"user": user.get("username"), "nonResourceAttributes": {"verb": "get", "path": "/metrics"}}
        access = self._api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": question})["status"]
        return HTTPStatus.OK if access.get("allowed") else HTTPStatus.FORBIDDEN
