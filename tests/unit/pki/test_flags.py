"""Flags that cannot work with self-managed certificates are refused at the start."""

import subprocess

import pytest

from tests.support.webhook import COMMAND


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--self-managed-tls=name"], "needs a cluster"),
        (["--self-managed-tls=namespace/name"], "takes a Service's name"),
        (["--self-managed-tls=name", "--tls-cert-file=crt", "--tls-key-file=key"], "excludes --tls-cert-file"),
    ],
)
def test_a_flag_that_cannot_work_is_refused(flags, complaint):
    done = subprocess.run([*COMMAND, "serve", "--no-cluster", *flags], capture_output=True, text=True, timeout=30)
    assert done.returncode == 2
    assert complaint in done.stderr
