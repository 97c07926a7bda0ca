"""What the checks of `doctor POD` share: the pod or workload that was asked about, and a way to ask its containers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cache
from typing import TypeVar

from webhook.doctor.pod.workload import Member, pods_in
from webhook.doctor.reader import Reader, if_allowed
from webhook.kube.objects import Event
from webhook.kube.pod import Json
from webhook.report.codes import Check
from webhook.report.finding import Finding

T = TypeVar("T")

MOST_CONTAINERS = 32  # each request goes to a kubelet; if all hang, a check takes twice the timeout of one
AT_ONCE = 16


class Subject:
    def __init__(self, reader: Reader, now: datetime, family: list[Member], events: Sequence[Event]) -> None:
        self.reader, self.now, self.events = reader, now, events
        self.family = family  # the object that was named, and then all that it owns
        self.pods = pods_in(family)
        self.node = cache(self._node)
        self._may_get_nodes = True

    def _node(self, name: str) -> Json:
        """Empty if it cannot be read, as most tenants may not."""
        node = if_allowed(lambda: self.reader.node(name) or {}) if name and self._may_get_nodes else {}
        self._may_get_nodes &= node is not None
        return node or {}


def ask_each(containers: Sequence[T], ask: Callable[[T], Iterable[Finding]], too_many: Check) -> Iterator[Finding]:
    """Ask the first containers side by side. `too_many` has the fields `read` and `all`."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for findings in pool.map(lambda each: list(ask(each)), containers[:MOST_CONTAINERS]):
            yield from findings
    if len(containers) > MOST_CONTAINERS:
        yield too_many.found(read=MOST_CONTAINERS, all=len(containers))
