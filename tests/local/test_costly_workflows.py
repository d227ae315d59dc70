"""A small workflow can stand for a huge one. Work is counted, in memory and in calls."""

import json
import sys
import tracemalloc
from contextlib import suppress

import pytest

from registry.client import AppError
from registry.local.packing.assemble import assemble
from registry.local.packing.sources import AppSources
from registry.protocol.publish_options import PublishOptions
from tests.support.fake_comfyui import definitions


def maker(number, links=()):
    inputs = [{"name": "width", "widget": {"name": "width"}, "link": link} for link in links]
    return {"id": number, "type": "EmptyImage", "inputs": inputs, "widgets_values": [8, 8, 1, 0]}


def instances(count, inner):
    nodes = [{"id": n, "type": "sub"} for n in range(count)]
    return {"nodes": nodes, "definitions": {"subgraphs": [{"id": "sub", **inner}]}}


def promoted_through(levels, slots):
    def holder(level):
        inputs = [{"name": "width", "widget": {"name": "width"}, "link": n} for n in range(slots)]
        return maker(1, range(slots)) if level == levels else {"id": 1, "type": f"sub{level}", "inputs": inputs}

    links = [{"id": n, "origin_id": -10, "origin_slot": 0} for n in range(slots)]
    graphs = [
        {"id": f"sub{n}", "inputs": [{"name": "width"}], "nodes": [holder(n + 1)], "links": links}
        for n in range(levels)
    ]
    root = {"id": 1, "type": "sub0", "widgets_values": [48]}
    nodes = [root, {"id": 2, "type": "PreviewAny"}]
    return {"nodes": nodes, "definitions": {"subgraphs": graphs}, "extra": {"linearData": {"inputs": [[1, "width"]]}}}


def fanned_out(value, count):
    source = {"id": 0, "type": "PrimitiveNode", "widgets_values": [value]}
    return {"nodes": [source, *(maker(n, [1]) for n in range(1, count))], "links": [[1, 0, 0, 1, 0, "INT"]]}


def long_way_round(reroutes, count):
    way = [{"id": -n, "type": "Reroute", "inputs": [{"link": n + 1}]} for n in range(1, reroutes)]
    links = [[n, -n, 0, 0, 0, "INT"] for n in range(1, reroutes)]
    return {"nodes": [*way, *(maker(n, [1] * 20) for n in range(count))], "links": links}


def packed(workflow):
    return assemble(AppSources(workflow=workflow), PublishOptions(), definitions())


COSTLY = {
    "many instances of many nodes": (instances(3000, {"nodes": [maker(n) for n in range(3000)]}), "unfold to over"),
    "many instances of many links": (instances(3000, {"nodes": [maker(1)], "links": [[1]] * 30_000}), "unfold to over"),
    "many instances of a long text": (instances(3000, {"nodes": [{**maker(1), "title": "a" * 10**6}]}), "unfold to"),
    "one long text in many inputs": (fanned_out("a" * 10**6, 1000), "more than 16 MiB"),
}


@pytest.mark.parametrize(("workflow", "cause"), COSTLY.values(), ids=COSTLY)
def test_it_is_refused_in_little_memory(workflow, cause):
    tracemalloc.start()
    try:
        with pytest.raises(AppError, match=cause):
            packed(workflow)
        assert tracemalloc.get_traced_memory()[1] < 40 * len(json.dumps(workflow)) + 2**22
    finally:
        tracemalloc.stop()


def test_following_links_is_counted():
    with pytest.raises(AppError, match="steps to follow"):
        packed(long_way_round(300, 300))


def test_an_input_promoted_through_many_slots_costs_in_step_with_its_levels():
    def calls(workflow):
        counted = []
        sys.setprofile(lambda *_: counted.append(None))
        with suppress(AppError):
            packed(workflow)
        sys.setprofile(None)
        return len(counted)

    assert calls(promoted_through(4, 10)) < 3 * calls(promoted_through(2, 10))
    app = packed(promoted_through(8, 10)).app
    assert [(item.widget, app.value_of(item)) for item in app.manifest.form.inputs] == [("width", 48)]
