"""`gpu-admission nodes`: connect, and list the GPU nodes, test them or release them."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from webhook.cli.commands import nodes_release, nodes_sweep
from webhook.cli.errors import complain, refuse
from webhook.cli.live import connect_as_kubectl, reading_cluster
from webhook.cli.terminal import say_lines
from webhook.doctor.cluster.gpu_nodes import dra_devices
from webhook.doctor.installed import installed_config, own_namespace
from webhook.doctor.node.devices import FIND_TAINT, IN_USE
from webhook.doctor.node.gather import Known, examine_nodes, opted_in
from webhook.doctor.node.kubelet import UNHEALTHY, refusal_advice
from webhook.doctor.node.trials import report_advice
from webhook.doctor.reader import RefusedError
from webhook.doctor.survey import Survey
from webhook.faults.node.state import NodeGpus, NodeHealth, gpus_of
from webhook.policy.config import Config
from webhook.report.node_table import NodeRow, node_table
from webhook.text import did_you_mean


def run(
    names: Sequence[str],
    namespace: str | None,
    output: str,
    kubeconfig: Path | None,
    context: str | None,
    *,
    test: bool,
    release: bool,
) -> int:
    if test and release:
        refuse("give --test or --release, not both")
    with reading_cluster(RefusedError):
        api = connect_as_kubectl(kubeconfig, context, namespace)
        survey = Survey(api)
        namespace = namespace or own_namespace(survey) or api.namespace
        if release:
            return nodes_release.run(api, namespace, names, output)
        config, notes = installed_config(survey)
        for note in notes:
            complain(note.message)
        nodes = _chosen(survey, config, names, with_idle=not test)
        if test:
            return nodes_sweep.run(api, namespace, config, nodes, output)
        known = Known(config, nodes, opted_in(survey, config), partial(survey.trials, namespace))
        examined = examine_nodes(survey, datetime.now(UTC), known)
    for note in examined.notes:
        complain(note.message)
    rows = list(map(_row, examined.nodes))
    if output == "json":
        print(json.dumps({"nodes": [row._asdict() for row in rows]}, indent=2))
    else:
        say_lines(node_table(rows))
    return 0


def _chosen(survey: Survey, config: Config, names: Sequence[str], *, with_idle: bool) -> dict[str, NodeGpus]:
    """The named nodes, or every GPU node. `with_idle` adds machines that have a card and have never offered it."""
    nodes = {node["metadata"]["name"]: gpus_of(node, config) for node in survey.nodes()}
    try:
        by_dra = dra_devices(survey, config)
    except RefusedError:
        by_dra = {}
    nodes |= {name: it._replace(total=by_dra[name]) for name, it in nodes.items() if name in by_dra and not it.total}
    chosen = {name: it for name, it in nodes.items() if it.is_gpu_node or (with_idle and it.should_offer)}
    for name in names:
        if name not in nodes:
            refuse(f'there is no node "{name}"' + (f"; {did_you_mean(name, nodes)}" if nodes else ""))
        if name not in chosen:
            refuse(f'the node "{name}" has no GPU; `gpu-admission doctor node/{name}` says more')
    return {name: gpus for name, gpus in chosen.items() if not names or name in names}


def _row(node: NodeHealth) -> NodeRow:
    is_faulty = node.state == "faulty"
    return NodeRow(
        name=node.name,
        state=node.state,
        held=node.held,
        total=node.gpus.total,
        tainted=node.gpus.is_tainted,
        code=node.code,
        confirmed=is_faulty,
        since=f"{datetime.fromtimestamp(node.since, UTC):%Y-%m-%dT%H:%M:%SZ}" if node.since else None,
        gpus=node.failing,
        fix=node.fix if is_faulty else _advice(node),
        unhealthy=max(node.unhealthy, len({device.id for device in node.unhealthy_in_use})),
        refused=node.refusals.pods if node.refusals else 0,
        tainted_devices=len(node.tainted_devices),
    )


def _advice(node: NodeHealth) -> str:
    if node.refusals:
        return refusal_advice(node, node.refusals)
    if node.reports:
        return node.tailored(report_advice(node.reports, node.name))
    if node.unhealthy:
        return UNHEALTHY.fix.format(node=node.name)
    if node.unhealthy_in_use:
        return IN_USE.fix.format(node=node.name)
    if node.tainted_devices:
        return FIND_TAINT
    return f"`gpu-admission doctor node/{node.name}` names the broken link" if node.is_idle else ""
