"""What doctor makes of a pod's status, its Events and the output of an exec."""

from types import SimpleNamespace

import pytest

from tests.support.pods import container, pod
from tests.unit.doctor.fake_cluster import NOW
from tests.unit.doctor.test_every_code import exited, running
from tests.unit.doctor.test_every_code import workload as doctor_job
from webhook.doctor.node.trials import suspecting
from webhook.doctor.pod import workload
from webhook.doctor.pod.gpu_access import reachability, running_gpu_containers
from webhook.doctor.pod.run import examine
from webhook.doctor.pod.status import diagnose
from webhook.doctor.reader import Reader
from webhook.faults.catalog.crashes import CRASH_CAUSES
from webhook.kube.client.api import ClusterError
from webhook.kube.client.pod_exec import Outcome
from webhook.kube.pod import PROBE_COMMAND
from webhook.probe import causes, termination
from webhook.probe.causes import CAUSES
from webhook.report.finding import Finding

PROBE = container("cuda-probe", gpus=1, command=PROBE_COMMAND, args=["--termination-log", "/dev/termination-log"])
INITIALIZING = {"state": {"waiting": {"reason": "PodInitializing"}}}
EARLY, LATE = "2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z"


def probed(probe=INITIALIZING, app=INITIALIZING, name="pod", node="gpu-1", **status):
    built = pod(container(gpus=1), name=name, initContainers=[PROBE], nodeName=node)
    built["metadata"] |= {"uid": name, "creationTimestamp": LATE, "ownerReferences": [{"uid": "job"}]}
    statuses = {
        "initContainerStatuses": [{"name": "cuda-probe", **probe}],
        "containerStatuses": [{"name": "app", **app}],
    }
    return built | {"status": {"phase": "Pending", **statuses, **status}}


def ended(cause, exit_code=81):
    return {"terminated": {"exitCode": exit_code, "message": termination.render(cause, "gpu-1")}}


def waiting(reason, message=""):
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def event(reason, message="", uid="pod", at=EARLY, **notes):
    annotations = {f"gpu-admission/{key}": value for key, value in notes.items()}
    fields = {"reason": reason, "message": message, "lastTimestamp": at}
    return {"metadata": {"annotations": annotations}, "involvedObject": {"uid": uid}, **fields}


def codes(findings):
    return [finding.code for finding in findings]


JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "train", "uid": "job"}}
PASSED = {"state": ended(causes.GPU_READY, 0)}
NO_HANDLER = event("FailedCreatePodSandBox", 'failed to get sandbox runtime: no runtime for "nvidia" is configured')
REFUSED = {"phase": "Failed", "reason": "UnexpectedAdmissionError"}


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (probed(), ["pod-starting"]),
        (probed({"state": ended(causes.DRIVER_HUNG)}), ["driver-hung"]),
        (probed(waiting("CrashLoopBackOff") | {"lastState": ended(causes.DRIVER_HUNG)}), ["driver-hung"]),
        (probed({"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}), ["pod-probe-killed"]),
        (probed(waiting("ImagePullBackOff")), ["pod-probe-image-pull"]),
        (probed(PASSED, waiting("ErrImagePull")), ["gpu-ready", "pod-image-pull"]),
        (probed(PASSED, waiting("CreateContainerConfigError")), ["gpu-ready", "pod-container-cannot-start"]),
        (probed(PASSED, {"state": {"terminated": {"exitCode": 1}}}), ["gpu-ready", "pod-container-failed"]),
        (probed(conditions=[{"type": "PodScheduled", "status": "False", "message": "0/3"}]), ["pod-unschedulable"]),
        (probed(**REFUSED, message="Allocate failed due to no healthy devices present"), ["pod-device-plugin-late"]),
        (probed(**REFUSED, message="requested number of devices unavailable"), ["pod-rejected-by-kubelet"]),
        (probed(phase="Failed", reason="Evicted"), ["pod-ended"]),
        (pod(container(gpus=1)) | {"status": {"phase": "Running"}}, ["pod-not-patched"]),
        (pod(container(), schedulingGates=[{"name": "queue"}]) | {"status": {}}, ["pod-gated", "pod-asks-no-gpu"]),
    ],
)
def test_each_state_has_its_own_cause(subject, expected):
    assert codes(diagnose(subject, [])) == expected


def test_a_sandbox_failure_counts_only_until_the_pod_gets_further():
    assert codes(diagnose(probed(), [NO_HANDLER])) == ["pod-no-runtime-handler"]
    assert codes(diagnose(probed(PASSED, phase="Running"), [NO_HANDLER])) == ["gpu-ready"]


def test_a_tenants_text_is_bounded_and_stays_text():
    (finding,) = diagnose(probed(waiting("ErrImagePull", "\x1b[2J\n{image}" * 100_000)), [])
    assert finding.message.isprintable()
    assert len(finding.message) < 1000


def test_many_pods_with_one_cause_are_reported_once():
    hung = [
        probed({"state": ended(causes.DRIVER_HUNG.seen(f"after {n} s"))}, name=f"train-{n}", node=f"gpu-{n % 2}")
        for n in range(50)
    ]
    family = workload.family_of(JOB, [*hung, probed(waiting("ErrImagePull"))])
    many, one = workload.summarise(workload.status_findings(family, []))
    assert many.message.startswith("50 pods (train-0, train-1, train-10 and 47 more) on 2 nodes (gpu-0, gpu-1): ")
    assert many.fix.endswith(f"only if that fails too: {causes.DRIVER_HUNG.fix}")
    assert one.code == "pod-probe-image-pull"


def test_a_pod_that_is_gone_is_told_from_its_event_and_is_no_error_once_another_runs():
    events = [event("GpuProbeFailed", uid="job", code="driver-hung", node="gpu-7", pod="old")]
    (gone,) = workload.summarise(workload.status_findings([JOB], events))
    assert (gone.code, gone.severity) == ("driver-hung", "error")
    assert gone.message.startswith("pod old on node gpu-7: ")
    later = workload.summarise(workload.status_findings([JOB, probed(PASSED, phase="Running")], events))
    assert [finding.severity for finding in later] == ["ok", "warning"]


def test_a_failure_to_create_pods_is_forgotten_once_one_is_created():
    events = [event("FailedCreate", "exceeded quota", uid="job")]
    assert codes(workload.creation_failures([JOB], events)) == ["workload-cannot-create-pods"]
    assert codes(workload.creation_failures([JOB, probed()], events)) == []


def test_only_running_gpu_containers_other_than_the_probe_are_entered():
    running = {"state": {"running": {}}}
    assert running_gpu_containers(probed(running)) == []
    assert [each["name"] for each in running_gpu_containers(probed(PASSED, running))] == ["app"]


@pytest.mark.parametrize(
    ("programs", "expected"),
    [
        ({"sh": Outcome(0, "")}, "gpu-reachable"),
        ({"sh": Outcome(2, "sh: 1: cannot open /dev/nvidiactl: Operation not permitted")}, "gpu-revoked"),
        ({"sh": Outcome(2, "sh: 1: cannot open /dev/nvidiactl: No such file")}, "gpu-device-absent"),
        ({"sh": Outcome(1, "sh: /dev/nvidiactl: Permission denied")}, "gpu-unreachable"),
        ({"sh": Outcome(None, "container is not running")}, "gpu-check-not-run"),
        ({"nvidia-smi": Outcome(255, "Failed to initialize NVML: Unknown Error")}, "gpu-revoked"),
        ({}, "gpu-check-no-tool"),
    ],
)
def test_the_gpu_is_checked_with_whatever_the_image_has(programs, expected):
    def run(command):
        return programs.get(command[0], Outcome(None, f'exec: "{command[0]}": executable file not found in $PATH'))

    assert reachability("app", run).code == expected


def test_an_outage_in_what_only_adds_detail_leaves_the_diagnosis():
    crashed = probed(PASSED, {"state": exited(1)})
    crashed["metadata"]["namespace"] = "ml"

    def fail(*_):
        raise ClusterError("try later", 503)

    api = SimpleNamespace(find=lambda _: crashed, get=fail, list=fail, text=fail)
    codes = {finding.code for finding in examine(Reader(api, "ml"), "pod", NOW)}
    assert {"pod-container-failed", "workload-partly-read"} <= codes


def test_a_refused_exec_is_said_once_for_all_containers():
    findings = doctor_job(running(2), executed=ClusterError("forbidden", 403))()
    assert [finding.code for finding in findings].count("gpu-check-not-allowed") == 1


def test_a_trial_can_confirm_each_crash_that_blames_the_node():
    blaming = [cause for cause in CRASH_CAUSES.values() if cause.owner == "node"]
    suspected = {suspecting(Finding("c", "error", ""), cause).suspects for cause in blaming}
    assert suspected - CAUSES.keys() == set()
