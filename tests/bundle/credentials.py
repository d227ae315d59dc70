"""Made-up credentials in the places where people leave them, and things that only look like one."""

import base64
import json
import random
import string
import uuid

from tests.support.builders import node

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
HEX, KEY, PASSWORD = noise(32, "0123456789abcdef"), noise(40), "tr0ub4dor!3"
UUID, AZURE = str(uuid.UUID(int=RANDOM.getrandbits(128), version=4)), base64.b64encode(RANDOM.randbytes(64)).decode()


def b64(text):
    return base64.b64encode(text.encode()).decode()


def field(name, value):
    return {"prompt": {"2": node("Api", **{name: value})}}


def text(value):
    return field("text", value)


def wired(into, value, name="value", through=()):
    chain = {str(n): node(kind, source=[str(n - 1), 0]) for n, kind in enumerate(through, 2)}
    last = node("Api", **{into: [str(len(chain) + 1), 0]})
    return {"prompt": {"1": node("PrimitiveString", **{name: value}), **chain, "9": last}}


def saved(number, kind, values=(), widgets=(), mode=4, title=None, **links):
    inputs = [{"name": name, "widget": {"name": name}, "link": None} for name in widgets]
    inputs += [{"name": name, "link": link} for name, link in links.items()]
    values = values if isinstance(values, dict) else list(values)
    return {"id": number, "type": kind, "mode": mode, "title": title, "inputs": inputs, "widgets_values": values}


def canvas(*nodes, prompt=None, **more):
    """Link N comes from node N."""
    links = [[node["id"], node["id"], 0, 0, 0, "STRING"] for node in nodes]
    return {"prompt": prompt or {}, "workflow": {"nodes": list(nodes), "links": links, **more}}


def subgraph(inputs=(), nodes=()):
    return {"subgraphs": [{"id": "sub", "inputs": [{"name": name} for name in inputs], "nodes": list(nodes)}]}


def on_form(label, value):
    form = {"inputs": [{"nodeId": 2, "widget": "value", "label": label}]}
    return field("value", value) | {"manifest": {"app_mode": form}}


def titled(title, value):
    return {"prompt": {"2": node("PrimitiveString", value=value) | {"_meta": {"title": title}}}}


_KEY_NAMES = """api_key apiKey APIKEY api_keys api_key_override api_key_2 civitai_token hf_token access_token secret_key
    client_secret app_secret stability_key openai_key key auth cookie sessionid pwd smtp_pass credentials 密钥 ключ"""
