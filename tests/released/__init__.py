"""What each release offered and stored, in a folder named for its commit. `freeze.py` makes them."""

import json
from pathlib import Path

import pytest
import yaml


class Release:
    def __init__(self, folder):
        self.commit, self.folder = folder.name, folder
        self.config_file = folder / "config.yaml"

    def json(self, name):
        return json.loads((self.folder / f"{name}.json").read_text())

    def yaml(self, name):
        return yaml.safe_load((self.folder / f"{name}.yaml").read_text())

    def pods(self):
        """Pairs of a manifest and the pod that the release made of it."""
        patched = self.json("pods")
        manifests = yaml.safe_load_all((self.folder / "authored.yaml").read_text())
        return [(manifest, patched[manifest["metadata"]["name"]]) for manifest in manifests]

    def has(self, name):
        return (self.folder / f"{name}.json").exists()


def outline(spec):
    """What we may change in a spec, less what the API server adds."""

    def names(items):
        return [item["name"] for item in items if not item["name"].startswith("kube-api-access-")]

    containers = [
        {
            "env": sorted(container.get("env", []), key=lambda entry: entry["name"]),
            "mounts": names(container.get("volumeMounts", [])),
            "devices": sorted(name for name in container.get("resources", {}).get("limits", {}) if "/" in name),
            **{key: container.get(key) for key in ("name", "image", "command", "args")},
            **{key: container.get(key, {}).get("exec") for key in ("livenessProbe", "readinessProbe")},
        }
        for container in (*spec["initContainers"], *spec["containers"])
    ]
    tolerations = [each for each in spec["tolerations"] if not each["key"].startswith("node.kubernetes.io/")]
    lists = {field: sorted(names(spec.get(field, []))) for field in ("volumes", "imagePullSecrets")}
    return {"containers": containers, "tolerations": tolerations, "class": spec.get("runtimeClassName"), **lists}


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/pods.json"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.commit)
