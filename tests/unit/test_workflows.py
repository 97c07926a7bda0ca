"""GitHub's workflows, and the make targets that publish, as far as they can be checked with no GitHub or registry."""

import re
import subprocess

import pytest
import yaml

from tests.released import RELEASES
from tests.support.needs import unavailable
from tests.support.pods import ROOT
from tests.support.tools import Unavailable, conda_prefix
from webhook import __version__

WORKFLOWS = sorted((ROOT / ".github/workflows").glob("*.yaml"))
each_workflow = pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)


def dry_run(*arguments):
    command = ["make", "--dry-run", "--no-print-directory", "--assume-old=.venv/installed", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@each_workflow
def test_actionlint_passes(path):
    try:
        actionlint = conda_prefix("actionlint=1.7") / "bin/actionlint"
    except Unavailable as error:
        unavailable(error)
    done = subprocess.run([actionlint, path], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@each_workflow
def test_a_workflow_only_calls_make_targets_and_reads_by_default(path):
    workflow = yaml.safe_load(path.read_text())
    assert workflow["permissions"] == {"contents": "read"}
    targets = re.findall(r"^([a-z-]+):.*## ", (ROOT / "Makefile").read_text(), re.MULTILINE)
    commands = [step["run"] for job in workflow["jobs"].values() for step in job.get("steps", ()) if "run" in step]
    assert commands
    for command in commands:
        assert re.fullmatch(rf'(make|\.ci/run)( ({"|".join(targets)}))+( [A-Z]+="[^"]*")*', command)


def jobs_that_test():
    jobs = (job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values())
    return [job["steps"] for job in jobs if any("test" in step.get("run", "") for step in job.get("steps", ()))]


@pytest.mark.parametrize("steps", jobs_that_test(), ids=lambda steps: steps[-1]["run"])
def test_each_releases_source_can_be_read_in_the_checkout_that_github_makes(steps, tmp_path, monkeypatch):
    """By default actions/checkout fetches one commit. It marks the folder as safe only while it runs itself."""
    expected = [release.source() for release in RELEASES]
    (checkout,) = (step for step in steps if step.get("uses", "").startswith("actions/checkout@"))
    depth = checkout.get("with", {}).get("fetch-depth", 1)
    how = [f"--depth={depth}", "--no-local"] if depth else ["--shared"]
    (settings := tmp_path / "gitconfig").write_text("[safe]\ndirectory = *")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", *how, ROOT, tmp_path / "checkout"], check=True)
    settings.write_text("")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "true")  # git's own switch, which spares us a second user
    monkeypatch.setenv("CI", "true")
    assert [release.source(checkout=tmp_path / "checkout") for release in RELEASES] == expected


def test_publish_attests_both_images_for_both_architectures_before_the_chart_that_names_them():
    *_, webhook, probe, chart = dry_run("publish", "REPO=r.example/a/b", f"TAG=v{__version__}").stdout.splitlines()
    for build in (webhook, probe):
        assert {"linux/amd64", "linux/arm64", "--sbom=true", "--provenance=mode=max", "--push"} <= set(build.split())
    assert webhook.endswith(f"--tag r.example/a/b:{__version__} .")
    assert probe.endswith(f"--tag r.example/a/b-probe:{__version__} --target probe .")
    assert chart.endswith(f"push dist/gpu-admission-{__version__}.tgz oci://r.example/a/charts")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["publish", "REPO=r.example/a", "TAG=v0.0.1"], f'TAG is "v0.0.1", but this is v{__version__}'),
        (["release"], 'TAG is ""'),
        (["publish", f"TAG=v{__version__}"], "name your registry"),
        (["push", "BUILDER=docker"], "name your registry"),
        (["push", "BUILDER=docker", "IMAGE=r.example/a:1"], "takes REPO, not IMAGE"),
    ],
)
def test_nothing_is_published_under_a_wrong_name(arguments, cause):
    done = dry_run(*arguments)
    assert done.returncode
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("variables", "flags"),
    [
        (["IMAGE=r.example/a:1"], "--tag r.example/a:1"),
        (["TARGET=probe"], f"--tag localhost/gpu-admission-probe:{__version__} --target probe"),
        (["IMAGE=p:1", "TARGET=probe", "BASE=b"], "--tag p:1 --target probe --build-arg BASE=b"),
    ],
)
def test_with_image_or_target_make_image_builds_one_for_this_machine(variables, flags):
    command = re.sub(r"--build-arg NATIVE=\S+", "", dry_run("image", "BUILDER=podman", *variables).stdout)
    assert command.split() == f"podman build {flags} .".split()
