"""The alert rules, under Prometheus's own checker. It comes from Debian, as the node's parts do."""

import subprocess

from tests.node.debian import unpacked
from tests.support.chart import CHART


def test_prometheus_accepts_the_alert_rules():
    promtool = unpacked("prometheus") / "usr" / "bin" / "promtool"
    done = subprocess.run([promtool, "check", "rules", CHART / "alerts.yaml"], capture_output=True, text=True)
    assert "SUCCESS" in done.stdout, done.stderr
