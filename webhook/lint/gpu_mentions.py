"""Each place where a manifest seems to ask for a GPU, so that `check` can list the GPU requests that it skipped."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from webhook.kube.quantity import parse_quantity
from webhook.lint.placeholders import has_placeholder
from webhook.policy.cluster.facts import Facts
from webhook.policy.config import Config
from webhook.policy.demand import LAYER_ANNOTATIONS, is_layer_resource
from webhook.policy.resource_names import is_gpu_like
from webhook.workloads.outlines import is_passive, is_passive_key
from webhook.workloads.read.documents import Steps

AMOUNTS = ("limits", "requests")

# How custom resources and charts say it in their own words: gpu, gpus, numGPUs, gpuCount, requestGPU, gpusPerNode.
_OWN_WORD = re.compile(
    r"(num|requests?|limits?|nvidia)?[-_]?gpus?[-_]?(count|number|limit|per[-_]?\w+)?", re.IGNORECASE
)
_OWN_AMOUNTS = ("count", "number", "quantity")
# YAML or JSON inside a string, as in an inline patch or Argo CD's Helm values, and the path of a JSON patch.
_IN_TEXT = re.compile(r"""/(?:v?gpu|mig-)[\w.-]{0,40}\\?["']?: *\\?["']?[1-9${]|/limits/[\w.-]{1,60}~1(?:gpu|mig-)""")


class Mention(NamedTuple):
    path: Steps
    what: str
    is_resource: bool  # a resource name with an amount; anything else may only repeat what a container asks for


class MentionFinder:
    def __init__(self, config: Config, facts: Facts) -> None:
        self._config = config
        self._gpu_claims = {
            name
            for known in (facts.claims, facts.claim_templates)
            for (_, name), requests in known.items()
            if any(classes.intersection(config.device_classes) for classes in requests.values())
        }

    def find(self, value: Any, path: Steps = (), *, in_object: bool = False) -> Iterator[Mention]:
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from self.find(item, (*path, index), in_object=in_object)
        elif isinstance(value, str):
            if _IN_TEXT.search(value) and any(word in value for word in AMOUNTS):
                yield Mention(path, "a GPU in embedded text", False)
        elif isinstance(value, dict) and not is_passive(value):
            in_object = in_object or "apiVersion" in value
            for key, child in value.items():
                if mention := self._mention(key, child, path, in_object):
                    yield mention
                elif not is_passive_key(key):
                    yield from self.find(child, (*path, key), in_object=in_object)

    def _mention(self, key: str, value: Any, parent: Steps, in_object: bool) -> Mention | None:
        path, in_amounts = (*parent, key), bool(parent) and parent[-1] in AMOUNTS
        if "/" in key:
            is_gpu = self._config.is_gpu_resource(key) or is_layer_resource(key) or (in_amounts and is_gpu_like(key))
            return Mention(path, key, True) if is_gpu and _is_some(value) else None
        if key in LAYER_ANNOTATIONS or _OWN_WORD.fullmatch(key):
            # In a file that is no Kubernetes object, such as a benchmark's results, `gpus: 8` may mean anything.
            is_request = (in_object or in_amounts or "resources" in parent) and (_is_some(value) or _is_enabled(value))
            return Mention(path, f"a GPU with `{key}`", False) if is_request else None
        if key == "deviceClassName" and value in self._config.device_classes:
            return Mention(path, f"a device of the class {value}", False)
        if key in ("resourceClaimName", "resourceClaimTemplateName") and str(value) in self._gpu_claims:
            return Mention(path, f'a GPU through the claim "{value}"', False)
        return None


def _is_some(amount: Any) -> bool:
    if isinstance(amount, bool) or not isinstance(amount, str | int | float):
        return False
    return has_placeholder(amount) or (parse_quantity(amount) or 0) > 0


def _is_enabled(block: Any) -> bool:
    """As in `gpu: {enabled: true}` or `gpu: {quantity: 2}`."""
    if not isinstance(block, dict):
        return block is True
    return bool(block.get("enabled", any(_is_some(block.get(key)) for key in _OWN_AMOUNTS)))
