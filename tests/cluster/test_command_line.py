"""Naming a cluster's objects on the command line: as kubectl spells them, and by completion."""

import typer
from typer.testing import CliRunner

from tests.support.control_plane import stored
from tests.support.pods import gpu_pod
from webhook.cli.app import app
from webhook.cli.help import completion_values
from webhook.cli.help.completion import answer


def test_doctor_takes_kind_and_name_apart_and_completes_them(cluster, monkeypatch):
    monkeypatch.setattr(completion_values, "_PATIENCE", 60)
    namespace, node = cluster.namespace(), cluster.node(resources={"nvidia.com/gpu": 1})["metadata"]["name"]
    stored(cluster.create(gpu_pod(name="train"), namespace))
    doctor = ["doctor", f"--kubeconfig={cluster.kubeconfig}", "-n", namespace]

    def offered(*words):
        return answer(typer.main.get_command(app), [*doctor, *words], whole_words=True).split()[:-1]

    for kind, name in ("pod", "train"), ("node", node):
        apart, joined = (CliRunner().invoke(app, [*doctor, *words]) for words in ([kind, name], [f"{kind}/{name}"]))
        assert (apart.stdout, apart.stderr) == (joined.stdout, "")
        assert name in apart.stdout
        assert name in offered(kind, "")
    assert offered("tr") == ["train"]
    assert offered("po/") == ["po/train"]
    assert namespace in offered("-n", "")
