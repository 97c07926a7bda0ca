"""The breaker: while our init container cannot start in a namespace, new pods there get no probe.

Without it, one wrong image name or missing pull Secret keeps every GPU pod from running until someone looks.
Each replica works it out from its own watch on pods, so there is no state to store or share.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from webhook.faults.pod.probe_cannot_start import Stranding
from webhook.faults.pod.reports import seconds_of, started_at
from webhook.faults.pod.verdicts import statuses_of
from webhook.kube.pod import has_ended
from webhook.kube.pods import StoredPod
from webhook.policy.config import Config
from webhook.policy.patch.marks import recorded_probe_image

OPENS_AFTER_SECONDS = 60  # long enough for the kubelet to retry a pull twice
STAYS_OPEN_SECONDS = 600
_LONGEST_IMAGE = 1024  # a tenant can write any length


class Trip(NamedTuple):
    """The stretch of time in which one stranded pod keeps a breaker open."""

    namespace: str
    image: str
    start: float
    end: float | None  # None while the pod is still stranded


def trip_of(pod: StoredPod, stranding: Stranding | None, earlier: Trip | None, now: float) -> Trip | None:
    """`earlier` is what the pod's previous version gave. Times in a pod come from its node, whose clock may be fast."""
    if not stranding:
        # Between two failed starts our container, the first, shows as running for a moment.
        first = next(iter(statuses_of(pod)), None)
        return earlier if first and "running" in first.get("state", {}) else None
    # Another webhook may have pointed the container at a mirror, so the record says which image the config named.
    image = (recorded_probe_image(pod) or stranding.image)[:_LONGEST_IMAGE]
    namespace = pod["metadata"]["namespace"]
    if not has_ended(pod):
        return earlier or Trip(namespace, image, min(_first_try(pod), now) + OPENS_AFTER_SECONDS, None)
    # Under `restartPolicy: Never` the first try fails the pod. Waiting would only let a Job use up its retries.
    ended = next(each for each in statuses_of(pod) if each["name"] == stranding.container).get("state", {})
    if finished := ended.get("terminated", {}).get("finishedAt"):
        at = min(seconds_of(finished), earlier.start if earlier and earlier.end else now)
        return Trip(namespace, image, at, at)
    return None


def _first_try(pod: StoredPod) -> float:
    """When the kubelet had the pod's volumes and network ready, and turned to our container."""
    status = pod["status"]
    ready = (each for each in status.get("conditions") or () if each.get("type") == "PodReadyToStartContainers")
    at = next((each.get("lastTransitionTime") for each in ready), None)
    return seconds_of(at) if at else started_at(pod)


class Breakers:
    """The open ones, as (namespace, image). One thread updates it, and any may ask it."""

    def __init__(self) -> None:
        self._closes_at: Mapping[tuple[str, str], float] = {}

    def __contains__(self, key: object) -> bool:
        return key in self._closes_at

    def namespaces(self) -> set[str]:
        return {namespace for namespace, _ in self._closes_at}

    def update(self, trips: Iterable[Trip], config: Config, now: float) -> None:
        closes_at = dict(self._closes_at)
        for namespace, image, start, end in trips:
            if start <= now:
                key = namespace, image
                closes_at[key] = max(closes_at.get(key, 0), (end or now) + STAYS_OPEN_SECONDS)
        self._closes_at = {key: at for key, at in closes_at.items() if at > now and _applies(*key, config)}


def _applies(namespace: str, image: str, config: Config) -> bool:
    policy = config.policy_for(namespace)
    images = {policy.probe.image, *(pool.applied_to(policy).probe.image for pool in config.pools)}
    return policy.pod_overrides and image in images
