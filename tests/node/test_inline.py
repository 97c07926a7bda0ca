"""The probe in the workload's own container: it sees that image's faults, and changes nothing else."""

import shutil
import subprocess

import pytest

from tests.node.images import image_of
from tests.node.installs import import_product, temporary_namespace
from tests.node.product_image import BASE, debian_image
from tests.support import nvidia
from tests.support.control_plane import stored
from tests.support.pods import container, pod
from tests.unit.probe.workloads import CLASHING_LIBRARIES, WITNESS_EXIT, build_preload, build_witness
from webhook import __version__
from webhook.probe import termination

NO_LIBC = "localhost/no-libc:1"
ARBITRARY_UID = 1000680000  # from a range such as OpenShift assigns
LOCKED_DOWN = {"runAsUser": ARBITRARY_UID, "readOnlyRootFilesystem": True, "capabilities": {"drop": ["ALL"]}}
CONFLICTS = {"PYTHONHOME": "/app", "LD_PRELOAD": "/app/aborts-python.so", "LD_LIBRARY_PATH": "/app"}


@pytest.fixture(scope="module")
def static_witness(tmp_path_factory):
    return build_witness(tmp_path_factory.mktemp("witness") / "witness", "-static")


@pytest.fixture(scope="module")
def new_root(node, static_witness):
    """The files of an image that holds one static program."""

    def new_root(name):
        root = node.directory / f"root-{name}"
        (root / "bin").mkdir(parents=True)
        shutil.copy(static_witness, root / "bin")
        return root

    return new_root


@pytest.fixture(scope="module")
def app(node, new_root):
    """Imports both images, and gives a directory for /app. On Debian's PATH, its witness links to Debian's libc."""
    node.import_image(debian_image())
    node.import_image(image_of(new_root("no-libc"), NO_LIBC))
    folder = node.directory / "app"
    folder.mkdir()
    build_witness(folder / "witness")
    build_preload(folder / "aborts-python.so", "abort()")
    for name in CLASHING_LIBRARIES:
        (folder / name).write_text("not a library")
    return folder


@pytest.fixture
def start(installed, namespace):
    def start(placement, workload, **spec):
        annotations = {"gpu-admission/probe": placement}
        wanted = pod(workload, name=placement, annotations=annotations, restartPolicy="Never", hostname="same", **spec)
        return stored(installed.create(wanted, namespace))

    return start


def end(node, started):
    """The workload's final state, and its log."""
    ended = node.wait_for_phase(started, "Succeeded", "Failed")
    return ended["status"]["containerStatuses"][0]["state"]["terminated"], node.logs(ended)


def witnessed(log):
    """Less what differs between any two pods: which GPU, and the order of the variables."""
    lines = [line.removeprefix("witness ") for line in log.splitlines() if line.startswith("witness ")]
    lines = [line for line in lines if not line.startswith("variable STAND_IN_PHYSICAL=")]  # each pod has its own GPU
    variables = [line for line in lines if line.startswith("variable ")]
    return [line for line in lines if line not in variables] + sorted(each.partition("=GPU-")[0] for each in variables)


@pytest.mark.parametrize("hostile", [False, True], ids=["plain", "locked-down-and-conflicting"])
@pytest.mark.parametrize(("base", "path"), [(BASE, "/usr/bin:/app"), (NO_LIBC, "/bin")], ids=["debian", "no-libc"])
def test_wrapped_and_bare_containers_match(node, namespace, start, app, base, path, hostile):
    workload = container(
        gpus=1,
        image=base,
        env={"PATH": path, "WHO": "the world", **(CONFLICTS if hostile else {})},
        command=["witness", "$(WHO)", "$$(WHO)", "--"],
        args=["", "$(UNSET)", "to $(WHO)"],
        workingDir="/app",
        stdin=True,
        stdinOnce=True,
        securityContext=LOCKED_DOWN if hostile else {},
        volumeMounts=[{"name": "app", "mountPath": "/app", "readOnly": True}],
    )
    volumes = [{"name": "app", "hostPath": {"path": str(app)}}]
    pods = [start(placement, workload, volumes=volumes) for placement in ("none", "inline")]
    for each in pods:
        node.wait_for_phase(each, "Running")
        node.kubectl("attach", "--stdin", each["metadata"]["name"], f"--namespace={namespace}", stdin="hello\n")
    (bare, bare_log), (wrapped, wrapped_log) = (end(node, each) for each in pods)

    assert "gpu-admission" not in bare_log + wrapped_log
    assert witnessed(wrapped_log) == witnessed(bare_log)
    expected = {"argument the world", "argument $(WHO)", "init 1", "cwd /app", "input hello", "has children 0"}
    assert expected <= set(witnessed(bare_log))
    assert [(each["exitCode"], each.get("message")) for each in (bare, wrapped)] == [(WITNESS_EXIT, None)] * 2


