"""`make demo`: create the example pods on a throwaway API server, and show what became of each."""

import re
import tempfile
from difflib import unified_diff
from pathlib import Path

import yaml
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from tests.support.chart import registered
from tests.support.control_plane import ControlPlane, stored
from tests.support.pods import example, runtime_class
from tests.support.webhook import Webhook

NAMESPACES = {
    "enforcing": {"gpu-admission/mode": "enforce"},
    "auditing": {"gpu-admission/mode": "audit"},
    "unlabelled": {},
}
EXAMPLES = ("training", "transcoder", "web")

console = Console(highlight=False, markup=False)


def main():
    console.print("Starting etcd, kube-apiserver and the webhook on loopback (the first run downloads the former two).")
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "cluster")) as cluster:
        stored(cluster.create(runtime_class()))
        cluster.node(resources={"nvidia.com/gpu": 4}, taints=[{"key": "nvidia.com/gpu", "effect": "NoSchedule"}])
        without_us = {name: stored(cluster.create(example(name), dry_run=True)) for name in EXAMPLES}
        webhook = Webhook(Path(folder, "webhook"), f"--kubeconfig={cluster.kubeconfig}")
        with webhook, registered(cluster, webhook):
            for namespace, labels in NAMESPACES.items():
                console.rule(f"namespace {namespace} {labels or ''}".strip(), align="left")
                cluster.namespace(labels, namespace)
                for name in EXAMPLES:
                    show(name, cluster.create(example(name), namespace), without_us[name])
    console.print("\nStopped everything and removed its files.")


def show(name, response, without_us):
    changes = list(unified_diff(spec_lines(without_us), spec_lines(stored(response)), lineterm="", n=2))[2:]
    console.print(f"examples/{name}.yaml: stored {'patched' if changes else 'unchanged'}", style="bold")
    for header in response.headers.get_list("warning"):
        indented(header.partition(' "')[2][:-1].replace('\\"', '"'), "yellow")
    for line in changes:
        indented("..." if line.startswith("@@") else line, {"+": "green", "-": "red"}.get(line[0], "dim"))


def indented(text, style):
    console.print(Padding(Text(text, style), (0, 0, 0, 2), expand=False))


def spec_lines(pod):
    text = yaml.safe_dump(pod["spec"], sort_keys=False, default_flow_style=None, width=90)
    return re.sub(r"kube-api-access-\w+", "kube-api-access", text).splitlines()  # its suffix is random


if __name__ == "__main__":
    main()
