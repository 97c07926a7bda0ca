"""What the trials of `nodes --test` show, for each GPU and for the node."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from webhook.faults.node.trials import Trial
from webhook.faults.pod.reports import seconds_of
from webhook.faults.pod.verdicts import ending_of, reason_of, statuses_of, waiting_of
from webhook.kube.pods import StoredPod

Outcome = Literal["passed", "failed", "held", "busy", "untested"]

BUSY = "not tested: another pod has it"


class GpuResult(NamedTuple):
    node: str
    resource: str
    result: Outcome
    detail: str = ""
    code: str = ""
    gpu: str = ""  # as the probe names it, which it does only for a failure


def result_of(trial: Trial, pod: StoredPod, peers: Iterable[Trial], *, may_wait: bool) -> GpuResult | None:
    """Returns None while there is no result yet. `peers` are the other trials for the same node and resource."""
    status = pod.get("status") or {}
    found = GpuResult(trial.node, trial.resource, "untested", code=trial.code, gpu=trial.gpu)
    if trial.state in ("held", "refused"):
        return found._replace(result="failed")
    freed = [peer.since for peer in peers if peer.state in ("passed", "unsure")]
    if freed and (started := status.get("startTime")) and seconds_of(started) >= min(freed):
        return found._replace(result="busy", detail=BUSY)  # it got the GPU that another trial had just tested
    if trial.state == "passed":
        return found._replace(result="passed")
    if trial.state == "unsure":
        return found._replace(detail=f"the probe could not tell: {trial.fix or 'it gave no known verdict'}")
    if trial.state in ("useless", "killed"):
        states = [state for it in statuses_of(pod) for state in (waiting_of(it), ending_of(it))]
        reason = reason_of(status) or next(filter(None, map(reason_of, states)), "")
        return found._replace(detail=f"the trial could not run: {reason}")
    if trial.waits_for_gpu and not may_wait:
        return found._replace(result="busy", detail=BUSY)
    for condition in () if may_wait else status.get("conditions") or ():
        if (condition["type"], condition["status"]) == ("PodScheduled", "False"):
            return found._replace(detail=f"the trial cannot be scheduled: {reason_of(condition)}")
    return None


def state_after(results: Sequence[GpuResult]) -> Literal["ok", "suspect", "faulty"]:
    """`suspect` if the test could not tell: no GPU passed, or a free one gave no verdict."""
    outcomes = {it.result for it in results}
    if outcomes & {"failed", "held"}:
        return "faulty"
    return "ok" if "passed" in outcomes and "untested" not in outcomes else "suspect"