@pytest.mark.parametrize(
    ("folder", "library", "through", "code"),
    [
        ("lib64/stubs", nvidia.stub_library, "variable", "stub-library"),
        ("lib64/stubs", nvidia.stub_library, "cache", "stub-library"),
        ("compat", lambda: nvidia.real_driver() / "libcuda.so.1", "variable", "compat-library-unsuitable"),
    ],
    ids=["stub", "stub-in-ld.so.cache", "cuda-compat"],
)
def test_a_library_that_shadows_the_driver_is_warned_of(node, start, new_root, folder, library, through, code):
    name, folder = f"{code}-{through}", f"/usr/local/cuda/{folder}"
    root, image = new_root(name), f"localhost/{name}:1"
    (root / folder[1:]).mkdir(parents=True)
    shutil.copy(library(), root / folder[1:] / "libcuda.so.1")
    if through == "cache":
        (root / "etc").mkdir()
        subprocess.run(["/sbin/ldconfig", "-r", root, folder], check=True)
    node.import_image(image_of(root, image, [f"LD_LIBRARY_PATH={folder}"] if through == "variable" else []))
    # Not as root, or NVIDIA's real driver would try to set the machine up.
    workload = container(gpus=1, image=image, command=["witness"], securityContext=LOCKED_DOWN)
    ended, log = end(node, start("inline", workload))
    report = termination.parse_log(log)
    assert (ended["exitCode"], ended.get("message"), log.count("gpu-admission probe")) == (WITNESS_EXIT, None, 1), log
    assert (report.verdict, report.code, report.owner) == ("inconclusive", code, "pod")
    assert f"{folder}/libcuda.so.1" in report.message


def test_a_command_that_mends_its_library_path_runs_in_spite_of_a_stub(node, start, app):
    (app / "stubs").mkdir(exist_ok=True)
    shutil.copy(nvidia.stub_library(), app / "stubs/libcuda.so.1")
    (app / "cuda.py").write_text("import ctypes; print('cuInit gave', ctypes.CDLL('libcuda.so.1').cuInit(0))")
    script = "unset LD_LIBRARY_PATH; exec python3 /app/cuda.py"
    mounts, volumes = [{"name": "app", "mountPath": "/app"}], [{"name": "app", "hostPath": {"path": str(app)}}]
    env = {"LD_LIBRARY_PATH": "/app/stubs"}
    workload = container(gpus=1, image=BASE, env=env, command=["sh", "-c", script], volumeMounts=mounts)
    ended, log = end(node, start("inline", workload, volumes=volumes))
    assert (ended["exitCode"], ended.get("message")) == (0, None), log
    assert "verdict=inconclusive code=stub-library" in log
    assert "cuInit gave 0" in log


def test_a_library_that_is_missing_beside_its_device_files_only_warns(node, start):
    with node.gpu_fault(driver=False):
        ended, log = end(node, start("inline", container(gpus=1, command=["echo", "started"])))
    assert (ended["exitCode"], ended.get("message")) == (0, None)
    assert "verdict=inconclusive code=driver-libraries-missing" in log


@pytest.fixture
def start_by_default(installed, namespace, app):
    """A pod that chooses no placement."""

    def start(name, **fields):
        wanted = pod(container(gpus=1, **fields), name=name, restartPolicy="Never")
        return stored(installed.create(wanted, namespace))

    return start