# Each is the secret, and the parts of a publish that hold it.
CREDENTIALS = {
    **{f"a provider's token, {n}": (token, field("model", token)) for n, token in enumerate(TOKENS)},
    **{f"under {name}": (HEX, field(name, HEX)) for name in [*_KEY_NAMES.split(), "API Key (optional)"]},
    "a UUID as a key": (UUID, field("api_key", UUID)),
    "a key with a remark": (KEY, field("api_key", f"{KEY} # mine")),
    "a key after a stand-in": (KEY, field("api_keys", f"YOUR_KEY_HERE\n{KEY}")),
    "a list of keys": (KEY, field("api_keys", {"__value__": [KEY]})),
    "a cookie's pairs": (HEX, field("cookie", f"lang=en; session={HEX}")),
    "a password": (PASSWORD, field("password", PASSWORD)),
    "a password of letters": ("correcthorse", field("smtp_password", "correcthorse")),
    "a password that starts with $": ("$ecretP4ss", field("password", "$ecretP4ss")),
    "a password with a remark": (PASSWORD, field("pwd", f"{PASSWORD} # mine")),
    "a password in Chinese": (PASSWORD, field("密码", PASSWORD)),
    "a password in JSON text": (PASSWORD, text(json.dumps({"user": "ada", "password": PASSWORD}))),
    "a password in JSON text twice over": (PASSWORD, text(json.dumps(json.dumps({"db_password": PASSWORD})))),
    "a password in YAML": (PASSWORD, text(f"smtp:\n  password: {PASSWORD}")),
    "a password in a connection string": (PASSWORD, text(f"Server=db;User Id=ada;Password={PASSWORD};")),
    "a password in a URL": (PASSWORD, field("url", f"https://ada:{PASSWORD}@example.com/x")),
    "a password in a URL without a user": (PASSWORD, field("url", f"redis://:{PASSWORD}@cache:6379/0")),
    "a password for curl": (PASSWORD, text(f"curl -u ada:{PASSWORD} https://example.com")),
    "a password flag": (PASSWORD, text(f"upload --password {PASSWORD}")),
    "a token in a query": (HEX, field("url", f"https://example.com/download/1?type=Model&token={HEX}")),
    "a key in a query": (KEY, field("url", f"https://example.com/v1?key={KEY}")),
    "a signed URL": (HEX, field("url", f"https://example.com/a?X-Amz-Signature={HEX}")),
    "a bearer header": (KEY, field("headers", json.dumps({"Authorization": f"Bearer {KEY}"}))),
    "a basic header": (b64(f"ada:{PASSWORD}"), text(f"Authorization: Basic {b64(f'ada:{PASSWORD}')}")),
    "a token header": (HEX, text(f"Authorization: Token {HEX}")),
    "a key header": (KEY, text(f"curl -H 'x-api-key: {KEY}'")),
    "a cookie header": (HEX, text(f"Cookie: lang=en; sid={HEX}")),
    "a key in JSON text": (KEY, field("config", json.dumps({"apiKey": KEY}))),
    "a variable": (KEY, text(f"STABILITY_KEY={KEY}")),
    "an exported variable": (KEY, text(f'export FAL_SECRET="{KEY}"')),
    "a variable in Python": (KEY, text(f'os.environ["REPLICATE_API_TOKEN"] = "{KEY}"')),
    "a flag": (HEX, text(f"python run.py --api-key {HEX} --steps 4")),
    "Azure's connection string": (AZURE, text(f"AccountName=ada;AccountKey={AZURE};EndpointSuffix=example.net")),
    "a key in prose": (HEX, text(f"My API key: {HEX}")),
    "a key in Chinese prose": (HEX, text(f"我的密钥：{HEX}")),
    "wired from a String node": (HEX, wired("api_key", HEX)),
    "wired through other nodes": (HEX, wired("api_key", HEX, "string_a", ["Trim", "Switch"])),
    "a wired password": (PASSWORD, wired("password", PASSWORD)),
    "a node's title": (HEX, titled("API key", HEX)),
    "a form's label": (HEX, on_form("Your API key", HEX)),
    "a bypassed node": (HEX, canvas(saved(1, "Llm", ["gpt", HEX], ["model", "api_key"]))),
    "a muted node": (HEX, canvas(saved(1, "Llm", [7, "fixed", HEX], ["seed", "api_key"], mode=2))),
    "a bypassed password": (PASSWORD, canvas(saved(1, "Mail", ["ada", PASSWORD], ["user", "password"]))),
    "a bypassed node that names some widgets": (HEX, canvas(saved(1, "Llm", ["gpt", HEX, 1], ["api_key"]))),
    "a bypassed node that saves by name": (HEX, canvas(saved(1, "Llm", {"api_key": HEX}))),
    "a bypassed twin of a running node": (
        HEX,
        canvas(saved(1, "Llm", ["gpt", HEX]), prompt={"2": node("Llm", model="gpt", api_key="")}),
    ),
    "a bypassed node that is called so": (HEX, canvas(saved(1, "SetAPIKey", [HEX]))),
    "wired into a bypassed node": (HEX, canvas(saved(1, "PrimitiveNode", [HEX]), saved(2, "Llm", api_key=1))),
    "wired by a reroute, Set and Get": (
        HEX,
        canvas(
            saved(1, "PrimitiveString", [HEX]),
            saved(2, "Reroute", any=1),
            saved(3, "SetNode", ["mine"], STRING=2),
            saved(4, "GetNode", ["mine"]),
            saved(5, "Llm", api_key=4),
        ),
    ),
    "a bypassed node in a subgraph": (
        HEX,
        canvas(saved(1, "sub"), definitions=subgraph(nodes=[saved(2, "Llm", [HEX], ["api_key"])])),
    ),
    "a subgraph's promoted widget": (HEX, canvas(saved(1, "sub", [HEX]), definitions=subgraph(["image", "api_key"]))),
    "a note that is titled so": (HEX, canvas(saved(1, "Note", [f"for later\n{HEX}"], title="API keys"))),
}

