"""`mutate` and `check` as they follow each other in a pipe."""

import json
import subprocess

from tests.support.pods import example, gpu_pod
from tests.support.webhook import COMMAND


def run(command, text):
    return subprocess.run([*COMMAND, command, "-"], input=text, capture_output=True, text=True)


def test_check_finds_nothing_left_to_change_in_what_mutate_printed():
    done = run("check", run("mutate", json.dumps(example("training"))).stdout)
    assert (done.returncode, "would" in done.stdout) == (0, False)


def test_mutate_leaves_a_custom_resource_that_only_lists_containers():
    runtime = gpu_pod() | {"apiVersion": "serving.kserve.io/v1alpha1", "kind": "ServingRuntime"}
    done = run("mutate", json.dumps(runtime))
    assert json.loads(done.stdout) == runtime
    assert "is no pod or template" in done.stderr
