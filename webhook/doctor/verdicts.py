"""The probe's verdicts, read back from a pod's status."""

from typing import NamedTuple

from webhook.policy.pod import Json, containers_of
from webhook.policy.probe_container import is_probe
from webhook.probe import termination


class Verdict(NamedTuple):
    container: str
    report: termination.Report  # a tenant's text, bounded and printable
    finished_at: str


def verdicts_of(pod: Json) -> list[Verdict]:
    """The latest verdict of each container that runs the probe. One that is starting over keeps its last."""
    probing = {container["name"] for container in containers_of(pod["spec"]) if is_probe(container)}
    status = pod.get("status") or {}
    verdicts = []
    for each in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        ended = (each.get("state") or {}).get("terminated") or (each.get("lastState") or {}).get("terminated")
        if each["name"] in probing and ended and (report := termination.parse(ended.get("message") or "")):
            verdicts.append(Verdict(each["name"], report, ended.get("finishedAt") or ""))
    return verdicts
