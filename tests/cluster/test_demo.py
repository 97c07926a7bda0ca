import subprocess
import sys

from tests.support.pods import ROOT


def test_the_demo_shows_every_patch_in_the_enforcing_namespace_alone(kubernetes_programs):
    done = subprocess.run([sys.executable, "-m", "tests.demo"], cwd=ROOT, capture_output=True, text=True, check=True)
    enforcing, _, rest = done.stdout.partition("namespace auditing")
    added = "\n".join(line for line in enforcing.splitlines() if line.startswith("  +"))
    for patch in ("runtimeClassName: nvidia", "key: nvidia.com/gpu", "value: void", "CAPABILITIES", "cuda-probe"):
        assert patch in added
    assert "--deliver-only" in added, "by default our init container holds no GPU"
    assert "/.gpu-admission/launch" in added
    assert "-  - {name: NVIDIA_VISIBLE_DEVICES, value: all}" in enforcing
    assert "gpu-admission (audit)" in rest
    assert rest.count("stored unchanged") == 6
