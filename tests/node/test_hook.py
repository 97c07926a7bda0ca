"""The inline probe in containers that state no command: the loader hook."""

import json
import shutil

import pytest

from tests.node.debian import unpacked
from tests.node.images import image_of, root_with_glibc
from tests.node.test_inline import LOCKED_DOWN, end, witnessed
from tests.support.control_plane import stored
from tests.support.pods import container, pod
from tests.support.waiting import wait_for
from tests.unit.probe.workloads import WITNESS_EXIT, build_starter, build_witness
from webhook.probe import termination

ENTRYPOINTS = {
    "binary": ["witness", "from the image"],
    "script": ["/bin/start", "from the image"],
    "static": ["starter", "child", "/bin/witness", "witness"],
    "musl": ["musl-witness"],
}


@pytest.fixture(scope="module")
def images(node):
    root = root_with_glibc(node.directory / "root-hook")
    build_witness(root / "bin/witness")
    build_starter(root / "bin/starter")
    (root / "bin/start").write_text("#!/bin/witness -an option\n")
    (root / "bin/start").chmod(0o755)
    musl = unpacked("musl", "musl-dev")
    (libraries,), (headers,) = musl.glob("usr/lib/*-linux-musl"), musl.glob("usr/include/*-linux-musl")
    (libc,) = musl.glob("lib/*-linux-musl/libc.so")
    shutil.copy(libc, root / "lib/ld-musl.so.1")
    link = ["-nostdlib", libraries / "Scrt1.o", "-Wl,--no-as-needed,--dynamic-linker=/lib/ld-musl.so.1"]
    build_witness(root / "bin/musl-witness", "-nostdinc", f"-I{headers}", *link, f"-L{libc.parent}", "-lc")
    for name, entrypoint in ENTRYPOINTS.items():
        node.import_image(image_of(root, f"localhost/hook-{name}:1", entrypoint=entrypoint))


@pytest.fixture
def start(installed, namespace, images):
    def start(kind, placement="inline", **fields):
        workload = container(gpus=1, image=f"localhost/hook-{kind}:1", securityContext=LOCKED_DOWN, **fields)
        annotations = {"gpu-admission/probe": placement}
        wanted = pod(workload, name=f"{kind}-{placement}", annotations=annotations, restartPolicy="Never")
        wanted["spec"]["hostname"] = "same"
        return stored(installed.create(wanted, namespace))

    return start


def findings(node, *arguments):
    return json.loads(node.cli(*arguments, "-o", "json").stdout)["findings"]


def test_hooked_and_bare_containers_match(node, namespace, start):
    for name, data in {"plain": {"WHO": "the world"}, "audited": {"LD_AUDIT": "/their-own.so"}}.items():
        settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}
        stored(node.create(settings, namespace))
    pairs = [
        [
            start(kind, placement, args=["", "--", "$(WHO)"], envFrom=[{"configMapRef": {"name": settings}}])
            for placement in ("none", "inline")
        ]
        for kind, settings in (("binary", "plain"), ("script", "audited"))
    ]
    expected = [{"argument the world", "Name:\twitness"}, {"variable LD_AUDIT=/their-own.so", "Name:\tstart"}]
    for pair, lines in zip(pairs, expected, strict=True):
        (bare, bare_log), (hooked, hooked_log) = (end(node, each) for each in pair)
        assert "gpu-admission" not in hooked_log
        assert witnessed(hooked_log) == witnessed(bare_log)
        assert {"argument from the image", "init 1", *lines} <= set(witnessed(bare_log))
        assert [(each["exitCode"], each.get("message")) for each in (bare, hooked)] == [(WITNESS_EXIT, None)] * 2


@pytest.fixture(scope="module")
def shell_image(node):
    """Its entrypoint writes two lines, and waits for a file."""
    root = root_with_glibc(node.directory / "root-hook-shell", "sh", "sleep")
    script = "exec >&2; echo one; echo two; while [ ! -e /dev/shm/done ]; do sleep 0.1; done"
    node.import_image(image_of(root, "localhost/hook-shell:1", entrypoint=["sh", "-c", script]))
    return "localhost/hook-shell:1"


def test_by_default_a_healthy_pods_log_is_a_bare_pods_and_the_launcher_knows_that_the_hook_ran(
    installed, namespace, shell_image
):
    node, ends = installed, []
    for name, annotations in ("bare", {"gpu-admission/probe": "none"}), ("probed", {}):
        wanted = pod(container(gpus=1, image=shell_image), name=name, annotations=annotations, restartPolicy="Never")
        started = node.wait_for_phase(stored(node.create(wanted, namespace)), "Running")
        wait_for(lambda: "two" in node.logs(started), what="the workload")  # noqa: B023
        run = ("exec", name, f"--namespace={namespace}", "--container=app", "--")
        if name == "probed":
            assert node.kubectl(*run, "/.gpu-admission/launch", "--hook-status").stdout.strip() == "ran"
        node.kubectl(*run, "sh", "-c", "(sleep 1; : >/dev/shm/done) >/dev/null 2>&1 &")
        ended, log = end(node, started)
        ends.append((ended["exitCode"], ended.get("message"), log))
    assert ends == [(0, None, "one\ntwo\n")] * 2


def test_by_default_a_pod_with_no_driver_stops_before_its_entrypoint(installed, namespace, shell_image):
    wanted = pod(container(gpus=1, image=shell_image), restartPolicy="Never")
    with installed.gpu_fault(driver=False, device_files=False):
        ended, log = end(installed, stored(installed.create(wanted, namespace)))
    assert (ended["exitCode"], log.count("\n"), termination.parse(ended["message"]).code) == (
        82,
        1,
        "driver-not-injected",
    )


def test_a_broken_gpu_stops_an_entrypoint_that_can_be_hooked_and_the_others_are_reported(node, namespace, start):
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuCtxSynchronize:214"}):
        pods = {kind: start(kind, terminationMessagePath="/dev/$(last) words") for kind in ENTRYPOINTS}
        ends = {kind: end(node, started) for kind, started in pods.items()}
    for ended, log in ends["binary"], ends["script"]:
        assert (ended["exitCode"], witnessed(log)) == (81, []), log
        assert termination.parse(ended["message"]).code == "hardware-error"
    for ended, log in ends["static"], ends["musl"]:
        assert (ended["exitCode"], {line.split()[0] for line in log.splitlines()}) == (WITNESS_EXIT, {"witness"}), log
    assert "LD_AUDIT" not in ends["static"][1]

    def pods_with_our_event():
        events = stored(node.api.get(f"/api/v1/namespaces/{namespace}/events"))["items"]
        return {each["involvedObject"]["name"] for each in events if each["reason"] == "GpuProbeFailed"}

    wait_for(lambda: pods_with_our_event() == {"binary-inline", "script-inline"}, what="the Events", interval=0.5)
    # The static one has ended, so nobody can ask it whether the hook ran.
    for name, code in ("script-inline", "hardware-error"), ("static-inline", "probe-hook-unknown"):
        assert code in [each["code"] for each in findings(node, "doctor", name, "-n", namespace)]
    audited = findings(node, "audit", "-n", namespace)
    assert {(each["owner"], each["code"]) for each in audited if "owner" in each} == {
        ("Pod/binary-inline", "probes-failed"),
        ("Pod/script-inline", "probes-failed"),
        ("Pod/static-inline", "probes-silent"),
        ("Pod/musl-inline", "probes-silent"),
    }
