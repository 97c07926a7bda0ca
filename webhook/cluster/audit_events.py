"""Put audit findings on a pod's owner: the warnings on a controller's pods reach nobody."""

import time
from collections.abc import Sequence
from typing import Any

from webhook.cluster.events import EventWriter, Notice, controller_of

_REPEAT_SECONDS = 3600  # the API server's default life of an Event


def report_audit(writer: EventWriter, namespace: str, pod: Any, lines: Sequence[str]) -> None:
    """A pod with no owner gets none: it does not exist yet, and whoever creates it sees the warnings."""
    if owner := controller_of(pod):
        message = " | ".join(lines)
        identity = f"{time.time() // _REPEAT_SECONDS} {message}"
        writer.submit(Notice("audit", "GpuAdmissionAudit", namespace, owner, identity, message))
