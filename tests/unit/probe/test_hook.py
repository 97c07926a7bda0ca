"""The real loader hook, with the variables that the engine writes, under today's glibc and under 2.17."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import unavailable
from tests.support.pods import container, env_of, pod
from tests.support.tools import Unavailable
from tests.unit.probe.workloads import WITNESS_EXIT, build_starter, build_witness, old_glibc_flags
from webhook.policy.config import Config, Probe
from webhook.policy.engine import decide
from webhook.probe import termination
from webhook.probe.inline import delivery

HARDWARE_FAULT = {"STAND_IN_FAULT": "cuCtxSynchronize:214"}
ARGUMENTS = ("", "two words", "--", "--timeout", "--watch")


@pytest.fixture(scope="module")
def as_pid_1():
    command = [shutil.which("unshare"), "--map-root-user" if os.geteuid() else "--mount", "--pid", "--fork"]
    if not command[0] or subprocess.run([*command, "--mount-proc", "true"]).returncode:
        unavailable("this user cannot make a PID namespace")
    return [*command, "--mount-proc", "--kill-child"]


@pytest.fixture(scope="module", params=["this-glibc", "glibc-2.17"])
def witness(request, driver, tmp_path_factory):
    try:
        flags = old_glibc_flags() if request.param == "glibc-2.17" else []
    except Unavailable as error:
        unavailable(error)
    return build_witness(tmp_path_factory.mktemp("bin") / "witness", *flags)


@pytest.fixture(scope="module")
def starter(driver, tmp_path_factory):
    return build_starter(tmp_path_factory.mktemp("bin") / "starter")


@pytest.fixture
def log(tmp_path):
    return tmp_path / "last  words"


@pytest.fixture
def hook(launcher, log):
    """The variables of a hooked container, with the delivered files in `directory`."""

    def hook(directory=launcher.parent, on_failure="fail", **fields):
        config = Config(probe=Probe(placement="inline", onFailure=on_failure))
        authored = pod(container(gpus=1, terminationMessagePath=str(log), **fields))
        env = env_of(decide(authored, "ml", config).pod["spec"]["containers"][0])
        env.pop("NVIDIA_DRIVER_CAPABILITIES", None)
        return env | {"LD_AUDIT": env["LD_AUDIT"].replace("/.gpu-admission", str(directory))}

    return hook


@pytest.fixture
def run(driver, as_pid_1, tmp_path):
    """Run a command as a container's first process."""

    def run(*command, **env):
        variables = [f"{name}={value}" for name, value in {"LD_LIBRARY_PATH": driver, **env}.items()]
        start = [*as_pid_1, "env", "--ignore-environment", *variables, *command]
        return subprocess.run(start, cwd=tmp_path, input="hello\n", capture_output=True, text=True, timeout=60)

    return run


def script(path, first_line):
    path.write_text(f"#!{first_line}\n")
    path.chmod(0o755)
    return path


def loader_of(program):
    return re.search(rb"/[^\0]*/ld-[^\0]*", program.read_bytes())[0].decode()


@pytest.fixture
def entrypoint(request, witness, starter, tmp_path):
    inner = script(tmp_path / "inner", f"{witness} two options")
    return {
        "binary": lambda: [witness, witness],
        "script": lambda: [script(tmp_path / "start", witness), tmp_path / "start"],
        "script-of-a-script": lambda: [f"./{script(tmp_path / 'start', f'{inner} -x').name}"],
        "under-another-name": lambda: [starter, "exec", witness, "-login"],
        "by-the-loader": lambda: [loader_of(witness), "--inhibit-cache", witness],
    }[request.param]()


each_entrypoint = pytest.mark.parametrize(
    "entrypoint", ["binary", "script", "script-of-a-script", "under-another-name", "by-the-loader"], indirect=True
)


@each_entrypoint
def test_the_first_process_is_probed_and_cannot_tell(run, hook, entrypoint, tmp_path):
    env = {"GLIBC_TUNABLES": "glibc.malloc.check=0:a=b", "LD_PRELOAD": "libc.so.6:libc.so.6", "LD_AUDITOR": "kept"}
    env["STAND_IN_TRACE"] = tmp_path / "trace"
    bare, hooked = run(*entrypoint, *ARGUMENTS, **env), run(*entrypoint, *ARGUMENTS, **hook(), **env)
    assert {"witness init 1", "witness input hello"} <= set(bare.stdout.splitlines())
    assert (hooked.returncode, hooked.stdout, hooked.stderr) == (WITNESS_EXIT, bare.stdout, "")
    assert (tmp_path / "trace").read_text().count("cuInit") == 1


@each_entrypoint
def test_any_other_process_runs_as_it_would_bare(run, hook, starter, entrypoint):
    command = [starter, "child", entrypoint[0], *entrypoint, *ARGUMENTS]
    bare, hooked = run(*command), run(*command, **hook(), **HARDWARE_FAULT)
    assert "witness init 0" in bare.stdout
    assert (hooked.returncode, hooked.stderr) == (WITNESS_EXIT, "")
    assert hooked.stdout == run(*command, **HARDWARE_FAULT).stdout


@pytest.mark.parametrize(("on_failure", "exit_code"), [("fail", 81), ("warn", WITNESS_EXIT)])
def test_a_broken_gpu_is_reported_in_the_containers_own_termination_log(run, hook, witness, log, on_failure, exit_code):
    done = run(witness, **hook(on_failure=on_failure), **HARDWARE_FAULT)
    assert (done.returncode, bool(done.stdout)) == (exit_code, on_failure == "warn")
    assert termination.parse(log.read_text()).code == "hardware-error"


