"""Starting, and following the config file."""

import socket
import subprocess

import httpx
import pytest

from tests.support.pods import container, gpu_pod, pod, review
from tests.support.waiting import wait_for
from tests.support.webhook import COMMAND, Webhook, scrape
from webhook.server import listeners
from webhook.server.reloading import Reloader


def refusal(*flags):
    done = subprocess.run([*COMMAND, "serve", *map(str, flags)], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("runtimeClasName: x", ["runtimeClasName", "runtimeClassName"]),
        ("deny: [priviledged-gpu-container]", ["priviledged-gpu-container", '"privileged-gpu-container"']),
    ],
)
def test_a_bad_config_at_start_names_the_key_and_the_nearest_valid_one(tmp_path, text, named):
    (tmp_path / "config.yaml").write_text(text)
    message = refusal("--config", tmp_path / "config.yaml")
    assert all(word in message for word in named)


def test_other_mistakes_at_start_are_named_too(tmp_path):
    (tmp_path / "junk").write_text("junk")
    assert "absent" in refusal("--config", tmp_path / "absent")
    assert "go together" in refusal("--tls-cert-file", tmp_path / "junk")
    assert "PEM pair" in refusal("--tls-cert-file", tmp_path / "junk", "--tls-key-file", tmp_path / "junk")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal("--port", taken.getsockname()[1])


def test_a_bad_config_on_reload_leaves_the_last_good_one(webhook):
    def is_audit_only():
        return "patch" not in webhook.ask(review(gpu_pod()))

    webhook.reconfigure({"auditOnly": True})
    webhook.config_file.write_text("auditOnyl: false")
    (line,) = wait_for(lambda: webhook.logged("reload failed; keeping the last good one"))
    assert "auditOnly" in line["error"]
    assert is_audit_only()
    wait_for(lambda: webhook.metric("reload_ok", file="config") == 0)
    assert webhook.metric("reload_failures_total", file="config") == 1

    webhook.reconfigure({})
    assert not is_audit_only()
    wait_for(lambda: webhook.metric("reload_ok", file="config") == 1)


def test_an_emptied_config_leaves_the_last_good_one_but_braces_mean_the_defaults(webhook):
    def hides():
        return "patch" in webhook.ask(review(pod(container())))

    def failures():
        return webhook.metric("reload_failures_total", file="config")

    webhook.reconfigure({"unrequestedGpus": "hide"})
    for emptied in ("", " \n# unrequestedGpus: hide\n---\n"):
        before = failures()
        webhook.config_file.write_text(emptied)
        wait_for(lambda before=before: failures() > before or not hides())
        assert hides()
    wait_for(lambda: webhook.metric("reload_ok", file="config") == 0)
    assert "is empty" in webhook.logged("reload failed; keeping the last good one")[-1]["error"]

    webhook.reconfigure({})
    assert not hides()


def test_a_config_that_is_empty_at_start_means_the_defaults_and_says_so(tmp_path):
    webhook = Webhook(tmp_path)
    webhook.config_file.write_text("")
    with webhook:
        assert "patch" in webhook.ask(review(gpu_pod()))
        assert webhook.logged("the config file is empty; using the defaults")
        webhook.config_file.write_text("# still nothing to lose\n")
        wait_for(lambda: webhook.logged("reloaded"))


def test_a_file_caught_in_the_middle_of_a_save_is_never_used(tmp_path):
    path, used = tmp_path / "file", []
    path.write_text("old")
    reloader = Reloader("test", [path], used.append)
    for text in ("", "new", "new", "new"):
        path.write_text(text)
        reloader.poll()
    assert used == [b"old", b"new"]


def test_with_no_cluster_no_token_is_good_and_a_scraper_needs_no_client_certificate(tmp_path):
    webhook = Webhook(tmp_path, f"--client-ca-file={tmp_path}/ca")
    (tmp_path / "ca").write_bytes(webhook.authority.certificate_pem)
    with webhook:
        assert [scrape(webhook.secure_port, token).status_code for token in (None, "any")] == [401, 503]
        with pytest.raises(httpx.TransportError):
            webhook.ask(review(gpu_pod()))


def test_a_secure_port_that_is_taken_stops_the_server_only_if_it_was_asked_for(monkeypatch, caplog):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in refusal(
            "--port=0", "--metrics-port=0", "--secure-metrics-port", port
        )
        monkeypatch.setattr(listeners, "_SECURE_METRICS_PORT", port)
        listeners.Listeners().add_secure_metrics("127.0.0.1", None, app=None, tls=None)
    assert "give --secure-metrics-port" in caplog.text
