"""The Helm chart's values file: how to tell it from a config file, and the config that the chart makes of it."""

import re
from collections.abc import Collection
from typing import Any

from webhook import __version__

# The top-level keys of manifests/chart/values.schema.json, which is not installed with this package.
KEYS = (
    "affinity", "alerts", "canary", "commonLabels", "config", "dashboard", "defaultMode", "enabled", "extraArgs",
    "extraEnv", "extraVolumeMounts", "extraVolumes", "failurePolicy", "global", "healer", "hostNetwork", "image",
    "imagePullSecrets", "logLevel", "metricsPort", "mutatingWebhookAnnotations", "namespaceSelector", "networkPolicy",
    "nodeSelector", "objectSelector", "podAnnotations", "podDisruptionBudget", "podLabels", "podSecurityContext",
    "port", "priorityClassName", "replicas", "resources", "secureMetricsPort", "securityContext", "service",
    "serviceAccount", "serviceMonitor", "timeoutSeconds", "tls", "tolerations", "topologySpreadConstraints",
)  # fmt: skip


def is_values_file(value: Any, config_keys: Collection[str]) -> bool:
    """Whether it has `config`, or else has a key that only the chart knows and none that only a config has.

    Both have `tolerations`. `imagePullSecrets`, `timeoutSeconds`, or `image` as text, may be the probe's keys
    indented wrong.
    """
    if not isinstance(value, dict):
        return False
    shared = {"tolerations", "imagePullSecrets", "timeoutSeconds"}
    telling = value.keys() - shared - (set() if isinstance(value.get("image"), dict) else {"image"})
    return "config" in value or (not telling.isdisjoint(KEYS) and telling.isdisjoint(config_keys))


def config_in(values: dict[str, Any]) -> Any:
    """`config`, with the webhook's image as the probe's unless it names another. It is not validated yet."""
    config = {} if values.get("config") is None else values["config"]
    if not isinstance(config, dict) or not isinstance(config.get("probe"), dict | None):
        return config
    stated = {key: value for key, value in (config.get("probe") or {}).items() if value is not None}
    return config | {"probe": _probe_defaults(values.get("image")) | stated}


def _probe_defaults(image: Any) -> dict[str, str]:
    """A malformed `image` is helm's to report: an error here would name a key that the file does not have."""
    image = image if isinstance(image, dict) else {}
    digest = f"@{image['digest']}" if image.get("digest") else ""
    tag = f":{image.get('tag') or __version__}" if image.get("tag") or not digest else ""
    reference = f"{image.get('repository') or 'localhost/gpu-admission'}{tag}{digest}"
    defaults = {"image": reference} if re.fullmatch(r"\S+", reference) else {}
    if image.get("pullPolicy") in ("Always", "IfNotPresent", "Never"):
        defaults["imagePullPolicy"] = image["pullPolicy"]
    return defaults
