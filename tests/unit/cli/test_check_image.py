import gzip
import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.support import builds
from tests.support.archives import Layout, oci, tar
from tests.support.builds import SITE, python_image, torch
from tests.support.webhook import COMMAND
from webhook.cli.app import app

VENV = "opt/venv/lib/python3.12/site-packages"


@pytest.fixture
def saved(tmp_path):
    def save(*layers, **settings):
        (tmp_path / "image.tar").write_bytes(tar(oci(*(gzip.compress(tar(it)) for it in layers), **settings)))
        return tmp_path / "image.tar"

    return save


def run(path, *arguments):
    return CliRunner().invoke(app, ["check-image", str(path), *arguments], catch_exceptions=False)


def outcome(path, *arguments):
    result = run(path, "-o", "json", *arguments)
    return result.exit_code, *(f"{it['status']} {it['code']}" for it in json.loads(result.stdout)["findings"])


FITS, NO_KERNELS, UNKNOWN = (0, "ok build-fits"), (1, "error build-no-kernels"), (0, "info build-unknown")
CU130 = torch("13.0", "sm_75 sm_80 sm_86 sm_90 sm_100 sm_120 compute_120:9.0")


@pytest.mark.parametrize(
    ("build", "gpu", "driver", "expected"),
    [
        (torch("11.7", "sm_37 sm_50 sm_60 sm_70 sm_75 sm_80 sm_86"), "H100", "535", NO_KERNELS),
        (torch("12.4"), "RTX 5090", "570", NO_KERNELS),
        (CU130, "V100", "580", NO_KERNELS),
        (CU130, "A100", "535.104.05", (1, "error build-driver-too-old")),
        (torch("12.9", "sm_70 sm_80 sm_90 sm_100 sm_120 compute_120:8.8"), "A100", "535", FITS),
        (CU130, "GB10", "580", FITS),
        (CU130, "A100", "615", FITS),
        (torch(None), "A100", "535", (1, "warning build-without-cuda")),
    ],
)
def test_what_users_have_reported(saved, build, gpu, driver, expected):
    assert outcome(saved(python_image(), build, Cmd=["python3"]), "--gpu", gpu, "--driver", driver) == expected


def test_vllm_whose_ptx_is_too_new_for_the_driver(saved):
    rare, usual = "sm_90a", "sm_80 compute_80:8.7"
    vllm = {f"{SITE}/vllm/__init__.py": "", f"{SITE}/vllm/_C.abi3.so": builds.library(rare, usual, usual)}
    image = saved(python_image(), torch("12.8"), vllm, Entrypoint=["vllm", "serve"])
    too_old = 1, "ok build-fits", "warning build-driver-too-old"
    assert outcome(image, "--gpu=H100", "--driver=550") == too_old
    assert outcome(image, "--gpu=H100", "--driver=550", "--fail-on=error")[0] == 0
    assert outcome(image, "--gpu=H100", "--driver=570") == (0, "ok build-fits", "ok build-fits")


def test_the_text_and_the_json(saved):
    image = saved(python_image(), torch("12.4", "sm_80 sm_90"), Cmd=["python3"])
    message = (
        "the workload's CUDA build has no kernels for this GPU (the GPU is sm_120; torch 2.5.1+cu124 has sm_80 sm_90)"
    )
    heading, finding, fix = run(image, "--gpu", "rtx5090", "--driver", "570").stdout.splitlines()
    assert heading == f"{image} (image train:1, linux/amd64) on RTX 5090 (sm_120) with driver 570"
    assert finding == f"  error    {message} [build-no-kernels]"
    row = {"file": str(image), "line": None, "object": None, "code": "build-no-kernels", "severity": "error"}
    row |= {"message": message, "denied": False, "fix": fix.partition("fix: ")[2], "status": "error"}
    assert json.loads(run(image, "--gpu", "sm_120", "-o", "json").stdout) == {"findings": [row], "errors": []}


def test_the_images_settings_pick_the_python_and_flags_override_them(saved):
    venv = torch("12.8", "sm_120", site=VENV) | {
        "opt/venv/pyvenv.cfg": "home = /usr/local/bin\ninclude-system-site-packages = false",
        "opt/venv/bin/python": Path("/usr/local/bin/python3"),
        "app/train": "#!/usr/bin/env python\nimport torch",
    }
    settings = {"Env": ["PATH=/opt/venv/bin:/bin"], "Entrypoint": ["tini", "--"], "Cmd": ["./train"]}
    image = saved(python_image(), torch(), venv, WorkingDir="/app", **settings)
    assert outcome(image, "--gpu=5090") == FITS
    assert outcome(image, "--gpu=5090", "--env", "PATH=/usr/local/bin:/bin") == NO_KERNELS
    assert outcome(image, "--gpu=5090", "--", "/usr/local/bin/python", "-u", "x.py", "--gpu=0") == NO_KERNELS


