"""The rotation's steps, on a clock of our own."""

from datetime import UTC, datetime, timedelta

import pytest

from webhook.pki.keyring import Keyring, is_trusted
from webhook.pki.rotation import Rotation, Seen

START = datetime(2030, 1, 1, tzinfo=UTC)
SECOND, MINUTE, DAY = timedelta(seconds=1), timedelta(minutes=1), timedelta(days=1)
LONG = Seen(DAY, DAY)
rotation = Rotation(["webhook.ns.svc"], settle=MINUTE)

issued = rotation.issue(START).keyring
published = rotation.next_step(issued, START, Seen(), "ca").keyring
switched = rotation.next_step(published, START, LONG).keyring
OLD, NEW = issued.authority.certificate, published.authority.certificate


def test_the_leaf_is_renewed_at_two_thirds_of_its_life():
    assert rotation.next_step(issued, START + 59 * DAY, LONG) is None
    renewed = rotation.next_step(issued, START + 60 * DAY, Seen()).keyring
    assert renewed.leaf.certificate.not_valid_after_utc == START + 150 * DAY
    assert renewed.bundle == issued.bundle


def test_a_new_ca_is_published_beside_the_old_and_the_leaf_stays():
    assert published.bundle == (NEW, OLD)
    assert published.leaf is issued.leaf


def test_the_leaf_switches_only_once_the_bundle_has_settled():
    assert rotation.next_step(published, START + DAY, Seen(MINUTE - SECOND, DAY)) is None
    step = rotation.next_step(published, START, Seen(MINUTE))
    assert is_trusted(step.keyring.leaf, (NEW,), START)
    assert step.keyring.bundle == (NEW, OLD)


def test_a_request_for_a_leaf_is_taken_up_without_hurrying_the_switch():
    assert rotation.next_step(published, START, Seen(), "leaf").keyring.leaf is published.leaf


def test_the_old_ca_goes_ten_settling_times_after_the_switch():
    assert rotation.next_step(switched, START, Seen(DAY, 10 * MINUTE - SECOND)) is None
    assert rotation.next_step(switched, START, Seen(DAY, 10 * MINUTE)).keyring.bundle == (NEW,)


def test_a_ca_in_use_is_not_dropped_and_is_put_back_if_it_was():
    assert rotation.next_step(switched, START, LONG, in_use=OLD) is None
    dropped = switched._replace(retiring=())
    assert rotation.next_step(dropped, START, LONG, in_use=OLD).keyring.bundle == (NEW, OLD)


def test_a_second_rotation_keeps_every_ca_of_the_first():
    assert rotation.next_step(published, START, LONG, "ca").keyring.retiring == (NEW, OLD)


def test_a_leaf_for_another_service_is_replaced():
    assert Rotation(["other.ns.svc"], MINUTE).next_step(issued, START, Seen()).name == "renewed the leaf"


def test_ten_years_pass_without_an_untrusted_day():
    keyring, authorities = issued, set()
    for now in (START + days * DAY for days in range(3650)):
        assert is_trusted(keyring.leaf, keyring.bundle, now)
        if step := rotation.next_step(keyring, now, LONG):
            # Replicas and API servers learn of a step in either order.
            assert is_trusted(keyring.leaf, step.keyring.bundle, now)
            assert is_trusted(step.keyring.leaf, keyring.bundle, now)
            keyring = Keyring.from_entries(step.keyring.entries)
        authorities.add(keyring.authority.certificate)
        assert len(keyring.bundle) <= 2
    assert len(authorities) == 5


@pytest.mark.parametrize("days", [100, 800, 2000])
def test_a_cluster_that_was_off_for_long_recovers_with_no_wait(days):
    keyring, now = issued, START + days * DAY
    for _ in range(2):
        if step := rotation.next_step(keyring, now, Seen()):
            keyring = step.keyring
    assert is_trusted(keyring.leaf, keyring.bundle, now)


@pytest.mark.parametrize(
    ("serving", "trusted", "seen", "expected"),
    [
        pytest.param(None, (), Seen(), True, id="it has nothing else"),
        pytest.param(issued.leaf, (OLD,), LONG, False, id="the new CA is not published"),
        pytest.param(issued.leaf, (), LONG, False, id="the bundle is wiped"),
        pytest.param(issued.leaf, (NEW, OLD), Seen(SECOND), False, id="the new CA has not settled"),
        pytest.param(issued.leaf, (NEW, OLD), Seen(MINUTE), True, id="the new CA has settled"),
        pytest.param(issued.leaf, (NEW,), Seen(), True, id="the old CA is gone"),
        pytest.param(switched.leaf, (NEW,), Seen(), True, id="the CA is the same"),
    ],
)
def test_a_replica_never_gives_up_a_trusted_leaf_too_soon(serving, trusted, seen, expected):
    assert rotation.may_serve(switched.leaf, serving, trusted, START, seen) is expected
