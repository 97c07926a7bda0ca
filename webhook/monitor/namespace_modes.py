"""Ask whether a namespace has opted in, and remember the answer for a few seconds."""

import time
from functools import lru_cache

from webhook.kube.client.api import Api, ClusterError
from webhook.kube.client.discovery import REGISTRATIONS
from webhook.names import NAME
from webhook.policy.cluster.opt_in import MODE_LABEL, Mode, mode_of
from webhook.policy.config import Config

_REGISTRATION = f"{REGISTRATIONS}/{NAME}"
_FRESH_SECONDS = 10


class NamespaceModes:
    def __init__(self, api: Api) -> None:
        self._cached = lru_cache(maxsize=256)(lambda path, _period: api.find(path))

    def mode_of(self, namespace: str, config: Config) -> Mode | None:
        """Raises ClusterError if it cannot tell."""
        period = time.monotonic() // _FRESH_SECONDS
        if not (found := self._cached(f"/api/v1/namespaces/{namespace}", period)):
            return None
        labels = found["metadata"].get("labels") or {}
        try:
            registration = self._cached(_REGISTRATION, period)
        except ClusterError:
            if MODE_LABEL not in labels:
                raise
            registration = None  # the label is then the best evidence
        return mode_of(namespace, labels, registration, config)