@pytest.mark.parametrize("order", ["hook-then-launcher", "launcher-then-hook"])
def test_a_container_with_both_the_hook_and_the_launcher_is_probed_once(run, hook, witness, launcher, tmp_path, order):
    wrapper, trace = ["/usr/bin/env"] if order == "hook-then-launcher" else [], tmp_path / "trace"
    done = run(*wrapper, launcher, "--timeout", "30", "--", witness, **hook(), STAND_IN_TRACE=trace)
    assert (done.stdout, trace.read_text().count("cuInit")) == (run(witness, STAND_IN_TRACE=trace).stdout, 1)


def test_a_first_process_that_already_has_children_is_not_stopped(run, hook, witness, starter):
    command = [starter, "exec-late", witness, "witness"]
    done = run(*command, **hook(), **HARDWARE_FAULT)
    assert (done.stdout, done.stderr) == (run(*command, **HARDWARE_FAULT).stdout, "")


def test_a_program_with_no_path_still_loses_the_variables(run, hook, witness, starter):
    done = run(starter, "fexecve", witness, "name", "word", **hook())
    assert (done.returncode, done.stderr, "LD_AUDIT" in done.stdout) == (WITNESS_EXIT, "", False)
    assert done.stdout.startswith("witness argument name\nwitness argument word\nwitness variable")


@pytest.mark.parametrize("theirs", [None, "", "/absent/tracer.so"])
def test_an_ld_audit_from_env_from_is_put_back(run, hook, witness, theirs):
    env = hook(envFrom=[{"configMapRef": {"name": "settings"}}])
    assert list(env).index("GPU_ADMISSION_LD_AUDIT") < list(env).index("LD_AUDIT")  # the kubelet expands in order
    authored = {} if theirs is None else {"LD_AUDIT": theirs}
    env |= {f"GPU_ADMISSION_{name}": value for name, value in authored.items()}
    assert run(witness, **env).stdout == run(witness, **authored).stdout


def test_a_list_of_audit_libraries_is_left_alone(run, hook, witness, starter):
    env = hook()
    env["LD_AUDIT"] = f"/absent/tracer.so:{env['LD_AUDIT']}"
    done = run(witness, **env, **HARDWARE_FAULT)
    assert (done.returncode, "LD_AUDIT=/absent/tracer.so" in done.stdout) == (WITNESS_EXIT, True)


def test_without_the_launcher_the_workload_runs_as_it_would_bare(run, hook, witness, launcher, tmp_path):
    shutil.copy(launcher.with_name(delivery.HOOK), tmp_path)
    done = run(witness, **hook(tmp_path), **HARDWARE_FAULT)
    assert (done.stdout, done.stderr) == (run(witness, **HARDWARE_FAULT).stdout, "")


@pytest.mark.parametrize("cause", ["older-probe-image", "noexec"])
def test_where_the_hook_cannot_load_the_loader_says_so_and_the_workload_runs(
    run, hook, witness, launcher, tmp_path, cause
):
    volume, env = tmp_path / "volume", hook(tmp_path / "volume")
    volume.mkdir()
    setup = f"mount -t tmpfs -o noexec none {volume}; cp {launcher} {launcher.with_name(delivery.HOOK)} {volume}"
    start = ["/bin/sh", "-ec", f'{setup if cause == "noexec" else ":"}; exec "$@"', "sh", "env"]
    done = run(*start, *(f"{name}={value}" for name, value in env.items()), witness, PATH=os.defpath)
    without_ours = [line for line in done.stdout.splitlines() if line.split()[2].partition("=")[0] not in env]
    assert (done.returncode, without_ours) == (WITNESS_EXIT, run(*start, witness, PATH=os.defpath).stdout.splitlines())
    assert (done.stderr.count("\n"), "cannot be loaded as audit interface" in done.stderr) == (1, True)


def test_a_setgid_program_is_left_to_run(run, hook, witness, tmp_path):
    if os.geteuid() or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        unavailable("a setgid program needs root, and a file system that honours the bit")
    program = Path(shutil.copy(witness, tmp_path))
    os.chown(program, 0, 12345)
    program.chmod(0o2755)
    done = run(program, **hook(), **HARDWARE_FAULT)
    assert (done.returncode, done.stderr) == (WITNESS_EXIT, "")


def test_the_watch_gives_the_same_answer_in_a_hooked_container(run, hook, launcher):
    bare, hooked = run(launcher, "--watch"), run(launcher, "--watch", **hook())
    assert (hooked.returncode, hooked.stderr) == (bare.returncode, bare.stderr)
    assert "could not start" not in hooked.stderr


def test_the_launcher_can_tell_afterwards_whether_the_hook_ran(run, hook, launcher, starter):
    ask = ["/bin/sh", "sh", "-c", f"{launcher} --hook-status; :"]
    assert run(starter, "exec", *ask, **hook()).stdout == "ran\n"
    assert run(starter, "child", *ask, **hook()).stdout == "not-run\n"
    assert run(starter, "exec-late", *ask, **hook()).stdout == "not-run\n"  # though it has lost the variables


def test_a_first_process_that_has_reaped_children_of_its_own_is_known_by_its_variables(run, hook, launcher):
    variables = [f"{name}={value}" for name, value in hook().items() if name != "LD_AUDIT"]  # as if it were musl's
    assert run(*variables, "/bin/sh", "-c", f"/bin/true; {launcher} --hook-status; :").stdout == "not-run\n"


def test_a_first_process_that_cannot_be_read_is_unknown(run, hook, launcher):
    powerless = f"{shutil.which('setpriv')} --bounding-set=-all --inh-caps=-all"
    assert run("/bin/sh", "-c", f"{powerless} {launcher} --hook-status; :", **hook()).stdout == "unknown\n"
