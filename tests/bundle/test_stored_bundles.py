"""A bundle that the first release took still opens, without the work that its shape invites."""

import json
import tracemalloc
import uuid

import pytest

from registry.bundle.errors import InvalidApp
from registry.bundle.validate import encode_bundle, parse_bundle
from registry.protocol.publish_request import parse_request
from tests.support import builders
from tests.support.builders import node


def stored(prompt, models):
    manifest = {"id": str(uuid.uuid4()), "name": "Old", "hideWorkflow": True, "deps": {"models": models}}
    return json.dumps({"format": 1, "manifest": manifest, "prompt": prompt}).encode()


@pytest.mark.parametrize("listed", [True, False])
def test_a_long_input_name_is_not_copied_for_each_model(listed):
    models = {str(n): f"{n}.pt" for n in range(1000)}
    raw = stored({"1": node("A", **{"n" * 240_000 + "_1": models})}, list(models.values()) if listed else [])
    tracemalloc.start()
    try:
        app = parse_bundle(raw)
        assert len(app.needs.models) == 1000 and len(encode_bundle(app)) < 2 * len(raw)
        assert tracemalloc.get_traced_memory()[1] < 30 * len(raw)
    finally:
        tracemalloc.stop()


def test_more_namesakes_than_fit_are_cut_from_a_stored_app_and_refused_in_a_new_one():
    prompt = {"1": node("A", stack={str(n): f"{n}/model.pt" for n in range(2500)})}
    app = parse_bundle(stored(prompt, ["0/model.pt"]))
    assert len(app.needs.models) == 1000 and app.prompt == prompt
    assert parse_bundle(encode_bundle(app)) == app
    with pytest.raises(InvalidApp, match="more than 1,000 models"):
        parse_request(json.dumps(builders.request(prompt=prompt)).encode())
    with pytest.raises(InvalidApp, match="more than 1,000 models"):
        parse_bundle(stored({"1": node("A", stack={str(n): f"{n}.pt" for n in range(2500)})}, []))
