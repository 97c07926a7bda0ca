"""What the product shows its users, seen from outside and with no cluster. `tour.py` adds what needs one.

Each observation is a line of text under a heading. `freeze.py` records those that a release's docs promise, and the
tests look for each of them again. So a change to how a line is spelt here must be made in the records too.
"""

import json
import os
import re
import subprocess
import sys

from typer.testing import CliRunner

from tests.support import builds
from tests.support.archives import oci, tar
from tests.support.pods import ROOT, container, gpu_pod, pod
from tests.support.webhook import COMMAND
from webhook.cli.app import app

# The generated tables of codes, each known by a column that only it has.
_CODE_TABLES = {"deniable": "findings", "verdict": "probe codes", "says": "doctor codes", "report": "start errors"}


class Seen(dict):
    def add(self, heading, *lines):
        self.setdefault(heading, set()).update(lines)

    def ran(self, command, case, exit_code, output=""):
        self.add("exit codes", f"{command}, {case}: {exit_code}")
        if output.startswith("{"):
            self.add("JSON fields", *(f"{command}: {path}" for path in _fields(json.loads(output))))

    def run(self, command, case, *arguments, stdin=None):
        done = invoke(*command.split(), *arguments, stdin=stdin)
        self.ran(command, case, done.exit_code, done.stdout)

    def lacks(self, record):
        return [
            f"{heading}: {line}"
            for heading, lines in record.items()
            for line in lines
            if line not in self.get(heading, ())
        ]


def invoke(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def pages():
    return [path.read_text() for path in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))]


def observe(scratch, driver):
    """`driver` is a folder with the stand-in CUDA driver."""
    seen = Seen()
    _commands(seen)
    _codes(seen)
    _manifest_commands(seen, scratch)
    _pod_annotations(seen)
    _check_image(seen, scratch)
    _probe(seen, driver)
    return seen


def _fields(value, path=""):
    if isinstance(value, list):
        return {field for item in value for field in _fields(item, f"{path}[]")}
    if not isinstance(value, dict) or path == "evidence":  # the docs say that the evidence may change
        return set()
    paths = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
    return {field for inner, item in paths.items() for field in (inner, *_fields(item, inner))}


def _commands(seen):
    """Each command, flag and choice that `--help` lists."""
    commands = re.findall(r"^  ([a-z-]+)  ", invoke("--help").stdout, re.MULTILINE)
    seen.add("commands", *commands)
    for command in ([], *([name] for name in commands)):
        # typer writes choices as <a|b>, and the probe's argparse as {a,b}.
        pattern = r"^  (?:(-\w)(?: \S+)?, )?(--[\w-]+)(?: [<{]([\w|,]+)[>}])?"
        for short, flag, choices in re.findall(pattern, invoke(*command, "--help").stdout, re.MULTILINE):
            spellings = filter(None, (short, flag, *(f"{flag} {it}" for it in re.findall(r"\w+", choices))))
            seen.add("flags", *(" ".join([*command, it]) for it in spellings))


def _codes(seen):
    """From the page that `make docs` writes, which another test holds to the source."""
    for page in (it for it in pages() if "<!-- Written from the source" in it):
        for columns, rows in re.findall(r"^\| code (.*)\n((?:\|.*\n)+)", page, re.MULTILINE):
            (heading,) = (name for column, name in _CODE_TABLES.items() if f"| {column} |" in columns)
            seen.add(heading, *re.findall(r"^\| `([\w-]+)`", rows, re.MULTILINE))


def _privileged(**fields):
    return json.dumps(pod(container(gpus=1, securityContext={"privileged": True}), **fields))


def _manifest_commands(seen, scratch):
    (deny := scratch / "deny.yaml").write_text("deny: [privileged-gpu-container]")
    (bad := scratch / "bad.yaml").write_text("a: [")
    rendered = f"---\n# Source: chart/templates/pod.yaml\n{_privileged()}"
    seen.run("check", "only routine changes", "-", "-ojson", stdin=json.dumps(gpu_pod()))
    seen.run("check", "a warning", "-", "-ojson", stdin=rendered)
    seen.run("check", "a warning under --fail-on error", "-", "--fail-on=error", stdin=rendered)
    seen.run("check", "a bad file", bad, "-ojson")
    seen.run("check", "an unknown code to ignore", deny, "--ignore=no-such-code")
    seen.run("mutate", "a pod", "--diff", "-", stdin=_privileged())
    seen.run("mutate", "a denied pod", "--diff", "-", f"--config={deny}", stdin=_privileged())
    seen.run("mutate", "no manifest", "-", stdin="")
    seen.run("completion", "bash", "bash")
    for command in "serve", "heal":
        done = subprocess.run(
            [*COMMAND, command, f"--config={bad}", "--kubeconfig=/dev/null"], capture_output=True, timeout=60
        )
        seen.ran(command, "a bad config", done.returncode)


