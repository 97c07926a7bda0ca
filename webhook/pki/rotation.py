"""The next step in the life of the certificates, and when a replica may serve a new one.

An authority is replaced in three steps: publish it beside the old one, switch the leaf, drop the old one.
Each is one write, and leaves a keyring that works for as long as nobody takes the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from cryptography import x509

from webhook.pki.certificates import KeyPair, new_authority, new_leaf
from webhook.pki.keyring import Bundle, Keyring, is_trusted, issuer_of

LEAF_LIFETIME = timedelta(days=90)
AUTHORITY_LIFETIME = timedelta(days=3 * 365)  # its last third outlasts any leaf that it signed
RENEW_AT = 2 / 3  # of a lifetime, as cert-manager does
OVERLAP = 10  # settling times from the switch to the drop; a replica needs one, the rest is for its outages

Request = Literal["leaf", "ca"]


class Step(NamedTuple):
    name: str
    keyring: Keyring


class Seen(NamedTuple):
    """What one replica has witnessed without a break. A restart forgets it, and so only lengthens a wait."""

    bundle_for: timedelta = timedelta(0)  # the registration has carried the keyring's bundle
    leaf_for: timedelta = timedelta(0)  # and, all that while, the keyring has held this leaf


@dataclass(frozen=True)
class Rotation:
    hosts: Sequence[str]
    settle: timedelta  # for a change to the registration to reach every API server

    def issue(self, now: datetime, inherited: Bundle = ()) -> Step:
        """Start anew. Running replicas may serve leaves of the `inherited` authorities, so those retire slowly."""
        authority = new_authority(now, AUTHORITY_LIFETIME)
        return Step("issued", Keyring(authority, tuple(dict.fromkeys(inherited)), self._leaf(authority, now)))

    def next_step(
        self,
        keyring: Keyring,
        now: datetime,
        seen: Seen,
        request: Request | None = None,
        in_use: x509.Certificate | None = None,
    ) -> Step | None:
        """`in_use` is the authority that this replica's admissions depend on. A step takes up any `request`."""
        authority, retiring, leaf = keyring
        if in_use is not None and in_use not in keyring.bundle:  # as after a restore from a backup
            kept = keyring._replace(retiring=(*retiring, in_use))
            return self.next_step(kept, now, Seen(), request) or Step("kept a CA that is in use", kept)
        if request == "ca" or _is_due(authority.certificate, now):
            return Step("added a new CA", Keyring(new_authority(now, AUTHORITY_LIFETIME), keyring.bundle, leaf))
        issuer = issuer_of(leaf, keyring.bundle)
        if issuer != authority.certificate:
            nothing_to_lose = issuer is None or now > min(c.not_valid_after_utc for c in (issuer, leaf.certificate))
            if seen.bundle_for >= self.settle or nothing_to_lose:
                return Step("switched to the new CA", keyring._replace(leaf=self._leaf(authority, now)))
            return Step("the leaf will be renewed by the switch", keyring) if request else None
        if request == "leaf" or _is_due(leaf.certificate, now) or not set(self.hosts) <= _hosts(leaf):
            return Step("renewed the leaf", keyring._replace(leaf=self._leaf(authority, now)))
        if retiring and seen.leaf_for >= OVERLAP * self.settle and in_use not in retiring:
            return Step("dropped the old CA", keyring._replace(retiring=()))
        return None

    def may_serve(self, leaf: KeyPair, serving: KeyPair | None, trusted: Bundle, now: datetime, seen: Seen) -> bool:
        """Whether to give up `serving` for `leaf`, while the registration trusts the `trusted` authorities."""
        if serving is None:
            return True
        if not is_trusted(leaf, trusted, now):
            return False
        same_issuer = issuer_of(leaf, trusted) == issuer_of(serving, trusted)
        return same_issuer or seen.bundle_for >= self.settle or not is_trusted(serving, trusted, now)

    def _leaf(self, authority: KeyPair, now: datetime) -> KeyPair:
        return new_leaf(authority, self.hosts, now, LEAF_LIFETIME)


def _is_due(certificate: x509.Certificate, now: datetime) -> bool:
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return now >= start + (end - start) * RENEW_AT


def _hosts(leaf: KeyPair) -> set[str]:
    try:
        names = leaf.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
    except x509.ExtensionNotFound:
        return set()
    return set(names.value.get_values_for_type(x509.DNSName))
