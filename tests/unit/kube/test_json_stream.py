"""A list is read one object at a time, whatever its objects hold and however it arrives."""

import io
import json
import tracemalloc
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from webhook.kube.client.api import ClusterError, Listing
from webhook.kube.client.json_stream import MOST_TOKENS, Page, watch_event
from webhook.kube.unreadable import SKIPPED

TYPE = {"kind": "Pod", "apiVersion": "v1"}
TEXT = st.lists(st.sampled_from(['"', "\\", "{", "}", "]", ",", "é", "\n", '},{"metadata":', '"items":['])).map("".join)
KEYS = TEXT | st.sampled_from(["metadata", "items"])
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)
UNREADABLE = {
    "nested": "[" * 2000 + "]" * 2000,
    "surrogate": r'"\ud800"',
    "infinite": "1e999",
    "many-values": "[" + "{}," * MOST_TOKENS + "{}]",
}


def item(name, data="0"):
    return f'{{"metadata":{{"name":"{name}","namespace":"ml","uid":"{name}","resourceVersion":"7"}},"data":{data}}}'


def page_of(items, token=""):
    metadata = json.dumps({"resourceVersion": "9", "continue": token})
    return f'{{"kind":"PodList","apiVersion":"v1","metadata":{metadata},"items":[{",".join(items)}]}}\n'.encode()


def names(items):
    return [it["metadata"]["name"] for it in items]


@given(st.lists(VALUES, max_size=4), st.integers(1, 300), st.sampled_from([(",", ":"), (", ", ": ")]), st.booleans())
def test_any_list_gives_what_parsing_it_whole_would(values, piece, separators, is_custom):
    items = [{"metadata": {}, "data": value, **(TYPE if is_custom else {})} for value in values]
    whole = {"kind": "PodList", "apiVersion": "v1", "metadata": {"continue": "next"}, "items": items}
    data = io.BytesIO(json.dumps(whole, separators=separators, sort_keys=is_custom, ensure_ascii=False).encode())
    page = Page(lambda _: data.read(piece))
    assert list(page) == [TYPE | it for it in items]
    assert page.fields == whole | {"items": []}


def test_a_list_may_have_null_for_its_items():
    assert list(Page(io.BytesIO(b'{"kind":"PodList","metadata":{},"items":null}').read)) == []


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_object_is_left_out_and_counted_once(name):
    before, odd = SKIPPED.count, item(name, UNREADABLE[name])
    assert names(Page(io.BytesIO(page_of([item("a"), odd, item("b")])).read)) == ["a", "b"]
    event = watch_event(f'{{"type":"MODIFIED","object":{odd}}}\n'.encode())
    assert event == ("DELETED", {"metadata": json.loads(item(name))["metadata"]})
    assert (SKIPPED.count - before, SKIPPED.latest) == (1, f"ml/{name}")


def test_punctuation_in_a_string_is_not_too_many_values():
    assert names(Page(io.BytesIO(page_of([item("a", json.dumps("{," * MOST_TOKENS))])).read)) == ["a"]


def test_a_page_is_never_in_memory_whole():
    data = io.BytesIO(page_of([item("a", json.dumps("x" * 400_000))] * 100))
    tracemalloc.start()
    try:
        assert sum(1 for _ in Page(data.read)) == 100
        assert tracemalloc.get_traced_memory()[1] < data.tell() / 3
    finally:
        tracemalloc.stop()


def test_a_watch_event_that_is_cut_short_is_not_taken_for_an_unreadable_object():
    with pytest.raises(EOFError):
        watch_event(f'{{"type":"ADDED","object":{item("a")}'.encode())


def listing_cut_at(length):
    """Of 30 objects, from a server that sends no more than `length` bytes of any page."""

    @contextmanager
    def get(query):
        start = int(query.get("continue", 0))
        end = min(start + query["limit"], 30)
        data = page_of(map(item, range(start, end)), str(end) if end < 30 else "")
        yield SimpleNamespace(read=io.BytesIO(data[:length]).read)

    return Listing(get, None, "GET /pods")


def test_a_page_that_the_server_cuts_off_is_asked_for_in_parts():
    assert names(listing_cut_at(700)) == list(map(str, range(30)))
    with pytest.raises(ClusterError, match="cut short"):
        list(listing_cut_at(120))
