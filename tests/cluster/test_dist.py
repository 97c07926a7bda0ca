"""The files of `make dist`, installed as someone would who has no checkout."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from tests.support.chart import NAME, NAMESPACE, one
from tests.support.control_plane import ControlPlane
from tests.support.pods import ROOT
from tests.support.tools import pinned_wheels, tool
from webhook import __version__

pytestmark = pytest.mark.usefixtures("kubernetes_programs")

REPO = "registry.example.com:5000/team/gpu-admission"
IMAGES = (f"{REPO}:{__version__}", f"{REPO}-probe:{__version__}")
DIGEST = "@sha256:" + "ab" * 32
WHEEL, CHART = f"gpu_admission-{__version__}-py3-none-any.whl", f"gpu-admission-{__version__}.tgz"


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)
    return done.stdout


def make_dist(folder, *variables):
    run("make", "--assume-old=.venv/installed", "dist", f"DIST={folder}", *variables, cwd=ROOT)
    return folder


def images_of(objects):
    """The webhook's and the probe's."""
    (container,) = one("Deployment", objects)["spec"]["template"]["spec"]["containers"]
    return container["image"], yaml.safe_load(one("ConfigMap", objects)["data"]["config.yaml"])["probe"]["image"]


def installed_images(cluster):
    names = (f"{kind}/{NAME}" for kind in ("deployment", "configmap", "mutatingwebhookconfiguration"))
    return images_of(json.loads(cluster.kubectl("get", "-n", NAMESPACE, "-o", "json", *names).stdout)["items"])


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    return make_dist(tmp_path_factory.mktemp("dist"), f"REPO={REPO}")


def test_the_checksums_cover_every_file(dist):
    checked = run("sha256sum", "--check", "--strict", "SHA256SUMS", cwd=dist).splitlines()
    assert checked == [f"{name}: OK" for name in (CHART, WHEEL, "install.yaml")]
    assert {path.name for path in dist.iterdir()} == {CHART, WHEEL, "install.yaml", "SHA256SUMS"}


def test_the_wheel_installs_the_command_in_a_new_environment(dist, tmp_path):
    shutil.copy(ROOT / "examples/training.yaml", tmp_path)
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    # These stand in for PyPI. Only those that the wheel asks for get installed.
    offered = ("--no-index", f"--find-links={pinned_wheels(ROOT / 'requirements.txt')}")
    install = ("pip", "install", "--no-config", "--no-cache", "--python=venv/bin/python", *offered, dist / WHEEL)
    run(sys.executable, "-m", "uv", *install, cwd=tmp_path)

    assert run("venv/bin/kubectl-gpu_admission", "--version", cwd=tmp_path) == f"{__version__}\n"
    assert "name: cuda-probe" in run("venv/bin/gpu-admission", "mutate", "training.yaml", cwd=tmp_path)
    # The commands import their parts late.
    run("venv/bin/python", "-I", "-c", "import webhook.kube.client.api, webhook.server.app", cwd=tmp_path)


def test_the_packaged_chart_and_install_yaml_each_install_the_given_images(dist, tmp_path):
    with ControlPlane(tmp_path) as cluster:
        helm = (tool("helm"), f"--kubeconfig={cluster.kubeconfig}", f"--namespace={NAMESPACE}")
        run(*helm, "install", NAME, CHART, "--create-namespace", cwd=dist)
        assert installed_images(cluster) == IMAGES
        run(*helm, "uninstall", NAME, cwd=dist)
        with pytest.raises(RuntimeError, match="NotFound"):
            installed_images(cluster)

        cluster.kubectl("apply", "--filename", dist / "install.yaml")
        assert installed_images(cluster) == IMAGES


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        (["IMAGE=r.example/one:1.10"], ("r.example/one:1.10",) * 2),
        (
            [f"IMAGE=r.example/a{DIGEST}", f"PROBE_IMAGE=r.example/b:7{DIGEST}"],
            (f"r.example/a:{__version__}{DIGEST}", f"r.example/b:7{DIGEST}"),
        ),
    ],
)
def test_images_can_be_named_in_full(tmp_path, variables, expected):
    make_dist(tmp_path, *variables)
    from_chart = run(tool("helm"), "template", CHART, cwd=tmp_path)
    for text in (from_chart, (tmp_path / "install.yaml").read_text()):
        assert images_of([each for each in yaml.safe_load_all(text) if each]) == expected


@pytest.mark.parametrize("image", ["r.example:5000/untagged", "r.example/Upper:1", "r.example/a@sha256:abc"])
def test_a_bad_image_name_is_refused(tmp_path, image):
    with pytest.raises(RuntimeError, match=f"IMAGE: '{image}' is not an image's"):
        make_dist(tmp_path, f"IMAGE={image}")
    assert not list(tmp_path.iterdir())
