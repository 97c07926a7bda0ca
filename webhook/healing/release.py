"""Undo healing: delete our trials, and take our taint and condition off nodes. It needs no part of the install."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from http import HTTPStatus
from typing import Literal, NamedTuple

from webhook.faults.node.trials import CONDITION, NODE_ANNOTATION, TAINT_KEY, TRIALS_ONLY
from webhook.healing.node_marks import set_condition, set_taint
from webhook.healing.trial_pods import TrialPods
from webhook.kube.client.api import Api, ClusterError, CredentialsError, Object
from webhook.policy.config import Config

_TRIES = 10  # each reads the node again, and a conflict needs another write within those milliseconds


class Removal(NamedTuple):
    node: str
    kind: Literal["trial", "taint", "condition"]
    name: str
    error: str = ""  # why it is still there


def release(api: Api, namespace: str, names: Collection[str] = ()) -> Iterator[Removal]:
    """On the named nodes, or on all. One removal that fails does not stop the others."""
    trials = TrialPods(api, namespace, Config())
    steps: list[tuple[Removal, Callable[[], None]]] = []
    known = set()
    for pod in api.list(trials.path, TRIALS_ONLY):
        metadata = pod["metadata"]
        known.add(node := (metadata.get("annotations") or {}).get(NODE_ANNOTATION, ""))
        if "deletionTimestamp" not in metadata:
            delete = partial(trials.delete, metadata["name"], metadata["uid"])
            steps.append((Removal(node, "trial", metadata["name"]), delete))
    for item in api.list("/api/v1/nodes"):
        known.add(item["metadata"]["name"])
        steps += _marks_on(api, item)
    if unknown := [name for name in names if name not in known]:
        raise ClusterError(f'there is no node "{unknown[0]}"', HTTPStatus.NOT_FOUND)
    for removal, remove in steps:
        if not names or removal.node in names:
            yield removal._replace(error=_attempt(remove))


def _marks_on(api: Api, node: Object) -> Iterator[tuple[Removal, Callable[[], None]]]:
    name = node["metadata"]["name"]
    if any(taint["key"] == TAINT_KEY for taint in node["spec"].get("taints") or ()):
        yield Removal(name, "taint", TAINT_KEY), partial(set_taint, api, name, is_on=False)
    if any(condition["type"] == CONDITION for condition in node["status"].get("conditions") or ()):
        yield Removal(name, "condition", CONDITION), partial(set_condition, api, name, None)


def _attempt(remove: Callable[[], None], tries: int = _TRIES) -> str:
    """The error, or "" once the thing is gone."""
    try:
        remove()
    except CredentialsError:
        raise
    except ClusterError as error:
        if error.status == HTTPStatus.CONFLICT and tries > 1:
            return _attempt(remove, tries - 1)
        return "" if error.status == HTTPStatus.NOT_FOUND else str(error)
    return ""
