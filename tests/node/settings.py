"""The command lines and configuration files of the node's programs."""

import json
import shlex
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.node.containment import API_SERVICE_IP, BRIDGE, NODE_IP, POD_SUBNET, SERVICE_SUBNET
from tests.support.credentials import write_kubeconfig, write_private
from tests.support.tools import KUBERNETES_VERSION
from webhook.pki.certificates import new_authority, new_leaf

API_PORT = 443  # the `kubernetes` Service's port, as nothing here translates it
API_URL = f"https://127.0.0.1:{API_PORT}"
PAUSE_IMAGE = "localhost/pause:1"


def commands(state):
    kubeconfig = f"--kubeconfig={state}/kubeconfig"
    controller = [kubeconfig, "--leader-elect=false", "--secure-port=0"]
    return {
        "etcd": ["etcd", f"--data-dir={state}/disk/etcd", "--unsafe-no-fsync"],
        "containerd": ["containerd", f"--config={state}/containerd.toml"],
        "kube-apiserver": [
            "kube-apiserver",
            "--etcd-servers=http://127.0.0.1:2379",
            f"--advertise-address={NODE_IP}",
            f"--secure-port={API_PORT}",
            f"--tls-cert-file={state}/apiserver.crt",
            f"--tls-private-key-file={state}/apiserver.key",
            f"--token-auth-file={state}/tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged",
            f"--service-cluster-ip-range={SERVICE_SUBNET}",
            "--enable-aggregator-routing",  # reach a Service's pods with no kube-proxy
            "--kubelet-preferred-address-types=InternalIP",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={state}/apiserver.crt",
            f"--service-account-signing-key-file={state}/apiserver.key",
        ],
        "kube-controller-manager": [
            "kube-controller-manager",
            *controller,
            f"--root-ca-file={state}/ca.crt",
            f"--service-account-private-key-file={state}/apiserver.key",
            f"--flex-volume-plugin-dir={state}/disk/flex",
        ],
        "kube-scheduler": ["kube-scheduler", *controller],
        "kubelet": ["kubelet", kubeconfig, f"--config={state}/kubelet.json", f"--node-ip={NODE_IP}", "-v=2"],
        "device-plugin": [sys.executable, "-m", "tests.node.device_plugin", state],
    }


def write(state, debian, token):
    _write_credentials(state, token)
    _write_containerd(state, debian)
    _write_pod_network(state / "cni")
    _write_kubelet(state)


def _write_credentials(state, token):
    now, lifetime = datetime.now(UTC), timedelta(days=7)
    authority = new_authority(now, lifetime)
    leaf = new_leaf(authority, ["127.0.0.1", NODE_IP, API_SERVICE_IP], now, lifetime)
    (state / "ca.crt").write_bytes(authority.certificate_pem)
    (state / "apiserver.crt").write_bytes(leaf.certificate_pem)
    write_private(state / "apiserver.key", leaf.key_pem.decode())
    write_private(state / "tokens.csv", f"{token},admin,admin,system:masters\n")
    write_kubeconfig(state / "kubeconfig", API_URL, state / "ca.crt", token)


def _write_containerd(state, debian):
    # The shell runs runc, since Python's exec would leave SIGPIPE ignored.
    inject = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("gpus.py")), str(state)])
    runtime = state / "nvidia-container-runtime"
    runtime.write_text(f'#!/bin/sh\ncase " $* " in *" create "*) {inject} "$@" || exit ;; esac\nexec runc "$@"\n')
    runtime.chmod(0o755)
    unused = ["internal.v1.opt", *(f"snapshotter.v1.{name}" for name in ("aufs", "btrfs", "devmapper", "zfs"))]
    (state / "containerd.toml").write_text(f"""
        version = 2
        disabled_plugins = {json.dumps([f"io.containerd.{name}" for name in unused])}
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE_IMAGE}"
        restrict_oom_score_adj = true  # root in a container may lack CAP_SYS_RESOURCE
        disable_apparmor = true
        cni = {{bin_dir = "{debian}/usr/lib/cni", conf_dir = "{state}/cni"}}
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
        runtime_type = "io.containerd.runc.v2"
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
        runtime_type = "io.containerd.runc.v2"
        options = {{BinaryName = "{runtime}"}}
    """)


def _write_pod_network(directory):
    addresses = {"type": "host-local", "subnet": POD_SUBNET, "routes": [{"dst": f"{API_SERVICE_IP}/32"}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "ipMasq": False, "ipam": addresses}
    directory.mkdir()
    (directory / "pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}))


def _write_kubelet(state):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
        "cgroupDriver": "cgroupfs",
        # Its port can be reached only from inside the node.
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "oomScoreAdj": 0,
        "failSwapOn": False,
        "makeIPTablesUtilChains": False,
        "resolvConf": "",
        "clusterDNS": ["10.96.0.10"],  # nothing answers; without one, every pod gets a warning Event
        "nodeStatusUpdateFrequency": "2s",
        "syncFrequency": "5s",  # how soon a changed ConfigMap reaches a pod; a minute by default
        "volumePluginDir": f"{state}/disk/flex",
        "imageGCHighThresholdPercent": 100,  # a collected image could not be pulled again
        "evictionHard": {"memory.available": "100Mi"},
    }
    if not KUBERNETES_VERSION.startswith("1.30"):  # the field came in 1.31, and is true by default from 1.35
        config["failCgroupV1"] = False
    (state / "kubelet.json").write_text(json.dumps(config))
