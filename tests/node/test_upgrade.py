"""From release 0.2.0 to this checkout and back, as docs/how-to/install.md has it, while GPU pods keep arriving."""

import json
import warnings

import pytest

from tests.node.installs import ENFORCE, booted, import_product, wait_until_patching
from tests.node.node import PATIENCE
from tests.node.released_image import released_code, write_image
from tests.node.traffic import Traffic, replicas, wait_until_replaced
from tests.support.chart import CHART, NAME, NAMESPACE, RELEASED_CHART
from tests.support.control_plane import stored
from tests.support.pods import container, gpu_pod, pod
from tests.support.waiting import wait_for
from webhook import __version__

OLD_IMAGE, NEW_IMAGE = "localhost/gpu-admission:0.2.0", f"localhost/gpu-admission:{__version__}"
FLAGS = (f"--namespace={NAMESPACE}", "--wait", "--timeout=4m")
STATES_INIT = "states-init"
VALUES = {
    "failurePolicy": "Fail",
    "config": {"overrides": [{"namespaces": [STATES_INIT], "probe": {"placement": "init"}}]},
}
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": NAME, "namespace": NAMESPACE}}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Not the shared one, which may have the chart installed."""
    with booted(tmp_path_factory.mktemp("node")) as running:
        import_product(running)
        if not (code := released_code("d9a9ca4")):
            warnings.warn("NOT TESTED: d9a9ca4's server, which git lacks here; its chart runs today's", stacklevel=1)
        archive = running.directory / "disk" / "released.tar"
        write_image(archive, OLD_IMAGE, code)
        running.import_image(archive)
        archive.unlink()
        running.namespace(ENFORCE, STATES_INIT)
        running.helm(
            "install", NAME, RELEASED_CHART, "--create-namespace", "--values=-", *FLAGS, stdin=json.dumps(VALUES)
        )
        wait_until_patching(running)
        yield running


@pytest.fixture
def traffic(node, namespace):
    traffic = Traffic(node, namespace)
    traffic.start()
    yield traffic
    traffic.done.set()
    traffic.join()


def start_workload(node, namespace, name):
    main = container(gpus=1, image="localhost/cudaish:1", command=["sleep", "inf"])
    created = stored(node.create(pod(main) | {"metadata": {"name": name}}, namespace))
    return node.wait_for_phase(created, "Running")


def probe_of(patched):
    """The image of our init container, and whether that holds a GPU, as it does under `init`."""
    probe = patched["spec"]["initContainers"][0]
    return probe["image"], "nvidia.com/gpu" in probe["resources"].get("limits", {})


def runs_todays_server(node):
    """By a watch that 0.2.0 lacks."""
    metrics = node.api.get(f"{node.path(replicas(node)[0])}:8080/proxy/metrics").raise_for_status()
    return 'resource="limitranges"' in metrics.text


def change(node, traffic, *command):
    old = replicas(node)
    node.helm(*command, *FLAGS)
    wait_until_replaced(node, old)
    traffic.lost_nothing_across(command[0])


def test_no_admission_fails_and_no_workload_restarts_across_an_upgrade_and_its_rollback(node, namespace, traffic):
    keys = node.get(SECRET)["data"]
    before = start_workload(node, namespace, "before")
    traffic.lost_nothing_across("the old release")
    assert probe_of(before) == (OLD_IMAGE, True)
    assert runs_todays_server(node) == (released_code("d9a9ca4") is None)

    pinned = node.helm(
        "upgrade", NAME, CHART, "--reuse-values", f"--set=config.probe.image={OLD_IMAGE}", *FLAGS, check=False
    )
    assert pinned.returncode
    assert (
        f"update it to {__version__}, or keep the old behaviour with --set config.probe.placement=init" in pinned.stderr
    )

    change(node, traffic, "upgrade", NAME, CHART, "--reuse-values")
    assert runs_todays_server(node)
    wait_for(lambda: probe_of(traffic.latest) == (NEW_IMAGE, False), PATIENCE, "the new probe image and placement")
    assert probe_of(stored(node.create(gpu_pod(), STATES_INIT, dry_run=True))) == (NEW_IMAGE, True)
    after = start_workload(node, namespace, "after")

    change(node, traffic, "rollback", NAME)
    wait_for(lambda: probe_of(traffic.latest) == (OLD_IMAGE, True), PATIENCE, "the old probe image and placement")

    assert node.get(SECRET)["data"] == keys
    for workload in (before, after):
        assert node.get(workload)["status"]["containerStatuses"] == workload["status"]["containerStatuses"]
    print(f"{traffic.admitted} pods admitted")
