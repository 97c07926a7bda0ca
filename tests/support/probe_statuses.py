"""Play the kubelet's part in the status of a pod that has our probe."""

from datetime import UTC, datetime, timedelta

from webhook.probe import termination
from webhook.probe.causes import CAUSES
from webhook.probe.main import EXIT_CODES

GPU = "GPU-8f6e2a1c-5b0d-4c3e-9a47-d21f0e6b7c58 at 0000:3b:00.0"


def stamp(at, seconds_ago=0):
    return (at - timedelta(seconds=seconds_ago)).isoformat(timespec="seconds")


def probe_ended(code, *, phase="Failed", seconds=10, at=None, exit_code=None, restarts=0, container="cuda-probe"):
    """A probe that ran for `seconds`, as soon as its pod started. In a Pending pod, a failed one waits to run again."""
    at, cause = at or datetime.now(UTC), CAUSES[code]
    exit_code = (EXIT_CODES[cause.owner] if cause.verdict == "failed" else 0) if exit_code is None else exit_code
    times = {"startedAt": stamp(at, seconds), "finishedAt": stamp(at)}
    run = {"terminated": {"exitCode": exit_code, "message": termination.render(cause, "node", GPU), **times}}
    is_retried = exit_code and phase == "Pending"
    states = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": run} if is_retried else {"state": run}
    status = {"name": container, "image": "i", "imageID": "", "ready": False, "restartCount": restarts, **states}
    started = {} if restarts else {"startTime": times["startedAt"]}
    return {"status": {"phase": phase, "initContainerStatuses": [status], **started}}


def inline_ended(code, *, is_retried=False, container="app", **options):
    """The same for a probe inside the workload's container, where the default placement puts it."""
    status = probe_ended(code, phase="Pending" if is_retried else "Failed", container=container, **options)["status"]
    status["containerStatuses"] = status.pop("initContainerStatuses")
    return {"status": status | ({"phase": "Running"} if is_retried else {})}


def watch_failed(pod, name="unhealthy"):
    """The kubelet's Event for a watch that found its GPU gone."""
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name},
        "involvedObject": {"kind": "Pod", **{key: pod["metadata"][key] for key in ("name", "namespace", "uid")}},
        "reason": "Unhealthy",
        "message": f"Liveness probe failed: {termination.render(CAUSES['device-revoked'], '')}",
    }