def test_an_entrypoint_script_cannot_be_told_until_the_program_is_named(saved):
    image = saved(python_image(), torch(), {"start.sh": "#!/bin/bash\n"}, Entrypoint=["/start.sh"])
    assert outcome(image, "--gpu=5090") == UNKNOWN
    assert outcome(image, "--gpu=5090", "--fail-on=info")[0] == 1
    assert "-- python train.py" in run(image, "--gpu=5090").stdout
    assert outcome(image, "--gpu=5090", "--", "python", "train.py") == NO_KERNELS


def test_the_gpu_picks_the_platform(tmp_path):
    layout = Layout()
    images = [
        layout.image(tar(python_image() | build), architecture=architecture, Cmd=["python"])
        for architecture, build in (("amd64", torch()), ("arm64", torch(None)))
    ]
    builds.write(tmp_path, layout.files(layout.index(*images)))
    assert outcome(tmp_path, "--gpu=H200") == FITS
    assert outcome(tmp_path, "--gpu=GH200") == (1, "warning build-without-cuda")


def test_a_root_file_system_has_no_command_to_be_certain_of(tmp_path):
    root = builds.write(tmp_path, python_image(), torch())
    assert outcome(root, "--gpu=B200") == (1, "warning build-no-kernels")
    assert outcome(root, "--gpu=B200", "--", "torchrun", "train.py") == NO_KERNELS


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "conda-meta/history"])
def test_an_environment_and_its_site_packages(tmp_path, monkeypatch, marker):
    site = "lib/python3.12/site-packages"
    links = {"lib64": Path("lib"), "lib/python3.1": Path("python3.12"), "bin/python": Path("python3.12")}
    builds.write(tmp_path / "env", torch(site=site), links, {marker: "", "bin/python3.12": builds.ELF})
    builds.write(tmp_path, torch("12.8", "sm_100", site="newer"))
    monkeypatch.chdir(tmp_path)
    for path in "env", f"env/{site}":
        assert outcome(path, "--gpu=H100") == FITS
        assert outcome(path, "--gpu=B200")[1].endswith("build-no-kernels")
    assert outcome("env", "--gpu=B200", "--env=PYTHONPATH=newer") == FITS
    assert "do not apply" in run(f"env/{site}", "--gpu=B200", "--", "python").stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--gpu=H1000"], 'unknown GPU "H1000"; did you mean "H100"?'),
        (["--gpu=H100", "--driver=12.2"], '--driver "12.2" is not a driver version'),
        (["--gpu=H100", "--driver=390"], "of 410 or later"),
        (["--gpu=H100", "--driver="], "is not a driver version"),
        (["--gpu=H100", "--env=PATH"], '--env "PATH" is not NAME=VALUE'),
        (["--gpu=H100"], "image.tar: No such file or directory"),
    ],
)
def test_bad_input_exits_2_with_its_cause(tmp_path, arguments, cause):
    result = run(tmp_path / "image.tar", "-o", "json", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert cause in json.loads(result.stdout)["errors"][0]["message"]


def test_a_damaged_archive_exits_2_but_a_damaged_library_cannot_be_told(saved):
    library = {f"{SITE}/torch/lib/libtorch_cuda.so": builds.library("sm_80")[:-9]}
    image = saved(python_image(), torch(), library, Cmd=["python"])
    assert outcome(image, "--gpu=H100") == UNKNOWN
    image.write_bytes(image.read_bytes()[:700])
    assert outcome(image, "--gpu=H100") == (2,)


def test_text_from_the_image_and_the_arguments_stays_text(saved):
    text = "\x1b[2J\n::error::"
    image = saved(python_image(), torch(), {f"usr/bin/{text}": builds.ELF}, Cmd=[text])
    for result in run(image, "--gpu=H100"), run(image, f"--gpu={text}"), run(text, "--gpu=H100"):
        assert r"\x1b[2J\n::error::" in result.output
        assert "\x1b" not in result.output


def test_a_large_archive_shows_progress_on_a_terminal_alone(tmp_path):
    image = tmp_path / "image.tar"
    image.write_bytes(tar(oci(tar(python_image() | {"model": bytes(40 << 20)} | torch()))))
    assert run(image, "--gpu=H100").stderr == ""
    ours, theirs = pty.openpty()
    done = subprocess.run([*COMMAND, "check-image", image, "--gpu=H100"], stdout=subprocess.PIPE, stderr=theirs)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end is closed
        while data := os.read(ours, 4096):
            shown += data
    os.close(ours)
    assert b"\rreading layer 1 of 1: 99% of 41 MB\r" in shown
    assert shown.endswith(b" \r")
    assert done.returncode == 0
    assert b"reading" not in done.stdout
