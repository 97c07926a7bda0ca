"""Keep three things consistent: the certificate Secret, the registration's `caBundle` and the certificate we serve.

The registration is our MutatingWebhookConfiguration. Every replica runs this loop, with no leader: each write carries
the resourceVersion that was read, so the loser of a race gets a conflict and reads again. Watches only wake the loop.
It reads the registration before the Secret, so a successful patch can never replace a newer bundle with an older one.
"""

import logging
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from webhook.jobs import JobGroup, LastError, Loop
from webhook.kube.client.api import Api, ClusterError, Object
from webhook.kube.client.discovery import REGISTRATIONS
from webhook.kube.client.informer import Informer, uid_of, version_of
from webhook.names import NAME
from webhook.pki.certificates import KeyPair
from webhook.pki.keyring import Bundle, Keyring, is_trusted, issuer_of, read_bundle
from webhook.pki.rotation import Request, Rotation, Seen
from webhook.text import printable

log = logging.getLogger(__name__)

ROTATE = "gpu-admission/rotate"
# Polling finds the rotation steps that fall due with time, and covers for a watch that has died unnoticed.
# A pass is two GETs, and 5 s adds little to the default settling time of 60 s.
POLL_SECONDS = 5.0
PAUSE_SECONDS = 0.1  # the least gap between passes, so that a fight with another writer makes at most 10 a second

_FIELD_MANAGER = {"fieldManager": NAME}
_REQUESTS: dict[str, Request] = {"leaf": "leaf", "ca": "ca"}


