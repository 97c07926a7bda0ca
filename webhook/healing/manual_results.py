"""What the trials of `nodes --test` show, for each GPU and for the node."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from webhook.faults.node.trials import fix_for, outcome_of
from webhook.faults.pod.reports import seconds_of
from webhook.faults.pod.verdicts import ending_of, reason_of, statuses_of, waiting_of
from webhook.kube.pods import ContainerStatus, StoredPod

Outcome = Literal["passed", "failed", "held", "busy", "untested"]

BUSY = "not tested: another pod has it"


class GpuResult(NamedTuple):
    node: str
    resource: str
    result: Outcome
    detail: str = ""
    code: str = ""
    gpu: str = ""  # as the probe names it, which it does only for a failure


def result_of(
    node: str, resource: str, pod: StoredPod, peers: Iterable[StoredPod], *, may_wait: bool
) -> GpuResult | None:
    """None while there is no result yet. `peers` are the trials for the same node and resource."""
    state, code, gpu = outcome_of(pod)
    status, container = pod.get("status") or {}, _container_of(pod)
    found = GpuResult(node, resource, "untested", code=code, gpu=gpu)
    if state in ("held", "refused"):
        return found._replace(result="failed")
    freed = [seconds_of(at) for peer in peers if peer is not pod and (at := _freed_at(peer))]
    if freed and (started := status.get("startTime")) and seconds_of(started) >= min(freed):
        return found._replace(result="busy", detail=BUSY)  # it got the GPU that another trial had just tested
    if state == "passed":
        return found._replace(result="passed")
    if state == "unsure":
        return found._replace(detail=f"the probe could not tell: {fix_for(code) or 'it gave no known verdict'}")
    if state in ("useless", "killed"):
        reason = reason_of(status) or reason_of(waiting_of(container)) or reason_of(ending_of(container))
        return found._replace(detail=f"the trial could not run: {reason}")
    for condition in () if may_wait else status.get("conditions") or ():
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            if f"Insufficient {resource}" in (condition.get("message") or ""):
                return found._replace(result="busy", detail=BUSY)
            return found._replace(detail=f"the trial cannot be scheduled: {reason_of(condition)}")
    return None


def state_after(results: Sequence[GpuResult]) -> Literal["ok", "suspect", "faulty"]:
    """`suspect` if the test could not tell: no GPU passed, or a free one gave no verdict."""
    outcomes = {it.result for it in results}
    if outcomes & {"failed", "held"}:
        return "faulty"
    return "ok" if "passed" in outcomes and "untested" not in outcomes else "suspect"


def _freed_at(pod: StoredPod) -> str | None:
    has_exited = (pod.get("status") or {}).get("phase") == "Succeeded"
    return ending_of(_container_of(pod)).get("finishedAt") if has_exited else None


def _container_of(pod: StoredPod) -> ContainerStatus:
    return next(iter(statuses_of(pod)), None) or {}
