"""The chart's README. Its table of values comes from values.yaml, where the comment above a value describes it."""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import yaml

from tests.support.chart import CHART

INTRODUCTION = """\
<!-- Written by `make manifests` from values.yaml and manifests/readme.py. Do not edit. -->
# gpu-admission

A mutating webhook that makes a GPU pod get a working GPU, or fail fast and say why. It needs Helm 3 or 4, and an image
that your nodes can pull.

```sh
helm install gpu-admission manifests/chart --namespace gpu-admission --create-namespace --wait \\
  --set image.repository=registry.example.com/gpu-admission
helm test gpu-admission --namespace gpu-admission --logs
kubectl label namespace NAME gpu-admission/mode=audit    # later: enforce
```

In the source tree, `docs/how-to/install.md` covers the images and upgrades.

| pods | run |
|---|---|
| the webhook | always |
| the healer | if `config.healing.hold` is true. Its trial pods get none of the labels or security contexts below |
| the hook | to clear nodes on uninstall, or when `config.healing.taint` or `condition` is turned off |
| the canary | on `helm test` |

## Values

| value | default | meaning |
|---|---|---|
"""


def readme() -> str:
    text = (CHART / "values.yaml").read_text()
    return INTRODUCTION + "".join(_rows(yaml.compose(text), yaml.safe_load(text), text.splitlines()))


def _rows(mapping: yaml.MappingNode, defaults: dict[str, Any], lines: list[str], prefix: str = "") -> Iterator[str]:
    """A key with a comment is one row, and a mapping without one is a row for each of its keys."""
    for key, node in mapping.value:
        name, default = prefix + key.value, defaults[key.value]
        if comment := _comment_above(lines, key.start_mark.line):
            yield f"| `{name}` | `{json.dumps(default)}` | {comment} |\n"
        elif default and isinstance(default, dict):
            yield from _rows(node, default, lines, f"{name}.")
        else:
            raise ValueError(f"values.yaml has no comment above {name}")


def _comment_above(lines: list[str], number: int) -> str:
    upwards = takewhile(lambda line: line.startswith("#"), map(str.strip, reversed(lines[:number])))
    return " ".join(line.removeprefix("# ") for line in reversed(list(upwards)))
