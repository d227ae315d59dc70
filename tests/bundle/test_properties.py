import copy
import json
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.bundle import jsonio
from registry.bundle.errors import AppError, InvalidApp
from registry.bundle.graphs.renumber import new_ids
from registry.bundle.validate import check_app, encode_bundle, parse_bundle
from registry.protocol.publish_request import parse_request
from tests.support import builders
from tests.support.graphs import panel_installs, shape

ids = st.lists(st.integers(0, 130), min_size=1, max_size=3).map(lambda path: ":".join(map(str, path)))
text = st.text(st.characters() | st.sampled_from('\x00\ud83d"\\[]{},\n'), max_size=12)
scalars = st.none() | st.booleans() | st.integers() | st.floats() | text
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3))


@st.composite
def prompts(draw):
    prompt = {}
    for node_id in draw(st.lists(ids | st.sampled_from(["007", "-1", "a", "٣", "9" * 20]), min_size=1, unique=True)):
        links = draw(st.lists(st.sampled_from(sorted(prompt)), max_size=3)) if prompt else []
        inputs = {f"in{slot}": [source, slot] for slot, source in enumerate(links)}
        prompt[node_id] = builders.node(draw(st.sampled_from("ABC")), was=node_id, **inputs)
    return prompt


def bundle_of(prompt, form=None, workflow=None):
    return check_app({"id": str(uuid.UUID(int=1)), "name": "n", "appMode": form}, prompt, workflow or {"nodes": []})


@given(prompts())
def test_renumbering_keeps_the_graph_the_form_and_decimal_ids(prompt):
    form = {"inputs": [{"nodeId": node_id, "widget": "was", "default": node_id} for node_id in prompt]}
    bundle = bundle_of(prompt, form)
    assert panel_installs(json.loads(encode_bundle(bundle)))
    assert shape(bundle.prompt) == shape(prompt)
    assert len(bundle.manifest.form.inputs) == len(prompt)
    for item in bundle.manifest.form.inputs:
        assert bundle.value_of(item) == item.default
        assert item.node_id < 2**53
    assert all(bundle.prompt[str(n)]["inputs"]["was"] == str(n) for n in range(131) if str(n) in prompt)


@given(prompts(), prompts())
def test_a_new_id_depends_only_on_its_path(first, second):
    alone, together = new_ids(first, []), new_ids(second | first, [])
    assert all(together[old] == new for old, new in alone.items() if ":" in old)


@given(prompts())
def test_a_new_id_avoids_those_of_the_workflow_and_the_form(prompt):
    usual = [int(new) for old, new in new_ids(prompt, []).items() if ":" in old]
    workflow = {"nodes": [], "definitions": {"subgraphs": [{"nodes": [{"id": n} for n in usual[::2]]}]}}
    bundle = bundle_of(prompt, {"outputs": [{"nodeId": n} for n in usual[1::2]]}, workflow)
    assert not set(map(str, usual)) & set(bundle.prompt)
    assert bundle.manifest.form.outputs == []


def test_the_new_id_of_a_path_never_changes_between_releases():
    assert new_ids({"74:49": builders.node("A")}, []) == {"74:49": "1423310292"}


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*path, step))


MODEL = {"name": "m.safetensors", "url": "https://example.com/m", "directory": "vae"}
RICH = builders.request(
    id=str(uuid.UUID(int=2)),
    tags=["a"],
    license="MIT",
    changelog="c",
    version=1,
    pricing_json="{}",
    deps={"models": [dict(MODEL)], "customNodes": ["X", {"pack": "p"}]},
    prompt=builders.prompt() | {"1:2": builders.node("VAELoader", vae_name="m.safetensors")},
    workflow={"nodes": [{"id": 2, "type": "VAELoader", "properties": {"cnr_id": "p", "ver": "1", "models": [MODEL]}}]},
)


@settings(max_examples=1500)
@given(st.sampled_from(list(places(RICH))[1:]), values)
def test_whatever_the_validator_accepts_installs_and_is_stable(path, value):
    body = holder = copy.deepcopy(RICH)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = value
    try:
        request = parse_request(json.dumps(body).encode())
        raw = encode_bundle(request.app)
    except AppError as refusal:
        assert str(refusal).encode()
        return
    assert panel_installs(json.loads(raw, parse_constant=pytest.fail))
    assert encode_bundle(parse_bundle(raw)) == raw
    assert json.dumps([request.app.needs.as_json(), request.warnings], ensure_ascii=False).encode()


def depth(value):
    inner = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, inner), default=0) if isinstance(value, dict | list) else 0


@given(values)
def test_depth_is_measured_exactly_from_the_bytes(value):
    raw = json.dumps([value]).encode()
    jsonio.check_shape(raw, "it", depth([value]))
    with pytest.raises(InvalidApp, match="nested"):
        jsonio.check_shape(raw, "it", depth([value]) - 1)
