"""A healthy cluster in memory, for doctor's checks to read. A test passes in only the parts that it breaks."""

from base64 import b64encode
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

from webhook.doctor.cluster.run import walk
from webhook.doctor.node.gather import Known
from webhook.doctor.probe_logs import LogHeads
from webhook.doctor.reader import RefusedError
from webhook.faults.node.trials import SWEEP_ANNOTATION, TRIAL_LABEL
from webhook.faults.pod.events import LOST_REASON, probe_annotations
from webhook.healing.trial_pod import trial_pod
from webhook.pki.certificates import new_authority
from webhook.policy.cluster.facts import RuntimeClass
from webhook.policy.config import Config
from webhook.policy.engine import decide

NOW = datetime(2030, 1, 1, tzinfo=UTC)
GPU = {"nvidia.com/gpu": "1"}
REFUSED = RefusedError("you may not")


def ago(**duration):
    return (NOW - timedelta(**duration)).isoformat()


def node(name="gpu-1", allocatable=GPU, labels=None, taint=None, **status):
    taints = [{"key": taint, "effect": "NoSchedule"}] if taint else []
    metadata = {"name": name, "labels": labels or {}}
    return {"metadata": metadata, "spec": {"taints": taints}, "status": {"allocatable": allocatable, **status}}


def namespace(labels):
    return {"metadata": {"name": "ml", "labels": labels, "creationTimestamp": ago(days=9)}}


def registration(days_left=30):
    authority = new_authority(NOW - timedelta(days=50), timedelta(days=50 + days_left))
    service = {"namespace": "system", "name": "gpu-admission", "path": "/mutate"}
    entry = {
        "clientConfig": {"service": service, "caBundle": b64encode(authority.certificate_pem).decode()},
        "namespaceSelector": {"matchLabels": {"gpu-admission/mode": "enforce"}},
    }
    return {"metadata": {"creationTimestamp": ago(days=9)}, "webhooks": [entry]}


def stored(pod, phase="Pending", **status):
    """The pod as the API server lists it, an hour after the scheduler put it on gpu-1."""
    metadata = pod["metadata"] | {"namespace": "ml", "uid": pod["metadata"]["name"], "creationTimestamp": ago(hours=1)}
    spec = {"nodeName": "gpu-1", **pod["spec"]}
    return pod | {"metadata": metadata, "spec": spec, "status": {"phase": phase, **status}}


def trial(state=None, phase="Running", namespace="system", slot=0):
    """One of the healer's, on gpu-1. `state` is that of its container."""
    built = stored(trial_pod(f"trial-{slot}", "gpu-1", "nvidia.com/gpu", (), Config()), phase)
    built["metadata"]["namespace"] = namespace
    built["metadata"]["annotations"][SWEEP_ANNOTATION] = f"nvidia.com/gpu {slot} 1 1 1"
    built["status"]["containerStatuses"] = [{"name": "trial", "state": state or {"running": {}}}]
    return built


def gpu_lost(code="gpu-lost", pod="pod", node="gpu-1", minutes_ago=30):
    """Our Event for a pod whose watch failed."""
    metadata = {"namespace": "ml", "annotations": probe_annotations(node, code, pod)}
    return {"metadata": metadata, "reason": LOST_REASON, "lastTimestamp": ago(minutes=minutes_ago)}


def patched(pod, **probe):
    return decide(pod, "ml", Config.model_validate({"probe": probe})).pod


def doctor(source, config=None, has_secret=lambda *_: False):
    """The findings of `doctor` with no argument."""
    return list(walk(source, config or Config(), NOW, has_secret, None, partial(source.trials, "system")))


def known(nodes=None):
    return Known(Config(), nodes, None, tuple)


class FakeCluster:
    """A `Source`. Each keyword replaces what the method of that name returns; an exception is raised instead."""

    def __init__(self, **answers):
        self.calls = Counter()
        self._answers = {
            "nodes": [node()],
            "namespaces": [namespace({"gpu-admission/mode": "enforce"})],
            "runtime_classes": {"nvidia": RuntimeClass("nvidia")},
            "registration": registration(),
            "dry_run": {"metadata": {"labels": {"gpu-admission/mutated": "true"}}},
            **dict.fromkeys(["resource_slices", "daemon_sets", "pods", "events", "endpoint_slices"], ()),
            "unhealthy_events": (),
            "warnings_of": (),
            "cluster_policies": (),
            "nvidia_drivers": (),
            "device_taint_rules": (),
            "dra_resources": {},
            "minor_version": 34,
            "claims": {},
            "claim_templates": {},
            **answers,
        }

    def __getattr__(self, name):
        def answer(*_):
            self.calls[name] += 1
            if isinstance(self._answers[name], Exception):
                raise self._answers[name]
            return self._answers[name]

        return answer

    def failed_pods(self):
        return [pod for pod in self._answers["pods"] if pod["status"].get("phase") == "Failed"]

    def pods_of(self, daemon_set):
        return daemon_set.get("pods", ())

    def trials(self, namespace):
        if "trials" in self._answers:
            return self.__getattr__("trials")()
        return [pod for pod in self.pods(TRIAL_LABEL) if pod["metadata"]["namespace"] == namespace]

    def log_heads(self, logs):
        """The answer `log` is every container's, or a dict of them by pod."""
        log = self._answers.get("log", "")
        if isinstance(log, Exception):
            return LogHeads({}, str(log))
        return LogHeads({it: log.get(it.pod, "") if isinstance(log, dict) else log for it in logs}, "")

    def log_tail(self, *_):
        return self._answers.get("log_tail", "")

    def pods(self, labels):
        key, wanted = labels.removeprefix("!"), not labels.startswith("!")
        return [pod for pod in self._answers["pods"] if (key in pod["metadata"].get("labels", {})) == wanted]
