"""`make image`, and its arm64 images at work under qemu-user. The driver is the stand-in, compiled for arm64."""

import json
import shlex

import httpx
import pytest

from tests.node import cross_build, debian
from tests.node.product_image import NATIVE
from tests.support import nvidia
from tests.support.needs import unavailable
from tests.support.pods import ROOT, container, env_of, pod
from tests.support.processes import Daemon, free_ports
from tests.support.tools import Unavailable
from tests.unit.probe.workloads import WITNESS_EXIT
from webhook import __version__
from webhook.policy.config import Config, Probe
from webhook.policy.engine import decide
from webhook.probe import termination

WEBHOOK, PROBE = (f"localhost/{name}:{__version__}" for name in ("gpu-admission", "gpu-admission-probe"))
WORKLOAD = f"{cross_build.BASE}-arm64"
ARGUMENTS = ("", "two words", "--", "--timeout")


@pytest.fixture(scope="module")
def built():
    try:
        with cross_build.builder():
            # Take the tags off an earlier run's images. Removing those would also empty the layer cache.
            tags = (image + suffix for image in (WEBHOOK, PROBE) for suffix in ("", "-amd64", "-arm64"))
            cross_build.buildah("tag", WORKLOAD, *tags)
            cross_build.make("image")
            yield
    except Unavailable as error:
        unavailable(error)


@pytest.fixture(scope="module")
def volume(built, tmp_path_factory):
    """What the arm64 probe image delivers, with a workload and a driver."""
    folder = tmp_path_factory.mktemp("volume")
    deliver = ("python", "-m", "webhook.probe", "--deliver-only", "--deliver-to", folder)
    delivered = cross_build.run(f"{PROBE}-arm64", *deliver, shared=[folder])
    assert delivered.returncode == 0, delivered.stderr
    (folder / "driver").mkdir()
    witness = [ROOT / "tests/unit/probe/witness.c", "-o", folder / "witness"]
    commands = [["cc", *map(str, each)] for each in (witness, *nvidia.compiler_arguments(folder / "driver"))]
    script = "\n".join(map(shlex.join, commands))
    compiled = cross_build.run(WORKLOAD, "/bin/sh", "-ec", script, shared=[folder, ROOT, debian.CACHE])
    assert compiled.returncode == 0, compiled.stderr
    return folder


@pytest.fixture(scope="module")
def start(volume):
    def start(*command, **env):
        variables = [f"{name}={value}" for name, value in {"LD_LIBRARY_PATH": volume / "driver", **env}.items()]
        return cross_build.run(WORKLOAD, "env", "-i", *variables, *command, shared=[volume], stdin="hello\n")

    return start


@pytest.fixture(scope="module")
def unprobed(start, volume):
    seen = start(volume / "witness", *ARGUMENTS).stdout
    assert {"witness init 1", "witness input hello"} <= set(seen.splitlines())
    return seen


@pytest.fixture(params=["launcher", "loader-hook"])
def start_probed(request, start, volume):
    """Start the witness with the command or the variables that the engine gives its container."""
    command = [str(volume / "witness"), *ARGUMENTS]
    fields = {"command": command} if request.param == "launcher" else {}
    authored = pod(container(gpus=1, terminationMessagePath=str(volume / "log"), **fields))
    (patched,) = decide(authored, "ml", Config(probe=Probe(placement="inline"))).pod["spec"]["containers"]

    def here(text):
        return text.replace("/.gpu-admission", str(volume))

    hook = {name: here(value) for name, value in env_of(patched).items() if not name.startswith("NVIDIA_")}
    assert ("LD_AUDIT" in hook) == (request.param == "loader-hook")
    (volume / "log").write_text("")
    return lambda **env: start(*map(here, patched.get("command", command)), **hook, **env)


@pytest.fixture
def registry(built, tmp_path):
    """The address of a real image registry, on loopback."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(tmp_path)}}, "http": {"addr": address}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    program = debian.unpacked("docker-registry") / "usr/bin/docker-registry"
    daemon = Daemon([program, "serve", tmp_path / "config.yaml"], tmp_path / "log")
    try:
        daemon.wait_until(lambda: "listening on" in daemon.log.read_text())
        yield address
    finally:
        daemon.kill()


@pytest.mark.parametrize("image", [WEBHOOK, PROBE])
def test_each_image_has_both_architectures_and_the_plain_tag_is_this_machines(built, image):
    configs = {name: cross_build.inspect(f"{image}-{name}") for name in ("amd64", "arm64")}
    assert [config["architecture"] for config in configs.values()] == list(configs)
    assert cross_build.inspect(image) == configs[NATIVE]


def test_make_push_gives_each_image_one_tag_for_both_architectures(registry):
    names, architectures = ("pushed", "pushed-probe"), ["amd64", "arm64"]
    for architecture in architectures:  # the small image under both names, to save compressing the large one
        tags = (f"{registry}/{name}:{__version__}-{architecture}" for name in names)
        cross_build.buildah("tag", f"{PROBE}-{architecture}", *tags)
    cross_build.make("push", f"REPO={registry}/pushed")
    lists = "application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.list.v2+json"
    for name in names:
        url = f"http://{registry}/v2/{name}/manifests/{__version__}"
        index = httpx.get(url, headers={"Accept": lists}, trust_env=False, timeout=60).json()
        assert [each["platform"]["architecture"] for each in index["manifests"]] == architectures


@pytest.mark.parametrize("architecture", ["amd64", "arm64"])
def test_the_webhooks_image_loads_its_compiled_libraries(built, architecture):
    script = "import platform, httptools, uvloop, yaml._yaml, webhook.server.app; print(platform.machine())"
    done = cross_build.run(f"{WEBHOOK}-{architecture}", "/opt/gpu-admission/bin/python", "-c", script)
    assert done.stdout.strip() == cross_build.MACHINES[architecture], done.stderr


@pytest.mark.parametrize("name", ["launch", "loader-hook.so", "usr/bin/python"])
def test_the_arm64_image_delivers_arm64_programs(volume, name):
    assert int.from_bytes((volume / name).read_bytes()[18:20], "little") == 183  # ELF's e_machine is EM_AARCH64


def test_on_arm64_the_workload_is_probed_and_cannot_tell(start_probed, unprobed):
    done = start_probed()
    assert (done.returncode, done.stdout) == (WITNESS_EXIT, unprobed)
    assert "gpu-admission" not in done.stderr  # buildah warns there of the other platform


def test_on_arm64_a_broken_gpu_stops_the_workload_and_says_why(start_probed, volume):
    done = start_probed(STAND_IN_FAULT="cuCtxSynchronize:214")
    assert (done.returncode, done.stdout) == (81, "")
    assert termination.parse((volume / "log").read_text()).code == "hardware-error"
