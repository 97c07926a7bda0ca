"""Small manifests for `check`, and its rows of test_every_code.py."""

import yaml

from webhook.lint.facts import facts_in
from webhook.lint.run import check_manifests
from webhook.policy.config import Config
from webhook.workloads.read.documents import read_documents

ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}


def checked(*texts, config=None, **files):
    """Each text is YAML, or a value to write as YAML. The keywords are further files, by name."""
    named = {f"file{number}": text for number, text in enumerate(texts)} | files
    documents = [
        each for name, text in named.items() for each in read_documents(as_yaml(text).encode(), f"{name}.yaml")
    ]
    return check_manifests(documents, Config.model_validate(config or {}), facts_in(documents))


def as_yaml(value):
    return value if isinstance(value, str) else yaml.safe_dump(value, sort_keys=False)


def custom(kind, spec, api_version="example.com/v1", **metadata):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "llm", **metadata}, "spec": spec}


def main(**fields):
    return {"name": "main", "image": "example.com/llm:1", "resources": ONE_GPU} | fields


def bare_pod(container, **spec):
    return custom("Pod", {"containers": [container], **spec}, "v1")


def job(template_annotations=None, kind="Job", api_version="batch/v1", **metadata):
    template = {"metadata": {"annotations": template_annotations}, "spec": {"containers": [main()]}}
    return custom(kind, {"template": template}, api_version, **metadata)


def _case(text, severity, words):
    return lambda: checked(text).findings, severity, words


MANIFEST_CASES = {
    "checked-in-part": _case(custom("Model", {"resources": ONE_GPU}), "info", "no pod template"),
    "gpu-not-checked": _case(custom("Model", {"gpus": 2}), "info", "asks for a GPU with `gpus`"),
    "placeholder": _case(bare_pod(main(resources={"limits": {"nvidia.com/gpu": "${N}"}})), "info", '"${N}"'),
    "unquoted-word": _case(as_yaml(bare_pod(main(args=["X"]))).replace("X", "on"), "warning", 'quotes: "on"'),
    "gpu-resource-misplaced": _case(
        bare_pod(main(resources={"limits": None, "nvidia.com/gpu": 1})), "warning", "beside limits"
    ),
    "claim-source-removed": _case(
        bare_pod(main(), resourceClaims=[{"name": "gpu", "source": {"resourceClaimName": "a"}}]), "error", "1.31"
    ),
    "annotation-misplaced": _case(
        job(annotations={"gpu-admission/probe": "none"}), "warning", "move it to spec.template.metadata.annotations"
    ),
}
