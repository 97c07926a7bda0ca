"""Detect when the registration (our MutatingWebhookConfiguration) does not trust this replica's certificate.

The API server then fails every call during the TLS handshake, and under `failurePolicy: Ignore` admits the pod
unpatched. No request and no error reaches us, so we have to check for ourselves.
"""

import logging
from base64 import b64decode
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from urllib.parse import urlsplit

from webhook.jobs import JobGroup, LastError, Loop
from webhook.kube.client.api import Api, ClusterError, Object
from webhook.kube.client.discovery import REGISTRATIONS

log = logging.getLogger(__name__)

_POLL_SECONDS = 5.0  # well within Prometheus's usual scrape interval of 15 to 60 s, so the metric is current
_STARTING_POLL_SECONDS = 1.0  # until `may_join`, since the replica may be unready only for want of this check


class TrustChecker(JobGroup):
    """Needs `get` on the registration `name`. `why_rejected` takes a caBundle and a host name."""

    def __init__(
        self, api: Api, name: str, is_serving: Callable[[], bool], why_rejected: Callable[[bytes, str], str | None]
    ) -> None:
        super().__init__()
        self.trusted: bool | None = None  # by every webhook in the registration; None while there is none to check
        # Gates readiness. It stays False for a new replica that every webhook rejects, so that a rollout stops while
        # old replicas still serve. It never goes back to False: turning unready would repair nothing, and would cut
        # off calls that still work.
        self.may_join = False
        self._api, self._name = api, name
        self._is_serving, self._why_rejected = is_serving, why_rejected
        self._entries: list[Object] = []  # the registration's `webhooks`, as last read
        self._rejections: dict[str, str] = {}
        self._last_error = LastError()
        self.include(Loop("trust", self._step, self._on_error, [_POLL_SECONDS]))

    def _step(self) -> float:
        if self._is_serving():
            self._check()
        return _POLL_SECONDS if self.may_join else _STARTING_POLL_SECONDS

    def _on_error(self, error: Exception) -> None:
        log.error("checking the certificate against the registration crashed", exc_info=error)
        self.trusted, self.may_join = None, True  # a bug of ours must not keep the replica unready

    def _check(self) -> None:
        answered = self._read()
        why_rejected = cache(self._why_rejected)  # the entries usually share one bundle and host
        calls = {entry["name"]: call for entry in self._entries if (call := _bundle_and_host(entry["clientConfig"]))}
        rejections = {name: why for name, call in calls.items() if (why := why_rejected(*call))}
        if rejections and rejections != self._rejections:
            fields = {"entries": list(rejections), "error": "; ".join(dict.fromkeys(rejections.values()))}
            log.error("the registration does not trust the certificate being served", extra=fields)
        elif calls and self._rejections and not rejections:
            log.info("the registration trusts the certificate being served")
        self._rejections = rejections
        self.trusted = not rejections if calls else None
        # A registration that calls some other namespace, or a URL, may not be meant for this process.
        rejects_us = [entry["name"] in rejections and self._calls_our_namespace(entry) for entry in self._entries]
        if answered and not (rejects_us and all(rejects_us)):
            self.may_join = True

    def _read(self) -> bool:
        """Read the registration. Returns whether the API server answered; an HTTP error counts as an answer."""
        try:
            self._entries = self._api.get(f"{REGISTRATIONS}/{self._name}").get("webhooks") or []
        except ClusterError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):  # an outage keeps what we last read
                self._entries = []
            if self._last_error.record(error):
                log.warning("cannot read the registration to check the certificate", extra={"error": str(error)})
            return error.status is not None
        self._last_error.clear()
        return True

    def _calls_our_namespace(self, entry: Object) -> bool:
        return bool(entry["clientConfig"].get("service", {}).get("namespace") == self._api.namespace)


def _bundle_and_host(client_config: Object) -> tuple[bytes, str] | None:
    """Returns None for a URL with no bundle: the API server then uses its system's root CAs, which we cannot check."""
    bundle = b64decode(client_config.get("caBundle", ""))
    if service := client_config.get("service"):
        return bundle, f"{service['name']}.{service['namespace']}.svc"
    return (bundle, urlsplit(client_config["url"]).hostname or "") if bundle else None