def _pod_annotations(seen):
    """An annotation counts as read if its value does what the docs say."""

    def mutated(annotations):
        manifest = pod(container(gpus=1, command=["train"]), annotations=annotations)
        return json.loads(invoke("mutate", "-", stdin=json.dumps(manifest)).stdout)

    def probe_has_a_gpu(spec):
        return "nvidia.com/gpu" in spec["initContainers"][0].get("resources", {}).get("limits", {})

    effects = {
        "skip=all": lambda spec: list(spec) == ["containers"],
        "skip=probe": lambda spec: "initContainers" not in spec and "runtimeClassName" in spec,
        "skip=runtime-class": lambda spec: "runtimeClassName" not in spec and "tolerations" in spec,
        "skip=tolerations": lambda spec: "tolerations" not in spec and "runtimeClassName" in spec,
        "probe=none": lambda spec: "initContainers" not in spec,
        "probe=init": probe_has_a_gpu,
        "probe=inline": lambda spec: not probe_has_a_gpu(spec) and spec["containers"][0]["command"] != ["train"],
        "watch=true": lambda spec: "livenessProbe" in spec["containers"][0],
    }
    for setting, has_effect in effects.items():
        name, value = f"gpu-admission/{setting}".split("=")
        if has_effect(mutated({name: value})["spec"]):
            seen.add("annotations that we read", f"{name}={value}")
    ignoring = _privileged(annotations={"gpu-admission/ignore": "privileged-gpu-container"})
    if json.loads(invoke("check", "-", "-ojson", stdin=ignoring).stdout).get("hidden"):
        seen.add("annotations that we read", "gpu-admission/ignore")
    marked = mutated({})["metadata"]
    seen.add("marks on a pod", *(f"{name}={value}" for name, value in marked["labels"].items()))
    seen.add("marks on a pod", *(name for name in marked["annotations"] if name.startswith("gpu-admission/")))


def _check_image(seen, scratch):
    image = scratch / "image.tar"
    image.write_bytes(tar(oci(tar(builds.python_image() | builds.torch()), Cmd=["python"])))
    for case, gpu in ("a build that fits", "A100"), ("no kernels", "B200"), ("an unknown GPU", "Z1"):
        seen.run("check-image", case, image, f"--gpu={gpu}", "-ojson")


def _probe(seen, driver):
    cases = {
        "a pass": ({}, []),
        "the pod's fault": ({"STAND_IN_FAULT": "cuInit:34"}, []),
        "the node's fault": ({"STAND_IN_FAULT": "cuCtxSynchronize:214"}, []),
        "either's fault": ({"STAND_IN_FAULT": "cuInit:803"}, []),
        "a fault under warn": ({"STAND_IN_FAULT": "cuCtxSynchronize:214"}, ["--on-failure=warn"]),
    }

    def run(command, variables, *flags):
        variables = {"PATH": os.defpath, "LD_LIBRARY_PATH": str(driver), **variables}
        return subprocess.run([*command, *flags], cwd=ROOT, env=variables, capture_output=True, text=True, timeout=60)

    in_a_pod = [sys.executable, "-S", "-m", "webhook.probe"]
    for case, (variables, flags) in cases.items():
        done = run(in_a_pod, variables, *flags)
        seen.ran("python -m webhook.probe", case, done.returncode)
        if "fault" in case:
            seen.add("the probe's first line", re.sub(r"code=\S+", "code=CODE", done.stdout.partition("\n")[0]))
    done = run([*COMMAND, "probe"], cases["the node's fault"][0], "-ojson")
    seen.ran("probe", "the node's fault", done.returncode, done.stdout)
