import json
import subprocess
from pathlib import Path

import pytest

from webhook.probe.inline import bundle


@pytest.fixture(scope="module")
def python(found, driver, tmp_path_factory):
    """Run the copied interpreter through the copied loader, which needs no privilege, as chroot would."""
    root = tmp_path_factory.mktemp("bundle")
    bundle.copy(found, root)
    libraries = next(root.rglob("libc.so.6")).parent
    loader = [root / found.loader.relative_to("/"), "--inhibit-cache", "--library-path", f"{libraries}:{driver}"]

    def run(*arguments, **env):
        command = [*loader, root / "usr/bin/python", *arguments]
        return subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, timeout=60)

    run.root = root
    return run


@pytest.mark.parametrize(
    ("fault", "exit_code", "verdict"),
    [({}, 0, "passed"), ({"STAND_IN_FAULT": "cuCtxSynchronize:214"}, 81, "failed")],
)
def test_the_copy_reaches_a_verdict(python, fault, exit_code, verdict):
    done = python("-m", "webhook.probe", "-o", "json", **fault)
    assert (done.returncode, done.stderr) == (exit_code, "")
    assert json.loads(done.stdout)["verdict"] == verdict


def test_the_copy_explains_its_arguments(python):
    assert "--timeout S" in python("-m", "webhook.probe", "--help").stdout
    assert "'soon' is not a number" in python("-m", "webhook.probe", "--timeout", "soon").stderr


def test_the_copy_writes_a_termination_message(python, tmp_path):
    python("-m", "webhook.probe", "--termination-log", tmp_path / "log")
    assert "verdict=passed" in (tmp_path / "log").read_text()


def test_the_copy_serves_the_driver_and_borrows_nothing_from_this_machine(python):
    script = (
        "import ctypes, sys, webhook.probe.collect.cuda, webhook.probe.main\n"
        "for name in 'libdl.so.2', 'libm.so.6', 'libpthread.so.0', 'librt.so.1': ctypes.CDLL(name)\n"
        "print(*sys.path[1:], *(line.split()[-1] for line in open('/proc/self/maps') if '.so' in line))"
    )
    used = python("-s", "-c", script).stdout.split()
    assert any(path.endswith("librt.so.1") for path in used)
    assert [path for path in used if not Path(path).is_relative_to(python.root)] == []


def test_what_the_probe_never_loads_is_left_out(driver):
    assert not {"ssl", "subprocess", "unittest", "webhook.probe.inline.bundle", "webhook.policy"} & set(
        bundle.find().modules
    )


def test_a_missing_library_is_named(found, monkeypatch):
    monkeypatch.setattr(bundle, "DRIVER_NEEDS", ("libm.so.6", "libabsent.so.1"))
    with pytest.raises(FileNotFoundError, match=r"needs libabsent\.so\.1,"):
        bundle.find()
