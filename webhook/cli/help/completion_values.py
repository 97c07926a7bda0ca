"""What completion offers for a value that is no fixed choice: codes, GPUs, and names from the cluster."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

from webhook.cli.help.parameters import Parameter

_KINDS = ("pod", "node", "deployment", "statefulset", "daemonset", "job", "cronjob")  # `doctor` takes any other too
_PATIENCE = 3  # seconds for which a cluster may keep the prompt waiting
_PLAIN_NAME = re.compile(r"[\w.:-]+")  # needs no quotes in any shell


def of(parameter: Parameter, arguments: Sequence[str], options: Mapping[str, str], word: str) -> Iterable[str]:
    match parameter.flags[-1] if parameter.flags else parameter.value:
        case "--ignore":
            from webhook.policy.engine import CODES

            return sorted(CODES)
        case "--gpu":
            from webhook.images.gpus import GPUS

            return [gpu.name.replace(" ", "-") for gpu in GPUS]
        case "--namespace":
            return _names("namespace", options)
        case "NODE":
            return [name for name in _names("node", options) if name not in arguments]
        case "POD|KIND/NAME|KIND":
            kind, slash, _ = word.partition("/")
            return [f"{kind}/{name}" for name in _names(kind, options)] if slash else [*_KINDS, *_names("pod", options)]
        case "OBJECT" if "/" not in arguments[0]:
            return _names(arguments[0], options)
    return ()


def _names(kind: str, options: Mapping[str, str]) -> list[str]:
    """As many as the cluster gives in time. A prompt is no place for an error, so a failure gives none."""
    from webhook.cli.live import connect_as_kubectl
    from webhook.kube.client.api import ClusterError
    from webhook.kube.client.discovery import all_resources

    names: list[str] = []

    def read() -> None:
        namespace, kubeconfig = options.get("--namespace"), options.get("--kubeconfig")
        with suppress(ClusterError):
            api = connect_as_kubectl(
                Path(kubeconfig).expanduser() if kubeconfig else None, options.get("--context"), None
            )
            if resource := next((known for known in all_resources(api) if kind.lower() in known.names), None):
                names.extend(item["metadata"]["name"] for item in api.list(resource.path(namespace or api.namespace)))

    reader = Thread(target=read, daemon=True)
    reader.start()
    reader.join(_PATIENCE)
    return list(filter(_PLAIN_NAME.fullmatch, names[:]))
