"""What admission would say about the pods in some manifests, with the file and line of each finding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from webhook.kube.pod import containers_of, limits_of
from webhook.kube.pointers import pointer_to
from webhook.kube.rollouts import keeps_old_pods
from webhook.lint.gpu_mentions import Mention, MentionFinder
from webhook.lint.misplaced import misplaced_annotations, misplaced_resource
from webhook.lint.pods import Judged, WrittenPod, judge
from webhook.policy.cluster.facts import Facts
from webhook.policy.config import OTHER_VENDORS, Config
from webhook.policy.demand import is_layer_resource
from webhook.policy.engine import INVALID_POD
from webhook.report.codes import check
from webhook.report.finding import Finding
from webhook.workloads.kustomize import Kustomized, kustomized
from webhook.workloads.outlines import Outline, find_outlines
from webhook.workloads.read.documents import Document
from webhook.workloads.read.tree import unaliased
from webhook.workloads.templates import (
    Template,
    enclosing_objects,
    find_templates,
    is_partial,
    name_at,
    with_default_names,
)

NEEDS_SPARE_GPU = check(
    "rollout-needs-spare-gpu",
    "info",
    "an update starts a new pod before it stops an old one, so it hangs unless a GPU is spare",
    "if none is, set strategy.type: Recreate, or maxSurge: 0 and maxUnavailable: 1",
)
NOT_CHECKED = check(
    "gpu-not-checked",
    "info",
    "it asks for {what}, but was not checked: {reason}",
    "if it becomes a pod with NVIDIA GPUs, check the rendered manifest, or `audit` that pod",
)


class Checked(NamedTuple):
    findings: list[Finding]  # in the order of files and lines
    pods: int
    gpu_pods: int


def check_manifests(documents: Sequence[Document], config: Config, facts: Facts) -> Checked:
    built, finder = kustomized(documents), MentionFinder(config, facts)
    findings: list[Finding] = []
    pods = gpu_pods = 0
    for document in documents:
        review = _Review(document, config, facts, built)
        review.run(finder)
        findings += sorted(review.findings, key=lambda finding: finding.line or 0)
        pods += review.pods
        gpu_pods += review.gpu_pods
    return Checked(findings, pods, gpu_pods)


class _Review:
    """Checks one document: its pod templates, then its other workloads, and last whatever else asks for a GPU."""

    def __init__(self, document: Document, config: Config, facts: Facts, built: Kustomized) -> None:
        self._document, self._config, self._facts, self._built = document, config, facts, built
        self.findings: list[Finding] = []
        self.pods = self.gpu_pods = 0
        self._why_unchecked: dict[str, str] = {}  # by the pointer of each container's resources; empty if it was judged
        self._reported_ids: set[int] = set()  # of the objects in which a GPU was checked or reported
        self._unchecked_ids: set[int] = set()  # of those that were reported as not checked

    def run(self, finder: MentionFinder) -> None:
        value = self._document.value
        templates = list(find_templates(value))
        for template in templates:
            self._check_template(with_default_names(value, template))
        for outline in find_outlines(value):
            self._check_outline(outline)
        for pointer, finding in misplaced_annotations(value, templates):
            self._report(finding, pointer)
        for mention in sorted(finder.find(value), key=lambda mention: not mention.is_resource):
            self._account_for(mention)

    def _check_template(self, template: Template) -> None:
        why_partial = ""
        if self._built.is_patch(self._document):
            why_partial = "this is a kustomize patch, and only part of a pod"
        elif is_partial(template):
            why_partial = "a container has no image, and this is only part of a pod"
        judged = self._check_pod(template, why_partial, is_whole=not why_partial)
        self.pods += 1
        if judged.is_gpu_pod and not why_partial and self._needs_spare_gpu(template.pointer, judged.pod):
            self._report(NEEDS_SPARE_GPU.found(), "/spec", template.pointer)

    def _check_outline(self, outline: Outline) -> None:
        is_whole = outline.lists_containers and not self._built.is_patch(self._document)
        is_whole = is_whole and all("image" in container for container in outline.pod["spec"]["containers"])
        judged = self._check_pod(outline, "this is no pod template", is_whole=is_whole)
        self.pods += outline.lists_containers or judged.is_gpu_pod  # many a block has `resources` and is no pod

    def _check_pod(self, found: Template | Outline, why_partial: str, *, is_whole: bool) -> Judged:
        def spelling_at(pointer: str) -> str:
            return str(unaliased(self._document.entry_at(found.locate(pointer)).node).value)

        namespace, is_kustomized = found.namespace or "default", self._built.is_resource(self._document)
        written = WrittenPod(found.pod, namespace, spelling_at, why_partial, is_whole, is_kustomized)
        judged, findings_before = judge(written, self._config, self._facts), len(self.findings)
        for pointer, finding in judged.findings:
            # An outline's schema is not a pod's, so it is not for us to call it invalid.
            if isinstance(found, Template) or finding.code != INVALID_POD.name:
                self._report(finding, found.locate(pointer), found.pointer)
        self.gpu_pods += judged.is_gpu_pod
        reason = ""
        if judged.is_gpu_pod or len(self.findings) > findings_before:
            self._reported_ids.add(self._owner(found.pointer))
        elif found.namespace in self._config.exempt_namespaces:
            reason = f"the config exempts the namespace {found.namespace}"
        else:
            reason = judged.invalid or "the rules leave this pod alone"
        for field in ("containers", "initContainers"):
            containers = found.pod["spec"].get(field)
            for index in range(len(containers) if isinstance(containers, list) else 0):
                self._why_unchecked[found.locate(f"/spec/{field}/{index}/resources")] = reason
        return judged

    def _account_for(self, mention: Mention) -> None:
        """Report it, unless the rules have judged it. An object gets one `NOT_CHECKED` at most."""
        pointer = pointer_to(*mention.path)
        finding = misplaced_resource(self._document.value, mention)
        reason = self._why_unchecked.get(pointer_to(*mention.path[:-2]), "it is in nothing that looks like a container")
        if not (finding or reason):
            return
        owner = self._owner(pointer)
        if not finding:
            if owner in self._unchecked_ids or (owner in self._reported_ids and not mention.is_resource):
                return
            if not mention.is_resource:
                reason = "only what turns it into a pod knows what that means"
            elif OTHER_VENDORS.match(mention.what):
                reason = "that is not NVIDIA's, and only NVIDIA GPUs are supported"
            elif not (self._config.is_gpu_resource(mention.what) or is_layer_resource(mention.what)):
                reason = "the config's gpuResources does not list that"
            finding = NOT_CHECKED.found(what=mention.what, reason=reason)
            self._unchecked_ids.add(owner)
        self._reported_ids.add(owner)
        self._report(finding, pointer)

    def _needs_spare_gpu(self, pointer: str, pod: Any) -> bool:
        """Only worth a note, since a manifest does not show whether the cluster has a GPU to spare."""
        if pointer != "/spec/template" or not keeps_old_pods(self._document.value):
            return False
        limits = (name for container in containers_of(pod["spec"]) for name in limits_of(container))
        return any(map(self._config.is_gpu_resource, limits))

    def _owner(self, pointer: str) -> int:
        objects = enclosing_objects(self._document.value, pointer)
        return id(objects[-1] if objects else self._document.value)

    def _report(self, finding: Finding, pointer: str, pod_pointer: str | None = None) -> None:
        """A finding about a pod is named after the object around that pod."""
        if not finding.repeats_fix:  # word our own checks as the engine's findings are: on one line, with the fix
            finding = finding.framed(after=f"; {finding.fix}")._replace(denied=False, repeats_fix=True)
        document = self._document
        name = name_at(document.value, pointer if pod_pointer is None else pod_pointer)
        self.findings.append(finding._replace(file=document.source.name, line=document.line_of(pointer), object=name))