def test_a_healthy_pods_log_is_a_bare_pods(node, start, start_by_default):
    fields = {"command": ["sh", "-c", "exec >&2; echo one; printf two; exit 3"]}
    bare, probed = start("none", container(gpus=1, **fields)), start_by_default("probed", **fields)
    assert probed["spec"]["containers"][0]["command"][0] == "/.gpu-admission/launch"
    ends = [(ended["exitCode"], ended.get("message"), log) for ended, log in (end(node, bare), end(node, probed))]
    assert ends == [(3, None, "one\ntwo")] * 2


@pytest.mark.parametrize(
    ("fault", "exit_code", "code"),
    [
        ({"driver": False, "device_files": False}, 82, "driver-not-injected"),
        ({"env": {"STAND_IN_FAULT": "cuCtxSynchronize:214"}}, 81, "hardware-error"),
        ({"env": {"STAND_IN_ECC_ERRORS": "1"}}, 0, "gpu-ready"),
    ],
    ids=["no-driver", "broken-gpu", "warning"],
)
def test_a_fault_stops_the_workload_and_no_message_holds_its_secret(
    node, namespace, start_by_default, fault, exit_code, code
):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "api"}, "stringData": {"KEY": "hunter2"}}
    stored(node.create(secret, namespace))
    fields = {"command": ["true", "--api-key=$(KEY)"], "envFrom": [{"secretRef": {"name": "api"}}]}
    with node.gpu_fault(**fault):
        ended, log = end(node, start_by_default("secretive", **fields))
    message = ended.get("message", "")
    assert (ended["exitCode"], termination.parse_log(log).code, log.count("\n")) == (exit_code, code, 1)
    assert (code in message, "hunter2" in log + message) == (bool(exit_code), False)
    assert exit_code or "the command runs true, " in log


def test_a_hang_under_a_liveness_probe_is_given_up_before_the_kill(node, start_by_default):
    liveness = {"exec": {"command": ["false"]}, "initialDelaySeconds": 21, "failureThreshold": 1}
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:hang"}):
        ended, log = end(node, start_by_default("live", command=["echo", "started"], livenessProbe=liveness))
    assert (ended["exitCode"], ended.get("message"), "started" in log.splitlines()) == (0, None, True), log
    assert termination.parse_log(log)[:2] == ("inconclusive", "wait-cut-short")


def test_a_liveness_kill_during_a_hang_leaves_an_explanation(node, namespace, start_by_default):
    """Another webhook may add the liveness probe after ours has chosen the timeout."""
    wanted = pod(container(gpus=1, command=["echo", "started"]), restartPolicy="Never")
    wanted["spec"] = stored(node.create(wanted, namespace, dry_run=True))["spec"]
    liveness = {"exec": {"command": ["false"]}, "initialDelaySeconds": 8, "periodSeconds": 1, "failureThreshold": 1}
    wanted["spec"]["containers"][0]["livenessProbe"] = liveness
    with temporary_namespace(node) as unlabelled, node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:hang"}):
        ended, log = end(node, stored(node.create(wanted, unlabelled)))
    waiting, last_words = log.splitlines()
    assert (ended["exitCode"], waiting) == (143, "gpu-admission probe: has waited 5 s for the driver's cuInit")
    assert "while it waited for the driver's cuInit" in termination.parse(last_words).message


def test_a_start_under_a_tiny_cpu_limit_is_not_a_hang(node, namespace, installed):
    """cuInit needs a second of CPU time here, which this limit spreads over 20 s."""
    workload = container(gpus=1, command=["true"])
    workload["resources"]["limits"]["cpu"] = "50m"
    wanted = pod(workload, annotations={"gpu-admission/probe": "init"}, restartPolicy="Never")
    wanted["spec"] = stored(node.create(wanted, namespace, dry_run=True))["spec"]
    wanted["spec"]["initContainers"][0]["args"] += ["--timeout", "5"]
    with temporary_namespace(node) as unlabelled, node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:work"}):
        ended = node.wait_for_phase(stored(node.create(wanted, unlabelled)), "Succeeded", "Failed")
    message = ended["status"]["initContainerStatuses"][0]["state"]["terminated"]["message"]
    assert (ended["status"]["phase"], termination.parse(message).code) == ("Succeeded", "cpu-starved"), message