class CertificateKeeper(JobGroup):
    """Needs get, list and watch on the Secret and the registration `name`, update on the first, patch on the second."""

    def __init__(self, api: Api, name: str, settle: timedelta, serve: Callable[[bytes, bytes], None]) -> None:
        super().__init__()
        self.trusted = False  # never goes back to False: turning unready would not repair a wiped caBundle
        self.healthy = False  # the last pass could read and write
        self._api = api
        self._name = name
        self._secrets = f"/api/v1/namespaces/{api.namespace}/secrets"
        self._rotation = Rotation([f"{name}.{api.namespace}.svc"], settle)
        self._serve = serve
        self._keyring: Keyring | None = None  # the last good one
        self._serving: KeyPair | None = None
        self._bundle_clock, self._leaf_clock = _Stopwatch(), _Stopwatch()
        self._last_error = LastError()
        self._bad_request: str | None = None
        self._poll_seconds = min(POLL_SECONDS, settle.total_seconds() / 2)  # at least twice in a settling time
        self._loop = self.include(Loop("certificates", self._step, self._on_error, [self._poll_seconds], PAUSE_SECONDS))
        only_ours = {"fieldSelector": f"metadata.name={name}"}
        for path in self._secrets, REGISTRATIONS:
            self.include(Informer(api, [path], uid_of, version_of, lambda _: self._loop.wake(), params=only_ours))

    def _step(self) -> float:
        self._sync()
        if self._last_error.clear():
            log.info("certificate sync recovered")
        self.healthy = True
        return self._poll_seconds

    def _on_error(self, error: Exception) -> None:
        if isinstance(error, ClusterError) and error.status == HTTPStatus.CONFLICT:  # another replica wrote first
            self._loop.wake()
            return
        self.healthy = False
        # Other replicas may be cut off too and have missed a change, so the settling time starts again.
        self._bundle_clock, self._leaf_clock = _Stopwatch(), _Stopwatch()
        if self._last_error.record(error):
            log.error(
                "certificate sync failed; any loaded certificate stays in use",
                extra={"error": str(error)},
                exc_info=None if isinstance(error, ClusterError) else error,
            )

    def _sync(self) -> None:
        registration = _Registration(self._get(REGISTRATIONS, "MutatingWebhookConfiguration"))
        confirmed = False
        try:
            self._advance(self._get(self._secrets, "Secret"), registration)
            confirmed = True
        finally:  # even if the Secret cannot be read or written, publish and serve the last good keyring
            if keyring := self._keyring:
                registration = self._publish(keyring, registration, overwrite=confirmed)
                self._load(keyring, registration)

    def _get(self, collection: str, kind: str) -> Object:
        try:
            return self._api.get(f"{collection}/{self._name}")
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            problem = f'the {kind} "{self._name}" is missing, and the webhook may not create it; apply the chart again'
            raise ClusterError(problem, error.status) from None

    def _advance(self, secret: Object, registration: "_Registration") -> None:
        """Read the keyring from the Secret, and write the next rotation step if one is due."""
        now, request = datetime.now(UTC), self._request(secret)
        data = secret.get("data") or {}
        try:
            self._keyring = keyring = Keyring.from_entries({name: b64decode(data[name] or "") for name in data})
        except ValueError as error:
            remembered = self._keyring.bundle if self._keyring else ()
            step = self._rotation.issue(now, remembered + registration.trusted_by_any)
            why = {"reason": f"the Secret was unusable: {error}"}
        else:
            in_use = issuer_of(self._serving, registration.trusted_by_any) if self._serving else None
            due = self._rotation.next_step(keyring, now, self._unchanged_for(keyring, registration), request, in_use)
            if due is None:
                return
            step, why = due, {"reason": f"{ROTATE}: {request}"} if request else {}
        secret["data"] = data | {name: b64encode(value).decode() for name, value in step.keyring.entries.items()}
        if request:
            del secret["metadata"]["annotations"][ROTATE]
        # PUT rather than PATCH: the error for a refused patch may quote it, which would log the private keys.
        self._api.replace(f"{self._secrets}/{self._name}", secret, _FIELD_MANAGER)
        self._keyring = step.keyring
        log.info("certificates changed", extra={"step": step.name, **why})

    def _request(self, secret: Object) -> Request | None:
        value = (secret["metadata"].get("annotations") or {}).get(ROTATE)
        if value not in (None, self._bad_request, *_REQUESTS):
            log.warning(f'ignoring {ROTATE}: it must be "leaf" or "ca"', extra={"value": printable(value)})
            self._bad_request = value
        return _REQUESTS.get(value or "")

    def _publish(self, keyring: Keyring, registration: "_Registration", *, overwrite: bool) -> "_Registration":
        """Write the caBundle. Without `overwrite` only empty ones are filled, since the keyring may be out of date."""
        wanted = keyring.bundle_pem
        stale = [name for name, pem in registration.bundles.items() if pem != wanted and (overwrite or not pem)]
        if not stale:
            return registration
        change = {"clientConfig": {"caBundle": b64encode(wanted).decode()}}
        # A strategic merge patch can reorder the webhooks unless it lists them all.
        entries = [{"name": name, **(change if name in stale else {})} for name in registration.bundles]
        patch = {"metadata": {"resourceVersion": registration.version}, "webhooks": entries}
        patched = self._api.patch(f"{REGISTRATIONS}/{self._name}", patch, _FIELD_MANAGER, "strategic-merge")
        log.info("caBundle written", extra={"entries": stale})
        return _Registration(patched)

    def _load(self, keyring: Keyring, registration: "_Registration") -> None:
        now, leaf, trusted = datetime.now(UTC), keyring.leaf, registration.trusted_by_all
        seen = self._unchanged_for(keyring, registration)
        is_new = self._serving is None or self._serving.certificate != leaf.certificate
        if is_new and self._rotation.may_serve(leaf, self._serving, trusted, now, seen):
            self._serve(leaf.certificate_pem, leaf.key_pem)
            self._serving = leaf
            log.info("certificate loaded", extra={"expires": leaf.certificate.not_valid_after_utc.isoformat()})
        if self._serving and is_trusted(self._serving, trusted, now):
            self.trusted = True

    def _unchanged_for(self, keyring: Keyring, registration: "_Registration") -> Seen:
        is_published = set(registration.bundles.values()) == {keyring.bundle_pem}
        return Seen(
            self._bundle_clock.read(keyring.bundle if is_published else None),
            self._leaf_clock.read((keyring.bundle, keyring.leaf.certificate) if is_published else None),
        )


class _Registration:
    def __init__(self, stored: Object) -> None:
        self.version: str = stored["metadata"]["resourceVersion"]
        self.bundles: dict[str, bytes] = {
            entry["name"]: b64decode(entry["clientConfig"].get("caBundle", "")) for entry in stored.get("webhooks", ())
        }
        parsed = [read_bundle(pem) for pem in self.bundles.values()]
        self.trusted_by_any: Bundle = tuple(dict.fromkeys(ca for bundle in parsed for ca in bundle))
        self.trusted_by_all: Bundle = tuple(ca for ca in self.trusted_by_any if all(ca in bundle for bundle in parsed))


class _Stopwatch:
    """Measures how long a value has stayed the same. For None it always reads zero."""

    def __init__(self) -> None:
        self._value: object = None
        self._since = 0.0

    def read(self, value: object) -> timedelta:
        now = time.monotonic()
        if value is None or value != self._value:
            self._value, self._since = value, now
        return timedelta(seconds=now - self._since)
