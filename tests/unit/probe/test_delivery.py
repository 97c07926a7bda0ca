import errno
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import unavailable
from webhook.probe.inline import delivery
from webhook.probe.main import main

FILES = {"launch": 0o700, "usr/bin/python": 0o700, "usr/lib/os.pyc": 0o600, "usr/lib/re.pyc": 0o600}
LAUNCHER = "#!/bin/true\n"


@pytest.fixture
def volume(tmp_path, monkeypatch):
    for name, mode in FILES.items():
        path = tmp_path / "kit" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(LAUNCHER if name == "launch" else name)
        path.chmod(mode)
    monkeypatch.setattr(delivery, "KIT", str(tmp_path / "kit"))
    (tmp_path / "volume").mkdir()
    before = os.umask(0o077)
    yield tmp_path / "volume"
    os.umask(before)


def deliver(volume):
    return main(["--deliver-to", str(volume), "--deliver-only", "--termination-log", f"{volume.parent}/message"])


def contents(volume):
    return {str(path.relative_to(volume)): path.read_text() for path in volume.rglob("*") if path.is_file()}


def fill_disk(monkeypatch, after):
    copy, room = shutil.copyfile, [None] * after

    def copy_until_full(source, target):
        copy(source, target)
        if not room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        room.pop()

    monkeypatch.setattr(shutil, "copyfile", copy_until_full)


def test_any_user_can_run_what_was_delivered_even_twice(volume):
    assert (deliver(volume), deliver(volume)) == (0, 0)
    assert contents(volume) == {name: name for name in FILES} | {"launch": LAUNCHER}
    assert {name: (volume / name).stat().st_mode & 0o777 for name in ("launch", "usr/lib", "usr/lib/os.pyc")} == {
        "launch": 0o755,
        "usr/lib": 0o755,
        "usr/lib/os.pyc": 0o644,
    }


@pytest.mark.parametrize("after", range(1, len(FILES)))
def test_a_full_disk_leaves_the_launcher_alone_and_lets_the_pod_go_on(volume, monkeypatch, capsys, after):
    fill_disk(monkeypatch, after)
    assert (deliver(volume), contents(volume)) == (0, {"launch": LAUNCHER})
    assert "will start unchecked: [Errno 28]" in capsys.readouterr().err


def test_a_full_disk_leaves_the_hook_too(volume, monkeypatch):
    (volume.parent / "kit" / delivery.HOOK).write_text("hook")
    fill_disk(monkeypatch, after=2)
    assert (deliver(volume), contents(volume)) == (0, {"launch": LAUNCHER, delivery.HOOK: "hook"})


def test_with_no_room_for_the_launcher_delivery_fails(volume, monkeypatch):
    fill_disk(monkeypatch, after=0)
    assert (deliver(volume), contents(volume)) == (1, {})
    assert (volume.parent / "message").read_text().startswith("cannot run the delivered launcher: cannot write to")


def test_a_launcher_that_cannot_run_fails_the_delivery(launcher, tmp_path):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.run([*unshare, "true"]).returncode:
        unavailable("this user cannot make a mount namespace")
    (tmp_path / "volume").mkdir()
    script = "from webhook.probe import main; from webhook.probe.inline import delivery; "
    script += f"delivery.KIT = {str(launcher.parent)!r}; "
    script += f"main._KUBELETS_FILE = {str(tmp_path / 'message')!r}; import webhook.probe.__main__"
    start = [*unshare, "sh", "-ec", f'mount -t tmpfs -o "$0" none {tmp_path}/volume; exec "$@"']
    for option, exit_code in ("exec", 0), ("noexec", 1):
        (tmp_path / "message").write_text("")
        delivering = [sys.executable, "-c", script, "--deliver-only", "--deliver-to", tmp_path / "volume"]
        done = subprocess.run([*start, option, *delivering], capture_output=True, text=True, timeout=60)
        said = (tmp_path / "message").read_text().startswith("cannot run the delivered launcher: Permission denied")
        assert (done.returncode, done.stdout, said) == (exit_code, "", bool(exit_code))


def test_without_deliver_only_the_probe_runs_too(probe, volume):
    setup = f"from webhook.probe.inline import delivery; delivery.KIT = {delivery.KIT!r}"
    assert probe("--deliver-to", volume, setup=setup).verdict == "passed"
    assert contents(volume).keys() == FILES.keys()


def test_deliver_only_needs_a_destination(capsys):
    with pytest.raises(SystemExit):
        main(["--deliver-only"])
    assert "needs --deliver-to" in capsys.readouterr().err
