"""The build check: which Python a command runs, what that imports, and what may be concluded from it."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.builds import ELF, SITE, library, python_image, torch, write
from webhook.probe.build.check import check
from webhook.probe.build.files import Folder
from webhook.probe.build.interpreter import Process, python_of
from webhook.probe.build.sites import import_path, invocation_of
from webhook.probe.build.target import Target
from webhook.probe.causes import CAUSES

H100, RTX_5090, OLD_DRIVER = Target((90,), 12040), Target((120,), 12080), Target((80,), 11040)
VENV_SITE = "opt/venv/lib/python3.12/site-packages"
JAX = {f"{SITE}/jax/__init__.py": "", f"{SITE}/jaxlib/__init__.py": ""}
JAX_FOR_CUDA_12 = JAX | {f"{SITE}/jax_plugins/xla_cuda12/__init__.py": ""}


def a_venv(system_packages="false"):
    return {
        "opt/venv/bin/python": Path("/usr/local/bin/python3.12"),
        "opt/venv/pyvenv.cfg": f"home = /usr/local/bin\ninclude-system-site-packages = {system_packages}\n",
    }


@pytest.fixture
def results(tmp_path):
    def run(*layers, command=("python", "train.py"), target=H100, **environment):
        root = write(tmp_path, python_image(), *layers)
        return check(Folder(str(root)), Process(command, environment, "/app"), target)

    return run


def codes(results):
    return [result.cause.code for result in results]


CASES = {
    "build-fits": (torch(), H100, "torch 2.5.1+cu124"),
    "build-no-kernels": (torch(), RTX_5090, "the GPU is sm_120; torch 2.5.1+cu124 has sm_50 sm_70 sm_75"),
    "build-driver-too-old": (torch(), OLD_DRIVER, "CUDA 12, from driver 525; this driver has CUDA 11.4"),
    "build-without-cuda": (torch(None), H100, "torch 2.5.1+cpu"),
    "build-unknown": ({}, H100, "has none of torch"),
}


@pytest.mark.parametrize("code", [code for code in CAUSES if code.startswith("build-")])
def test_each_code_follows_from_some_image(results, code):
    files, target, detail = CASES[code]
    (result,) = results(files, target=target)
    assert (result.cause.code, result.certain) == (code, CAUSES[code].verdict == "failed")
    assert detail in result.cause.message


@pytest.mark.parametrize(
    ("command", "is_needed"),
    [
        (["python3", "-u", "train.py"], False),
        (["/app/train.py"], False),
        (["./with-env.py"], False),
        (["tini", "-g", "--", "python", "train.py"], False),
        (["dumb-init", "env", "A=b", "python", "-Xutf8", "-W", "ignore", "-c", "import torch"], False),
        (["/bin/sh", "-c", "exec python train.py --lr=0.1"], False),
        (["bash", "-ec", "OMP_NUM_THREADS=1 torchrun \\\n  --nproc-per-node 2 train.py\n"], True),
        (["torchrun", "train.py"], True),
        (["torchrun", "--no-python", "./train"], False),
        (["python", "-um", "torch.distributed.run", "train.py"], True),
        (["python", "-m", "vllm.entrypoints.openai.api_server"], True),
        (["vllm", "serve"], True),
    ],
)
def test_a_command_is_followed_to_its_python(results, command, is_needed):
    scripts = {"app/train.py": "#!/usr/bin/env python3\r\n", "app/with-env.py": "#! /usr/bin/env -S python3 -u\n"}
    (result,) = results(torch(), scripts, command=command, target=RTX_5090)
    assert (result.cause.code, result.certain, result.is_needed) == ("build-no-kernels", True, is_needed)


@pytest.mark.parametrize(
    "command",
    [
        ["ffmpeg", "-i", "in.mp4"],
        ["/app/start.sh"],
        ["sh", "-c", "pip install -U torch && python train.py"],
        ["sh", "-c", "pip install -U torch\npython train.py"],
        ["sh", "-c", "$PYTHON train.py"],
        ["bash", "-lc", "python train.py"],
        ["env", "-i", "python"],
        ["python", "--no-such-option"],
        ["/app/loop"],
        ["missing"],
        ["tini"],
    ],
)
def test_any_other_command_gets_no_objection(results, command):
    scripts = {"app/start.sh": "#!/bin/sh\n. /opt/venv/bin/activate\n", "app/loop": "#!/app/loop\n"}
    assert codes(results(torch(), scripts, command=command, target=RTX_5090)) == ["build-unknown"]


def test_the_reason_is_the_command_even_where_no_framework_is_found(results):
    (result,) = results(command=["bash", "start.sh"])
    assert "runs bash, " in result.cause.message


def test_what_the_python_on_path_would_meet_is_still_said(results):
    (result,) = results(torch(), command=["bash", "start.sh"], target=RTX_5090)
    assert "runs bash, " in result.cause.message
    assert "no kernels for this GPU" in result.cause.message


@pytest.mark.parametrize("command", [[], ["/bin/bash"]])
def test_with_no_command_the_python_on_path_is_judged_but_not_for_certain(results, command):
    (result,) = results(torch(), command=command, target=RTX_5090)
    assert (result.cause.code, result.certain) == ("build-no-kernels", False)


def new_torch(site):
    return torch("12.8", "sm_120", site=site)


@pytest.mark.parametrize(
    ("files", "environment"),
    [
        (a_venv() | new_torch(VENV_SITE), {"PATH": "/opt/venv/bin:/usr/local/bin"}),
        (a_venv("true") | new_torch(VENV_SITE), {"PATH": "/opt/venv/bin"}),
        (new_torch("home/me/.local/lib/python3.12/site-packages"), {"HOME": "/home/me"}),
        (new_torch("base/lib/python3.12/site-packages"), {"PYTHONUSERBASE": "/base"}),
        (new_torch("extra") | {"app/train.py": ""}, {"PYTHONPATH": "/nowhere:../extra"}),
        (new_torch("app") | {"app/train.py": ""}, {}),
        (a_venv() | new_torch("src") | {f"{VENV_SITE}/mine.pth": "# a note\r\n/src\r\n"}, {"PATH": "/opt/venv/bin"}),
        (
            {"opt/conda/bin/python3.10": ELF, "opt/conda/bin/python": Path("python3.10")}
            | {"opt/conda/lib/python3.1": Path("python3.10")}
            | new_torch("opt/conda/lib/python3.10/site-packages"),
            {"PATH": "/opt/conda/bin:/usr/local/bin"},
        ),
        (
            {"usr/bin/python": ELF, "usr/lib/python3/dist-packages/six.py": "", "usr/lib/python3.12/os.py": ""}
            | new_torch("usr/local/lib/python3.12/dist-packages"),
            {"PATH": "/usr/bin"},
        ),
    ],
)
def test_the_torch_that_python_would_import_is_the_one_judged(results, files, environment):
    assert codes(results(torch(), files, target=RTX_5090, **environment)) == ["build-fits"]


def test_a_venv_sees_the_systems_torch_only_if_it_is_meant_to(results):
    assert codes(results(torch(), a_venv(), PATH="/opt/venv/bin")) == ["build-unknown"]
    assert codes(results(a_venv("true"), PATH="/opt/venv/bin")) == ["build-fits"]


@pytest.mark.parametrize("options", [[], ["-I"], ["-s"], ["-E"], ["-P"], ["-S"]])
@pytest.mark.parametrize("system_site_packages", [False, True])
def test_the_import_path_is_that_of_a_real_python(tmp_path, options, system_site_packages):
    venv.create(tmp_path / "venv", system_site_packages=system_site_packages, symlinks=True)
    lib = f"lib/python3.{sys.version_info.minor}/site-packages"
    files = {f"venv/{lib}/more.pth": "../../../../more\n", "more/a": "", "extra/a": "", f"home/.local/{lib}/a": ""}
    write(tmp_path, files, {"app/show.py": "import sys; print(*sys.path, sep='\\n')"})
    command = [str(tmp_path / "venv/bin/python"), *options, "app/show.py"]
    environment = {"HOME": str(tmp_path / "home"), "PYTHONPATH": "extra"}
    shown = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    def ours(folders):
        return list(dict.fromkeys(it for it in (Path(it).resolve() for it in folders) if tmp_path in it.parents))

    python = python_of(Folder(), Process(command, environment, str(tmp_path)))
    assert ours(import_path(Folder(), python, invocation_of(python)).folders) == ours(shown.splitlines())


@pytest.mark.parametrize(
    ("files", "certain"),
    [
        ({f"{SITE}/distutils-precedence.pth": "import os; os.environ"}, True),
        ({f"{SITE}/swap.pth": "import swap_torch"}, False),
        ({f"{SITE}/sitecustomize.py": ""}, False),
        ({"usr/local/cuda-13.0/compat/libcuda.so.580.65": ELF}, False),
    ],
)
def test_code_at_start_up_or_a_spare_driver_leaves_a_doubt(results, files, certain):
    (result,) = results(torch(), files, target=OLD_DRIVER)
    assert (result.cause.code, result.certain) == ("build-driver-too-old", certain)
    assert ("not certain" in result.cause.message) != certain


@pytest.mark.parametrize(
    ("command", "environment", "certain"),
    [
        (["sh", "-c", "LD_LIBRARY_PATH=/mnt/compat python -m torch.distributed.run"], {}, False),
        (["env", "LD_PRELOAD=/mnt/compat/libcuda.so.1", "python"], {}, False),
        (["python"], {"VLLM_ENABLE_CUDA_COMPATIBILITY": "1"}, False),
        (["python", "-m", "torch.distributed.run"], {"PYTHON_EXEC": "/opt/venv/bin/python"}, False),
        (["env", "A=b", "python"], {"LD_LIBRARY_PATH": "/lib", "VLLM_ENABLE_CUDA_COMPATIBILITY": "0"}, True),
    ],
)
def test_a_variable_that_brings_another_driver_or_python_leaves_a_doubt(results, command, environment, certain):
    (result,) = results(torch(), command=command, target=OLD_DRIVER, **environment)
    assert (result.cause.code, result.certain) == ("build-driver-too-old", certain)


def test_a_spare_driver_that_is_loaded_leaves_no_doubt(results):
    file = "usr/local/cuda/compat/libcuda.so.470.1"
    assert results(torch(), {file: ELF}, target=OLD_DRIVER._replace(loaded=f"/{file}"))[0].certain


def test_a_build_that_suits_some_of_the_gpus_is_not_certain_to_fail(results):
    (result,) = results(torch(), target=Target((90, 120), 12080))
    assert (result.cause.code, result.certain) == ("build-no-kernels", False)


@pytest.mark.parametrize("unused", [torch(None), torch("13.0")])
def test_an_unused_torch_beside_jax_is_no_objection(results, unused):
    assert codes(results(unused, JAX_FOR_CUDA_12)) == ["build-unknown", "build-fits"]
    assert not results({"app/train.py": "import jax\nfrom torch.utils import data"})[0].objects
    assert results({"app/train.py": "import torch"})[0].objects
    assert [it.objects for it in results(command=["torchrun", "train.py"])] == [True]


def test_a_torch_for_the_cpu_may_be_meant_beside_another_cuda_library(results):
    assert codes(results(torch(None), {f"{SITE}/ctranslate2/__init__.py": ""})) == ["build-unknown"]


def vllm(*fat_binaries):
    return {f"{SITE}/vllm/__init__.py": "", f"{SITE}/vllm/_C.abi3.so": library(*fat_binaries)}


def tensorflow(build_info):
    source = f"import collections\n\nbuild_info = collections.OrderedDict({list(build_info.items())})\n"
    return {f"{SITE}/tensorflow/__init__.py": "", f"{SITE}/tensorflow/python/platform/build_info.py": source}


def onnxruntime(cuda):
    package = f"{SITE}/onnxruntime"
    info = f"package_name = 'onnxruntime-gpu'\n__version__ = '1.22.0'\ncuda_version = '{cuda}'\n"
    files = {f"{package}/__init__.py": "", f"{package}/capi/build_and_package_info.py": info}
    return files | ({f"{package}/capi/libonnxruntime_providers_cuda.so": library("sm_90")} if cuda else {})


TENSORFLOW = {"cuda_compute_capabilities": ["sm_60", "sm_80"], "cuda_version": "12.5.1", "is_cuda_build": True}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (torch() | vllm("sm_80 sm_90", "sm_80 sm_90", "sm_100a"), ["build-fits", "build-fits"]),
        (torch() | vllm("sm_80", "sm_80", "sm_90a"), ["build-fits", "build-no-kernels"]),
        (torch("12.8") | vllm("sm_80 compute_80:8.7"), ["build-fits", "build-driver-too-old"]),
        (torch("13.0") | vllm("sm_90"), ["build-driver-too-old", "build-fits"]),
        (JAX_FOR_CUDA_12, ["build-fits"]),
        (JAX | {f"{SITE}/jax_plugins/xla_cuda13/__init__.py": ""}, ["build-driver-too-old"]),
        (JAX | {f"{SITE}/jaxlib/cuda/_blas.so": ELF}, ["build-unknown"]),
        (JAX, ["build-without-cuda"]),
        (tensorflow(TENSORFLOW), ["build-no-kernels"]),
        (tensorflow(TENSORFLOW | {"cuda_compute_capabilities": ["compute_80"]}), ["build-fits"]),
        (tensorflow({"is_cuda_build": True}), ["build-unknown"]),
        (tensorflow({"is_cuda_build": False}), ["build-without-cuda"]),
        (onnxruntime("12.2"), ["build-fits"]),
        (onnxruntime("13.0"), ["build-driver-too-old"]),
        (torch() | onnxruntime(""), ["build-fits"]),
    ],
)
def test_other_frameworks_are_judged_but_never_for_certain(results, files, expected):
    found = results(files)
    assert codes(found) == expected
    assert all("torch" in result.cause.message for result in found if result.certain)


@pytest.mark.parametrize(
    "damage",
    [
        {f"{SITE}/torch/lib/libtorch_cuda.so": b""},
        {f"{SITE}/torch/lib/libtorch_cuda.so": library()},
        {f"{SITE}/torch/lib/libtorch_cuda.so": library("sm_80")[:-1]},
        {f"{SITE}/torch/lib/libtorch_cuda.so": Path("libtorch_cuda.so")},
        {f"{SITE}/torch/version.py": "cuda = detect()"},
        {f"{SITE}/torch/version.py": b"\xff\xfe\0"},
        {"app/torch.py": "", "app/train.py": ""},
    ],
)
def test_a_damaged_or_unknown_file_is_no_objection(results, damage):
    assert codes(results(torch(), damage, target=RTX_5090)) == ["build-unknown"]


def test_no_link_leads_out_of_the_root(tmp_path):
    write(tmp_path, {"outside": "secret", "root/up": Path("../outside"), "root/absolute": tmp_path / "outside"})
    write(tmp_path, {"root/outside": "ours"})
    files = Folder(str(tmp_path / "root"))
    assert (files.text("/up"), files.real("/absolute")) == ("ours", None)
