"""Match the items of an edited list to those of the original, in O(n log n).

difflib does the same job, but takes quadratic time when the edits are spread all over a long list.
"""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence


def match_items(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Maps an index in `new` to the index of an equal item in `old`. Matches never cross, and use an item once."""
    # The common ending goes first, so that a command stays whole when words that it also has are put in front of it.
    old_end, new_end = len(old), len(new)
    while old_end and new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    unused: defaultdict[str, deque[int]] = defaultdict(deque)
    for index in range(old_end):
        unused[old[index]].append(index)
    matches = {index: unused[new[index]].popleft() for index in range(new_end) if unused[new[index]]}
    return _longest_increasing(matches) | dict(zip(range(new_end, len(new)), range(old_end, len(old)), strict=True))


def _longest_increasing(matches: dict[int, int]) -> dict[int, int]:
    """The most entries whose values increase, found by patience sorting."""
    ends: list[int] = []  # ends[n] is the last key of the best subsequence of n + 1 entries so far
    previous: dict[int, int | None] = {}
    for key, value in matches.items():
        length = bisect_left(ends, value, key=matches.__getitem__)
        previous[key] = ends[length - 1] if length else None
        ends[length : length + 1] = [key]
    kept, last = {}, ends[-1] if ends else None
    while last is not None:
        kept[last], last = matches[last], previous[last]
    return kept
