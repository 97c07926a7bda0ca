"""The Secret's format."""

from datetime import UTC, datetime, timedelta

import pytest

from webhook.pki.keyring import Keyring
from webhook.pki.rotation import Rotation

NOW = datetime(2030, 1, 1, tzinfo=UTC)
rotation = Rotation(["webhook.ns.svc"], timedelta(0))
other = rotation.issue(NOW).keyring
keyring = rotation.issue(NOW, inherited=rotation.issue(NOW).keyring.bundle).keyring


def test_the_signing_ca_comes_first_in_the_bundle():
    assert keyring.entries["ca.crt"].startswith(keyring.authority.certificate_pem)
    assert keyring.entries["ca.crt"].count(b"BEGIN CERTIFICATE") == 2


def test_windows_line_ends_and_unknown_entries_change_nothing():
    saved = {name: value.replace(b"\n", b"\r\n") for name, value in keyring.entries.items()}
    assert Keyring.from_entries(saved | {"later": b"release"}).entries == keyring.entries


@pytest.mark.parametrize("name", ["ca.crt", "ca.key", "tls.crt", "tls.key"])
@pytest.mark.parametrize("harm", ["empty", "cut short", "binary", "another's"])
def test_a_bad_entry_is_named_and_not_quoted(name, harm):
    value = {"empty": b"", "cut short": keyring.entries[name][:120], "binary": bytes(range(256))}
    with pytest.raises(ValueError, match=name) as raised:
        Keyring.from_entries(keyring.entries | {name: value.get(harm, other.entries[name])})
    assert max(map(len, str(raised.value).split())) < 20


def test_a_leaf_that_the_bundle_does_not_cover_is_refused():
    with pytest.raises(ValueError, match="no authority"):
        Keyring.from_entries(keyring._replace(leaf=other.leaf).entries)
