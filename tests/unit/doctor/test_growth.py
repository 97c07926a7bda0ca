"""Ten times the input takes about ten times the work. A quadratic step would approach a hundred."""

import json
import sys
from itertools import count

import pytest

from tests.support.pods import container, pod
from tests.unit.doctor.fake_cluster import ago, context, patched, stored
from webhook.doctor.audit import Audit
from webhook.doctor.pod.gpu_access import running_gpu_containers
from webhook.doctor.pod.inline_probe import logs_to_read
from webhook.doctor.pod.status import diagnose
from webhook.doctor.pod.workload import creation_failures
from webhook.lint.run import check_manifests
from webhook.policy.cluster.facts import NO_CLUSTER
from webhook.policy.config import Config
from webhook.probe import causes, termination
from webhook.workloads.read.files import read_inputs


def exposing_pod(size):
    return pod(*(container(f"c{number}", 1, {"NVIDIA_VISIBLE_DEVICES": "all"}) for number in range(size)))


def crashing_pod(size):
    built = patched(pod(container(gpus=1, command=["train"]), annotations={"gpu-admission/probe": "inline"}))
    apps = built["spec"]["containers"] = [built["spec"]["containers"][0] | {"name": f"c{n}"} for n in range(size)]
    ended = {"terminated": {"exitCode": 81, "message": termination.render(causes.DRIVER_HUNG, "")}}
    statuses = [{"name": app["name"], "state": {"running": {}}, "lastState": ended} for app in apps]
    return stored(built, containerStatuses=statuses)


def checking_denied_annotations(size, folder):
    """Unlike containers, these have no limit, so there can be enough for a cheap quadratic step to show."""
    annotations = {f"cdi.k8s.io/x{number}": "nvidia.com/gpu=all" for number in range(5 * size)}
    (folder / "pod.json").write_text(json.dumps(pod(container(gpus=1), annotations=annotations)))
    inputs, config = read_inputs([str(folder)], print).documents, Config(deny=["device-list-by-annotation"])
    return lambda: [finding for finding in check_manifests(inputs, config, NO_CLUSTER).findings if finding.denied]


def diagnosing_containers(size, _):
    subject = crashing_pod(size)
    return lambda: logs_to_read(subject) and running_gpu_containers(subject) and diagnose(subject, [])


def auditing_containers(size, _):
    subject = stored(exposing_pod(size))

    def run():
        audit = Audit(context(Config(deny=["visible-devices-override"])))
        audit.add(subject)
        return audit.owners[0].reported()

    return run


def jobs_that_cannot_create_pods(size, _):
    family = [{"kind": "Job", "metadata": {"name": str(number), "uid": str(number)}} for number in range(size)]
    failure = {"reason": "FailedCreate", "lastTimestamp": ago(minutes=1)}
    events = [failure | {"involvedObject": job["metadata"]} for job in family]
    return lambda: list(creation_failures(family, events))


@pytest.mark.parametrize(
    "prepare", [checking_denied_annotations, diagnosing_containers, auditing_containers, jobs_that_cannot_create_pods]
)
def test_the_work_grows_in_step_with_the_input(prepare, tmp_path):
    def lines_run(size):
        run, lines, earlier_tracer = prepare(size, tmp_path), count(), sys.gettrace()

        def tracer(*_):
            next(lines)
            return tracer

        run()  # fills the caches, which would count against the smaller input only
        sys.settrace(tracer)
        try:
            assert len(run()) >= size
        finally:
            sys.settrace(earlier_tracer)
        return next(lines)

    assert lines_run(400) < 12 * lines_run(40)
