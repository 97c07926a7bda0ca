"""Real projects' pods: what the API server accepts without us, it accepts with us."""

from tests.support.chart import registered
from tests.support.control_plane import stored
from tests.support.corpus import corpus_files
from tests.support.pods import review
from webhook.workloads.read.documents import read_documents
from webhook.workloads.templates import find_templates


def corpus_pods():
    for path in corpus_files():
        for number, document in enumerate(read_documents(path.read_bytes(), path.name)):
            for template in find_templates(document.value):
                written = template.pod.get("metadata") or {}
                metadata = {"name": "pod"} | {key: written.get(key) for key in ("labels", "annotations")}
                pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.pod["spec"]}
                yield f"{path.name}#{number}{template.pointer}", pod


def provide_what_it_names(cluster, pod, namespace, created):
    """So that as many pods as possible count, rather than fail for want of their own cluster."""
    spec = pod["spec"]
    wanted = [
        ("v1", "ServiceAccount", spec.get("serviceAccountName") or spec.get("serviceAccount"), {}),
        ("node.k8s.io/v1", "RuntimeClass", spec.get("runtimeClassName"), {"handler": "other"}),
        ("scheduling.k8s.io/v1", "PriorityClass", spec.get("priorityClassName"), {"value": 1}),
    ]
    for version, kind, name, fields in wanted:
        response = name and cluster.create(
            {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}, namespace
        )
        if response and response.is_success:
            created.append(response.json())


def test_no_real_pod_is_harmed_and_a_second_pass_changes_nothing(cluster, webhook, nvidia_class, request):
    namespace, created = cluster.namespace({"gpu-admission/mode": "enforce"}), []
    request.addfinalizer(lambda: [cluster.delete(each) for each in created])
    accepted = {}
    for name, pod in corpus_pods():
        provide_what_it_names(cluster, pod, namespace, created)
        if (response := cluster.create(pod, namespace, dry_run=True)).is_success:
            accepted[name] = pod, response.json()["status"]["qosClass"]

    patched = 0
    with registered(cluster, webhook, failurePolicy="Fail"):
        for name, (pod, qos_class) in accepted.items():
            result = stored(cluster.create(pod, namespace, dry_run=True))
            assert result["status"]["qosClass"] == qos_class, name
            assert "patch" not in webhook.ask(review(result, namespace=namespace)), name
            patched += "gpu-admission/mutated" in result["metadata"].get("labels", {})
    print(f"{len(accepted)} accepted, {patched} of them patched")
    assert patched > len(accepted) / 2  # or the webhook was not really in the path
