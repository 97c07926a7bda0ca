"""Probes before 0.3.0 wrote no `notes:` line. This is the only code that reads their sentences, which are now fixed."""

from webhook.probe import notes

_OFF_THE_PATH = "the driver was off the library path"
_WORDS = {
    notes.OFF_THE_PATH: _OFF_THE_PATH,
    notes.NO_LIBRARY: "no driver library for the wanted capability",
    notes.NO_GRAPHICS: "graphics libraries",
}


def notes_of(verdict: str, cause: str, fix: str) -> frozenset[str]:
    found = {note for note, words in _WORDS.items() if words in cause}
    # A warning about the hardware stood between the inventory's bracket and the one about the path.
    if fix.startswith("tell the node's admin") or (_OFF_THE_PATH in cause and f"); {_OFF_THE_PATH}" not in cause):
        found.add(notes.HARDWARE)
    is_advice = verdict == "passed" and fix and not fix.startswith("none, unless the workload uses EGL")
    return frozenset(found | {notes.ADVICE} if is_advice and not found & notes.WARNINGS else found)