_HARMLESS_FIELDS = {
    "api_key": [
        *("", "YOUR_KEY_HERE", "sk-" + "x" * 32, "sk-your-openai-api-key-goes-here", "OPENAI_API_KEY_FROM_ENV"),
        *(
            "${OPENAI_API_KEY}",
            "$GEMINI_1X_API_KEY",
            "{{secrets.stability2key}}",
            "env:S3_ACCESS_KEY",
            "请在此输入密钥",
        ),
        *("Get one at https://example.com/keys/4f9a1c2b7e3d8a6f", "leave empty to use config.json"),
    ],
    "password": [
        *("<your password>", "SMTP_PASSWORD", "请输入你的密码", "Введите_пароль", "$SMTP_PASSWORD", "$password"),
        *("%DB_PASS%", "********", "changeme", "password", "enter_password", "optional", "not set yet"),
    ],
    "show_password": ["disable"],
    "use_password": ["enabled"],
    "password_file": ["secrets/smtp"],
    "pwd": ["/opt/comfy/output"],
    "cache_key": [HEX],
    "cacheKey": [KEY],
    "object_key": [f"uploads/{HEX}.png"],
    "s3_key": [f"renders/{HEX}"],
    "idempotency_key": [UUID],
    "public_key": [KEY],
    "key": ["prompt", "scale shorter dimension", "model.diffusion_model.input_blocks.0.0.weight", f"{HEX}.png"],
    "keyscale": ["E minor"],
    "keyframe": [HEX],
    "token_normalization": ["length+mean"],
    "tokenizer": ["Qwen2VLTokenizer7B"],
    "trigger_token": ["ohwx woman"],
    "api_key_env": ["my2ndKeyVariable01"],
    "first_pass": ["dpmpp_2m_sde"],
    "author": ["bigCat88theArtist"],
    "sha256": [HEX + HEX],
    "lora_name": ["sk-anime-style-sdxl-v2-000010.safetensors", "sk-anime-style-v2_fp16-e10.safetensors"],
    "model": ["sk-anime-style-v2_fp16-e10"],
    "url": [
        *("https://user:password@example.com", "redis://:${REDIS_PASSWORD}@cache", "http://localhost:8080/a@b"),
        *(f"https://example.com/resolve/{HEX}/model.bin", "https://pan.example.com/s/1aB?pwd=ab12"),
    ],
    "text": [
        *("a task-oriented-mask-inpainting-workflow-v2, sk-8er-boi style", "a sign that says Password: forbidden"),
        *("key: E minor, token: golden coin", "basic photorealistic portrait", "the bearer of 1990s3DRenders"),
        *("Authorization: Bearer YOUR_TOKEN_HERE", f"Authorization: Basic {b64('username:password')}"),
        *("STABILITY_KEY=your-key-here", "python run.py --api-key $API_KEY", "password = os.environ['SMTP']"),
        *("login(user, password=args.smtp_login)", json.dumps({"password": ""}), json.dumps({"password": "<secret>"})),
        *(f"cache_key={HEX}", json.dumps({"key": HEX}), "cookie: chocolate chip, studio lighting, 85mm"),
        "low key 4k2xUpscaledPortrait",
    ],
}
HARMLESS = {
    **{f"{name}: {value[:40]}": field(name, value) for name, values in _HARMLESS_FIELDS.items() for value in values},
    "a variable's name wired into a key": wired("api_key", "OPENAI_API_KEY"),
    "a file's name wired into a password": wired("password", "smtp-login", "file"),
    "a digest wired into a cache's key": wired("cache_key", HEX),
    "a prompt under a title with key in it": titled("Low key", "portrait, 8k4xUltraSharp2Detail"),
    "a prompt for a second pass": titled("Second pass", "portrait, 8k4xUltraSharp2Detail"),
    "a bypassed node with an empty key": canvas(saved(1, "Llm", [HEX, ""], ["revision", "api_key"])),
    "a bypassed node with a digest": canvas(saved(1, "Download", [HEX], ["md5"])),
    "a note on keys": canvas(saved(1, "Note", ["Put yours in config.json."], title="Password")),
}
