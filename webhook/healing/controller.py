"""The healer's loop: look at the cluster, plan, and carry the plan out."""

import logging
import time
from http import HTTPStatus
from typing import Protocol

from webhook.faults.event_writer import EventWriter, Notice
from webhook.faults.node.trials import SWEEP_ANNOTATION
from webhook.faults.pod.events import EVICTED_REASON, HEALING_KIND, NOT_EVICTED_REASON
from webhook.faults.pod.reports import GpuPod
from webhook.healing import announcements, node_marks
from webhook.healing.plan import plan
from webhook.healing.trial_pod import trial_name
from webhook.healing.trial_pods import TrialPods
from webhook.healing.watches import HealerView
from webhook.healing.world import Action, Announce, Create, Delete, Evict, Memory, SetCondition, SetTaint, World
from webhook.jobs import JobGroup, LastError, Loop, doubling, log_crash
from webhook.kube.client.api import Api, ClusterError
from webhook.policy.config import Config

log = logging.getLogger(__name__)

TICK_SECONDS = 2.0  # for the steps that time alone brings; a change in the cluster wakes the loop at once
_GAP_SECONDS = 0.25  # between two rounds, for the watches to show what the last one did
_RETRY_SECONDS = doubling(0.5, 30)


class Observer(Protocol):
    def saw(self, world: World, passed_over: list[str]) -> None: ...
    def swept(self) -> None: ...
    def evicted(self, outcome: str) -> None: ...


class Healer(JobGroup):
    def __init__(self, api: Api, namespace: str, config: Config, events: EventWriter, observer: Observer) -> None:
        super().__init__()
        self.config = config  # may be replaced at any time
        self._api, self._namespace, self._events, self._observer = api, namespace, events, observer
        self._memory, self._last_error = Memory(), LastError()
        self._loop = self.include(Loop("healer", self._round, log_crash, _RETRY_SECONDS, _GAP_SECONDS))
        self.view = self.include(HealerView(api, namespace, self._loop.wake))

    def _round(self) -> float | None:
        if not self.view.is_synced:  # with part of the picture, a missing node would look like one that is gone
            return TICK_SECONDS
        config = self.config
        world = self.view.world(config)
        actions, self._memory, passed_over = plan(world, config, self._memory, time.time())
        self._observer.saw(world, passed_over)
        trials, errors = TrialPods(self._api, self._namespace, config), []
        for action in actions:
            try:
                self._carry_out(action, trials)
            except ClusterError as error:  # one refusal must not hold up the rest, least of all a release
                errors.append(error)
        if errors := [error for error in errors if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)]:
            if self._last_error.record(errors[0]):
                log.error("healing step failed; retrying", extra={"error": str(errors[0])})
            return None
        self._last_error.clear()
        return TICK_SECONDS

    def _carry_out(self, action: Action, trials: TrialPods) -> None:
        match action:
            case Create(node, resource, slot, sweep):
                pod = trials.build(trial_name(node.name, resource, slot), node.name, resource)
                record = resource, slot, sweep.number, sweep.attempt, sweep.allocatable
                pod["metadata"]["annotations"][SWEEP_ANNOTATION] = " ".join(map(str, record))
                if trials.create(pod) and slot == 0:
                    self._observer.swept()
                    log.info("sweeping", extra={"node": node.name, "resource": resource, "attempt": sweep.attempt})
            case Delete(trial):
                trials.delete(trial.name, trial.uid)
            case Evict(pod):
                self._evict(pod)
            case SetTaint(node, is_on):
                node_marks.set_taint(self._api, node.name, is_on=is_on)
                log.info("tainted" if is_on else "untainted", extra={"node": node.name})
            case SetCondition(node, code):
                node_marks.set_condition(self._api, node.name, code)
            case Announce(node, reason, identity, message):
                subject = {"apiVersion": "v1", "kind": "Node", "name": node.name, "uid": node.uid}
                notice = Notice(HEALING_KIND, reason, "default", subject, identity, message)
                self._events.submit(notice._replace(is_warning=reason == announcements.HELD))

    def _evict(self, pod: GpuPod) -> None:
        """Through the Eviction API alone, which applies disruption budgets. We have no right to delete the pod."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.name},
            # If its status has changed since we judged it, its workload may have started.
            "deleteOptions": {"preconditions": {"uid": pod.uid, "resourceVersion": pod.version}},
        }
        outcome, reason = "evicted", EVICTED_REASON
        message = f"evicted to let our trial test the GPU on which it failed with {pod.code}; its workload never ran"
        try:
            self._api.create(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction", eviction)
        except ClusterError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # it has gone or changed, so judge it again
                self._memory.evicted_at.pop(pod.controller, None)
                return
            outcome, reason = "refused", NOT_EVICTED_REASON
            message = f"it keeps a GPU on which it fails with {pod.code}; delete it to have that GPU tested: {error}"
        self._observer.evicted(outcome)
        log.info("eviction", extra={"outcome": outcome, "namespace": pod.namespace, "pod": pod.name, "node": pod.node})
        subject = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
        self._events.submit(Notice(HEALING_KIND, reason, pod.namespace, subject, pod.uid, message))
