"""Keep the Secret, the registration's `caBundle` and the certificate being served in step.

Every replica runs this loop, and none leads: each write names the version that it read, so the loser of a
race just reads again. Watches only wake the loop. It reads the registration before the Secret, so a
patch that succeeds can never put an older bundle over a newer one.
"""

import logging
import threading
import time
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from webhook.cluster.api import Api, ClusterError, Object
from webhook.cluster.mirror import WATCH_SECONDS
from webhook.pki.certificates import KeyPair
from webhook.pki.keyring import Bundle, Keyring, is_trusted, issuer_of, read_bundle
from webhook.pki.rotation import Request, Rotation, Seen
from webhook.text import printable

log = logging.getLogger(__name__)

ROTATE = "gpu-admission/rotate"
POLL_SECONDS = 5.0  # for the steps that time alone brings, and in case a watch has died unnoticed
PAUSE_SECONDS = 0.1  # between passes, so that a fight with another writer cannot flood the API server

_REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
_AS_US = {"fieldManager": "gpu-admission"}
_REQUESTS: dict[str, Request] = {"leaf": "leaf", "ca": "ca"}


class CertificateKeeper:
    """Needs to get, list and watch the Secret and the registration `name`, to update the one and patch the other."""

    def __init__(self, api: Api, name: str, settle: timedelta, serve: Callable[[bytes, bytes], None]) -> None:
        self.trusted = False  # once true it stays so: leaving the Service would not mend a wiped bundle
        self.healthy = False  # the last pass could read and write
        self._api = api
        self._name = name
        self._secrets = f"/api/v1/namespaces/{api.namespace}/secrets"
        self._rotation = Rotation([f"{name}.{api.namespace}.svc"], settle)
        self._serve = serve
        self._keyring: Keyring | None = None  # the last good one
        self._serving: KeyPair | None = None
        self._bundle_clock, self._leaf_clock = _Stopwatch(), _Stopwatch()
        self._complaint: str | None = None
        self._bad_request: str | None = None
        self._changed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="certificates", daemon=True).start()
        for collection in (self._secrets, _REGISTRATIONS):
            threading.Thread(target=self._wake_on_change, args=[collection], daemon=True).start()

    def _wake_on_change(self, collection: str) -> None:
        only_ours = {"fieldSelector": f"metadata.name={self._name}"}
        complaint = None
        while True:
            try:
                # A watch with no version of its own is refused where etcd is too old to report its progress.
                version = self._api.get(collection, only_ours)["metadata"]["resourceVersion"]
                self._changed.set()  # for what happened between two watches
                with self._api.watch(collection, version, WATCH_SECONDS, only_ours) as events:
                    for _ in events:
                        self._changed.set()
                complaint = None
            except ClusterError as error:
                if str(error) != complaint:
                    complaint = str(error)
                    log.warning("certificate watch failed; polling meanwhile", extra={"error": complaint})
                time.sleep(POLL_SECONDS)
            time.sleep(PAUSE_SECONDS)

    def _run(self) -> None:
        while True:
            self._changed.clear()
            try:
                self._sync()
            except Exception as error:  # noqa: BLE001 - a bug must not end the thread and let the leaf expire
                self._recover(error)
            else:
                if self._complaint:
                    log.info("certificate sync recovered")
                self.healthy, self._complaint = True, None
            time.sleep(PAUSE_SECONDS)
            self._changed.wait(min(POLL_SECONDS, self._rotation.settle.total_seconds() / 2))

    def _recover(self, error: Exception) -> None:
        if isinstance(error, ClusterError) and error.status == HTTPStatus.CONFLICT:  # another replica was first
            self._changed.set()
            return
        self.healthy = False
        self._bundle_clock, self._leaf_clock = _Stopwatch(), _Stopwatch()  # other replicas may be cut off too
        if str(error) != self._complaint:
            self._complaint = str(error)
            log.error(
                "certificate sync failed; any loaded certificate stays in use",
                extra={"error": self._complaint},
                exc_info=None if isinstance(error, ClusterError) else error,
            )

    def _sync(self) -> None:
        registration = _Registration(self._get(_REGISTRATIONS, "MutatingWebhookConfiguration"))
        confirmed = False
        try:
            self._advance(self._get(self._secrets, "Secret"), registration)
            confirmed = True
        finally:  # trouble with the Secret must not keep us from using what we know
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
        """Read the keyring, and take the next step if one is due."""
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
            due = self._rotation.next_step(keyring, now, self._witness(keyring, registration), request, in_use)
            if due is None:
                return
            step, why = due, {"reason": f"{ROTATE}: {request}"} if request else {}
        secret["data"] = data | {name: b64encode(value).decode() for name, value in step.keyring.entries.items()}
        if request:
            del secret["metadata"]["annotations"][ROTATE]
        # Not a patch: the API server's refusal of one may quote it, keys and all.
        self._api.replace(f"{self._secrets}/{self._name}", secret, _AS_US)
        self._keyring = step.keyring
        log.info("certificates changed", extra={"step": step.name, **why})

    def _request(self, secret: Object) -> Request | None:
        value = (secret["metadata"].get("annotations") or {}).get(ROTATE)
        if value not in (None, self._bad_request, *_REQUESTS):
            log.warning(f'ignoring {ROTATE}: it must be "leaf" or "ca"', extra={"value": printable(value)})
            self._bad_request = value
        return _REQUESTS.get(value or "")

    def _publish(self, keyring: Keyring, registration: "_Registration", *, overwrite: bool) -> "_Registration":
        """A keyring that the Secret has not just confirmed may be stale, so it only fills entries that are empty."""
        wanted = keyring.bundle_pem
        stale = [name for name, pem in registration.bundles.items() if pem != wanted and (overwrite or not pem)]
        if not stale:
            return registration
        change = {"clientConfig": {"caBundle": b64encode(wanted).decode()}}
        # Naming every entry keeps their order.
        entries = [{"name": name, **(change if name in stale else {})} for name in registration.bundles]
        patch = {"metadata": {"resourceVersion": registration.version}, "webhooks": entries}
        patched = self._api.patch(f"{_REGISTRATIONS}/{self._name}", patch, _AS_US, "strategic-merge")
        log.info("caBundle written", extra={"entries": stale})
        return _Registration(patched)

    def _load(self, keyring: Keyring, registration: "_Registration") -> None:
        now, leaf, trusted = datetime.now(UTC), keyring.leaf, registration.trusted_by_all
        seen = self._witness(keyring, registration)
        is_new = self._serving is None or self._serving.certificate != leaf.certificate
        if is_new and self._rotation.may_serve(leaf, self._serving, trusted, now, seen):
            self._serve(leaf.certificate_pem, leaf.key_pem)
            self._serving = leaf
            log.info("certificate loaded", extra={"expires": leaf.certificate.not_valid_after_utc.isoformat()})
        if self._serving and is_trusted(self._serving, trusted, now):
            self.trusted = True

    def _witness(self, keyring: Keyring, registration: "_Registration") -> Seen:
        carried = set(registration.bundles.values()) == {keyring.bundle_pem}
        return Seen(
            self._bundle_clock.read(keyring.bundle if carried else None),
            self._leaf_clock.read((keyring.bundle, keyring.leaf.certificate) if carried else None),
        )


class _Registration:
    def __init__(self, stored: Object) -> None:
        self.version: str = stored["metadata"]["resourceVersion"]
        self.bundles: dict[str, bytes] = {
            entry["name"]: b64decode(entry["clientConfig"].get("caBundle", "")) for entry in stored.get("webhooks", ())
        }
        each = [read_bundle(pem) for pem in self.bundles.values()]
        self.trusted_by_any: Bundle = tuple(dict.fromkeys(ca for bundle in each for ca in bundle))
        self.trusted_by_all: Bundle = tuple(ca for ca in self.trusted_by_any if all(ca in bundle for bundle in each))


class _Stopwatch:
    """How long a value has stayed the same. None never counts."""

    def __init__(self) -> None:
        self._value: object = None
        self._since = 0.0

    def read(self, value: object) -> timedelta:
        now = time.monotonic()
        if value is None or value != self._value:
            self._value, self._since = value, now
        return timedelta(seconds=now - self._since)
