import base64
import json
import random

import pytest

from registry.bundle.errors import InvalidApp
from registry.bundle.secrets import scan
from registry.bundle.secrets.scan import check_secrets
from tests.bundle.credentials import CREDENTIALS, HARMLESS, TOKENS
from tests.support.builders import bundle, node
from tests.support.shared import CORPUS, needs_shared, pairs, read

RANDOM = random.Random(1)


def refusal(**parts):
    with pytest.raises(InvalidApp) as caught:
        check_secrets(parts)
    return str(caught.value)


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:7])
def test_a_providers_token_is_found_wherever_it_is_and_never_repeated(token):
    subgraph = {"nodes": [{"id": 8, "widgets_values": ["x", token]}]}
    places = [
        ({"prompt": {"4": node("Llm", model=token)}}, 'node 4, field "model"'),
        ({"prompt": {"4": node("Llm", url=f"https://example.com/a?b=1&t={token}&c=2")}}, 'node 4, field "url"'),
        ({"prompt": {"4": node("Llm", text=f"密钥是{token}。")}}, 'node 4, field "text"'),
        ({"prompt": {"4": node("Llm", **{token: 1})}}, "node 4"),
        ({"workflow": {"nodes": [{"id": 5, "widgets_values": [f"Use\n{token}"]}]}}, 'node 5, field "widgets_values.0"'),
        ({"workflow": {"definitions": {"subgraphs": [subgraph]}}}, 'node 8, field "widgets_values.1"'),
        ({"manifest": {"inputs": [{"nodeId": 4, "widget": "w", "default": token}]}}, 'node 4, field "w.default"'),
        ({"manifest": {"description": f"key: {token}"}}, 'field "description"'),
    ]
    for parts, place in places:
        sentence = refusal(**parts)
        assert place in sentence
        assert token[:20] not in sentence


@pytest.mark.parametrize("name", CREDENTIALS)
def test_a_credential_is_refused_without_being_repeated(name):
    secret, parts = CREDENTIALS[name]
    sentence = refusal(**parts)
    assert "node " in sentence and secret[:10] not in sentence


@pytest.mark.parametrize("name", HARMLESS)
def test_what_only_resembles_a_credential_passes(name):
    assert check_secrets(HARMLESS[name]) == []


def test_the_tables_are_large_enough_to_mean_something():
    assert min(len(CREDENTIALS), len(HARMLESS)) >= 60


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_megabytes_of_base64_pass(encode):
    assert check_secrets({"prompt": {"2": node("Api", image=encode(RANDOM.randbytes(1_000_000)).decode())}}) == []


def test_a_node_in_a_subgraph_is_named_as_on_the_canvas():
    inner = {"id": 49, "type": "Llm", "title": "Ask", "widgets_values": [TOKENS[0]]}
    workflow = {"nodes": [{"id": 74, "type": "sub"}], "definitions": {"subgraphs": [{"id": "sub", "nodes": [inner]}]}}
    form = {"inputs": [{"nodeId": "74:49", "widget": "model", "label": "Модель"}]}
    app = bundle(nodes={"74:49": node("Llm", model=TOKENS[0])}, workflow=workflow, appMode=form)
    assert 'in "Ask" (Llm), node 74:49, field "model" ("Модель" on the form)' in refusal(
        prompt=app.prompt, workflow=workflow, manifest=app.manifest
    )
    assert 'in "Ask" (Llm), node 74:49, field "widgets_values.0"' in refusal(workflow=workflow)


def test_a_long_name_is_read_a_bounded_number_of_times(monkeypatch):
    read = []
    monkeypatch.setattr(scan, "credential_in", lambda text, _: read.append(len(text)))
    warnings = check_secrets({"prompt": {"1": node("A", **{"n" * 150_000: ["/home/a"] * 15_000})}})
    assert 0 < len(warnings) <= 50 and sum(read) < 2 * (150_000 + 7 * 15_000)


@pytest.mark.parametrize("path", ["C:\\Users\\someone\\Desktop\\in.png", "/home/someone/in.png", "/Users/someone/a"])
def test_a_home_path_is_a_warning(path):
    [warning] = check_secrets({"prompt": {"2": node("Load", path=path)}})
    assert 'node 2, field "path"' in warning
    assert "someone" not in warning


@pytest.mark.parametrize(
    "unit",
    [
        "sk-",
        "eyJ",
        "a",
        "://a:",
        "token=",
        "pwd:",
        "--key ",
        "basic aaaa",
        "cookie: ",
        "1",
        " eyJaaaaaaaaaaaa.",
        "a" * 1000 + " ",
    ],
)
def test_repetitive_text_is_scanned_to_its_end(unit):
    # A quadratic scan of this would not finish.
    text = unit * (300_000 // len(unit)) + " " + TOKENS[0]
    assert "node 1" in refusal(prompt={"1": node("Text", text=text)})


@needs_shared
def test_nothing_in_the_corpus_is_refused():
    files = [path for path in CORPUS.glob("**/*.json") if path.parent.name != "pairs"]
    assert len(files) > 100
    for path in files:
        assert isinstance(check_secrets({part: read(path) for part in ("prompt", "workflow")}), list)
    community = map(json.loads, (CORPUS / "community/pairs.jsonl").read_text().splitlines())
    for prompt, workflow in [*(pair[1:] for pair in pairs()), *((p["prompt"], p["workflow"]) for p in community)]:
        assert isinstance(check_secrets({"prompt": prompt, "workflow": workflow}), list)