@pytest.mark.parametrize("searches", [False, True], ids=["lacks-the-folder", "searches-the-folder"])
def test_on_gke_only_a_pod_that_lacks_the_drivers_folder_is_told_to_add_it(node, start, searches):
    folder = "/usr/local/nvidia/lib64"
    workload = container(gpus=1, command=["true"], env={"LD_LIBRARY_PATH": folder if searches else "/app"})
    with node.gpu_fault(gke=True):
        ended, log = end(node, start("inline", workload))
    assert (ended["exitCode"], bool(log)) == (0, not searches)
    if report := termination.parse_log(log):
        assert (report.code, folder in report.message, folder in report.fix) == ("gpu-ready", True, True)


def test_a_probe_that_cannot_start_lets_the_workload_run(node, start, app, new_root):
    root = new_root("preloading")  # no variable turns this file off
    (root / "etc").mkdir()
    (root / "etc/ld.so.preload").write_text("/aborts-python.so\n")
    shutil.copy(app / "aborts-python.so", root)
    node.import_image(image_of(root, "localhost/preloading:1"))
    ended, log = end(node, start("inline", container(gpus=1, image="localhost/preloading:1", command=["witness"])))
    assert ended["exitCode"] == WITNESS_EXIT
    assert "the GPU was not checked" in log
    assert "has children 0" in witnessed(log)


@pytest.mark.parametrize(
    ("statement", "said"),
    [("", "verdict=inconclusive code=preload-suspected owner=unknown"), ("for (;;) pause()", "did not end in time")],
    ids=["a-call-waits", "the-probes-start-waits"],
)
def test_a_wait_under_ld_so_preload_is_given_up_long_before_the_timeout(node, start, new_root, statement, said):
    name = f"preloading-{len(statement)}"
    root, image = new_root(name), f"localhost/{name}:1"
    (root / "etc").mkdir()
    (root / "etc/ld.so.preload").write_text("/layer.so\n")  # as HAMi does
    build_preload(root / "layer.so", statement)
    node.import_image(image_of(root, image))
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:hang"}):
        started = start("inline", container(gpus=1, image=image, command=["witness"]))
        node.wait_for_phase(started, "Running", "Failed")
        node.wait_for_phase(started, "Failed", timeout=60)  # half of the probe's timeout
    ended, log = end(node, started)
    assert (ended["exitCode"], said in log) == (WITNESS_EXIT, True), log
    assert "has children 0" in witnessed(log)


def test_a_pod_that_is_deleted_during_the_probe_ends_at_once(node, start):
    with node.gpu_fault(env={"STAND_IN_FAULT": "cuInit:hang"}):
        started = start("inline", container(gpus=1, command=["true"]), terminationGracePeriodSeconds=600)
        node.wait_for_phase(started, "Running")
    stored(node.api.patch(node.path(started), **finalizers(["example.com/keep"])))
    try:
        stored(node.api.delete(node.path(started)))
        assert end(node, started)[0]["exitCode"] == 143
    finally:
        stored(node.api.patch(node.path(started), **finalizers([])))


def finalizers(names):
    return {"json": {"metadata": {"finalizers": names}}, "headers": {"Content-Type": "application/merge-patch+json"}}


def test_the_probe_image_delivers_too_and_again(node, namespace, installed):
    import_product(node, "probe")
    wanted = pod(
        container(gpus=1, command=["true"]), annotations={"gpu-admission/probe": "inline"}, restartPolicy="Never"
    )
    spec = stored(node.create(wanted, namespace, dry_run=True))["spec"]
    delivery = spec["initContainers"][0] | {"image": f"localhost/gpu-admission-probe:{__version__}"}
    wanted["spec"] = spec | {"initContainers": [delivery, delivery | {"name": "again"}]}
    with temporary_namespace(node) as unlabelled:  # where the webhook will not put its own image back
        ended, log = end(node, stored(node.create(wanted, unlabelled)))
    assert (ended["exitCode"], log) == (0, "")
