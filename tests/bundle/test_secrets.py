import base64
import json
import random
import string

import pytest

from registry.bundle.errors import InvalidApp
from registry.bundle.secrets.scan import check_secrets
from tests.support.builders import node
from tests.support.shared import CORPUS, needs_shared, read

RANDOM = random.Random(1)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


TOKENS = [
    "sk-" + noise(48),
    "sk-proj-" + noise(60) + "_" + noise(60),
    "sk-ant-api03-" + noise(90) + "-AA",
    "sk-" + noise(32, "0123456789abcdef"),
    "hf_" + noise(34, string.ascii_letters),
    "ghp_" + noise(36),
    "AKIA" + noise(16, string.ascii_uppercase + "234567"),
    "AIza" + noise(35),
    "r8_" + noise(37),
    "gsk_" + noise(52),
    "xoxb-" + noise(12, string.digits) + "-" + noise(24),
    "comfyui-" + noise(64, "0123456789abcdef"),
    f"eyJ{noise(30)}.eyJ{noise(60)}.{noise(43)}",
    "-----BEGIN RSA " + "PRIVATE KEY-----",
]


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


@pytest.mark.parametrize(
    "inputs",
    [
        {"api_key": noise(32, "0123456789abcdef")},
        {"civitai_token": noise(32)},
        {"password": "tr0ub4dor&3"},
        {"url": f"https://example.com/download/1?type=Model&token={noise(32, '0123456789abcdef')}"},
        {"url": "https://ada:s3cr3t-pw@example.com/x"},
        {"headers": json.dumps({"Authorization": f"Bearer {noise(40)}"})},
        {"config": json.dumps({"apiKey": noise(40)})},
    ],
    ids=lambda inputs: next(iter(inputs)),
)
def test_a_credential_without_a_known_prefix_is_found_by_its_name(inputs):
    assert f'node 2, field "{next(iter(inputs))}"' in refusal(prompt={"2": node("Api", **inputs)})


@pytest.mark.parametrize(
    "inputs",
    [
        {"api_key": ""},
        {"api_key": "YOUR_KEY_HERE"},
        {"api_key": "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"},
        {"api_key": "sk-your-openai-api-key-goes-here"},
        {"api_key": "OPENAI_API_KEY_FROM_ENV"},
        {"api_key": "${OPENAI_API_KEY}"},
        {"password": "<your password>"},
        {"keyscale": "E minor"},
        {"key": "prompt"},
        {"token_normalization": "length+mean"},
        {"text": "a task-oriented-mask-inpainting-workflow-v2, sk-8er-boi style"},
        {"lora_name": "sk-anime-style-sdxl-v2-000010.safetensors"},
        {"image": base64.b64encode(RANDOM.randbytes(2_000_000)).decode()},
        {"image": base64.urlsafe_b64encode(RANDOM.randbytes(2_000_000)).decode()},
        {"image": base64.encodebytes(RANDOM.randbytes(1_000_000)).decode()},
    ],
    ids=lambda inputs: str(inputs)[:40],
)
def test_what_only_resembles_a_credential_passes(inputs):
    assert check_secrets({"prompt": {"2": node("Api", **inputs)}}) == []


@pytest.mark.parametrize("path", ["C:\\Users\\someone\\Desktop\\in.png", "/home/someone/in.png", "/Users/someone/a"])
def test_a_home_path_is_a_warning(path):
    [warning] = check_secrets({"prompt": {"2": node("Load", path=path)}})
    assert 'node 2, field "path"' in warning
    assert "someone" not in warning


@pytest.mark.parametrize("unit", ["sk-", "eyJ", "a", "://a:", "token=", "1", " eyJaaaaaaaaaaaa.", "a" * 1000 + " "])
def test_repetitive_text_is_scanned_to_its_end(unit):
    # A quadratic scan of this would not finish.
    text = unit * (300_000 // len(unit)) + " " + TOKENS[0]
    assert "node 1" in refusal(prompt={"1": node("Text", text=text)})


@needs_shared
def test_nothing_in_the_corpus_is_refused():
    files = list(CORPUS.glob("**/*.json"))
    assert len(files) > 400
    for path in files:
        assert isinstance(check_secrets({"prompt": read(path)}), list)
