"""What explains a Pending pod of one namespace. Each list is read once, and is None or empty if it is refused."""

from functools import cache, cached_property

from webhook.doctor.pending.occupancy import Occupancy, occupant_of
from webhook.doctor.reader import Reader, if_allowed
from webhook.kube.objects import Event
from webhook.kube.pod import Json
from webhook.kube.unreadable import read_each

_ON_A_NODE = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
_UNKNOWN = Occupancy([], is_complete=False)


class SchedulerView:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._listed = cache(lambda read, plural, ours: if_allowed(lambda: list(read(plural, in_namespace=ours))))

    @cached_property
    def occupancy(self) -> Occupancy:
        return if_allowed(lambda: self._occupancy(True)) or if_allowed(lambda: self._occupancy(False)) or _UNKNOWN

    def _occupancy(self, everywhere: bool) -> Occupancy:
        pods = self._reader.pods(fields=_ON_A_NODE, everywhere=everywhere)
        return Occupancy(list(read_each(occupant_of, pods)), is_complete=everywhere)

    def pod_events(self) -> list[Event]:
        return if_allowed(lambda: list(self._reader.events(fields="involvedObject.kind=Pod"))) or []

    def workloads(self, plural: str) -> list[Json]:
        return self._listed(self._reader.workloads, plural, True) or []

    def dra(self, plural: str, *, in_namespace: bool = False) -> list[Json] | None:
        return self._listed(self._reader.dra, plural, in_namespace)
