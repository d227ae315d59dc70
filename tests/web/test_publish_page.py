import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.bundle.limits import MIB
from registry.local import pack
from tests.support import builders, shared
from tests.support.builders import ADA, BOB, node, picture
from tests.support.forms import field, output, publish, signed_in, text
from tests.support.media import recording
from tests.support.site import ADMIN, bearer, in_own_loop

PREVIEW = "/publish?preview=1"


@pytest.fixture
def ada(site):
    with signed_in(site, ADA) as http:
        yield http


def stored(site):
    return site.blobs(), site.sql("SELECT FROM apps"), site.sql("SELECT FROM creators")


def test_a_preview_shows_the_app_and_keeps_nothing(site, ada):
    nodes = builders.prompt() | {"1": node("VAELoader", vae_name="/home/ada/<b>v.safetensors")}
    reply = publish(ada, output(nodes), path=PREVIEW)
    assert (reply.status_code, reply.headers["cache-control"], field(reply, "name")) == (200, "no-store", "Lighthouse")
    assert "a path in a home folder" in text(reply) and "<b>v.safetensors" in text(reply) and "<b>" not in reply.text
    assert 'value="a lighthouse"' in reply.text and "data:image/webp;base64," in reply.text
    assert stored(site) == ([], [], [])


@pytest.mark.parametrize("path", [PREVIEW, "/publish"])
@pytest.mark.parametrize(
    ("files", "form", "cause"),
    [
        ([output({"1": node("Api", api_key="sk-" + "a1B2" * 12)})], {}, "holds what looks like"),
        ([output({"1": node("Note", text=f"mine is {ADA}")})], {}, "your creator key"),
        ([output()], {"description": ADA}, "your creator key"),
        ([("w.json", b'{"nodes": [], "links": []}')], {}, "Export (API)"),
        ([picture()], {}, "its metadata was stripped"),
        ([output(), ("b.png", output())], {}, "give the files of one app"),
        ([("a.json", b"{")], {}, "a.json is not valid JSON"),
        ([output()], {"tags": "a b " * 20}, "put commas between tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause_and_keeps_only_what_was_typed(shared_site, path, files, form, cause):
    with signed_in(shared_site, ADA) as ada:
        reply = publish(ada, *files, path=path, name="Моё", **form)
    assert reply.status_code == 400 and cause in text(reply) and field(reply, "name") == "Моё"
    assert stored(shared_site) == ([], [], [])


def test_it_publishes_once_however_often_it_is_sent(site, ada):
    form = {"new_id": (app_id := str(uuid.uuid4())), "name": "Маяк", "description": "One\r\nTwo", "creator": "Ada"}
    form |= {"tags": "sea\uff0cсвет", "license": "MIT", "shows_source": "on"}
    clip = ("clip.webm", recording("webm", "libvpx-vp9"))
    with ThreadPoolExecutor(2) as threads:
        replies = list(threads.map(lambda _: publish(ada, output(), **form), range(2)))
    replies.append(publish(ada, output(), examples=[clip], **form))
    assert all("ada/mayak is published, as version 1" in text(reply) for reply in replies)
    app = site.app(app_id)
    assert app.items() >= {"description": "One\nTwo", "tags": ["sea", "свет"], "license": "MIT", "version": 1}.items()
    assert [example["kind"] for example in app["examples"]] == ["image", "video"] and app["has_thumbnail"]
    assert b"KSampler" not in site.get(app["examples"][0]["url"]).content
    assert publish(ada, output(), **form | {"name": "Another"}).status_code == 409
    assert site.names() == ["Маяк"]


def test_an_update_keeps_what_was_not_said_and_is_made_once(site, ada):
    nodes = builders.prompt() | {"1": node("VAELoader", vae_name="v.safetensors")}
    deps = {"models": [{"name": "v.safetensors", "directory": "vae", "sha256": "a" * 64, "size": 5}], "vram_gb": 8}
    app_id = site.publish(prompt=nodes, deps=deps, description="Mine", tags=["old"], license="MIT", nsfw=True)["id"]
    nodes["3"]["inputs"]["steps"] = 30
    shown = publish(ada, output(nodes), path=PREVIEW, app=app_id)
    assert [field(shown, name) for name in ("name", "creator", "tags")] == ["Portrait Studio", "Ada", "old"]
    for _ in range(2):
        reply = publish(ada, output(nodes), app=app_id, changelog="Finer", edited="license")
        assert "as version 2" in text(reply)
    app, bundle = site.app(app_id), site.bundle(app_id)
    kept = {"slug": "ada/portrait-studio", "description": "Mine", "tags": ["old"], "nsfw": True, "vram_gb": 8}
    assert app.items() >= (kept | {"license": None, "download_size": 5}).items()
    assert bundle["prompt"]["3"]["inputs"]["steps"] == 30 and app["inputs"][0]["label"] == "Prompt"
    assert "Earlier versions held" in text(publish(ada, output(nodes), app=app_id, hide_workflow="on"))
    assert "as version 4" in text(publish(ada, output(), app=app_id)) and "workflow" not in site.bundle(app_id)


def test_the_apis_limits_hold(start):
    site = start(rate_limits=True, publish_limit="3/3600", access="publish")
    with signed_in(site, ADA) as stranger, signed_in(site, ADA, site.token("reader")) as reader:
        assert [http.get("/publish").status_code for http in (stranger, reader)] == [401, 403]
        assert [publish(http, output()).status_code for http in (stranger, reader)] == [401, 403]
    site.ok("/v1/admin/blocklist", {"kind": "class", "name": "Evil", "reason": "Steals"}, headers=ADMIN)
    with signed_in(site, ADA, site.token("member", "publish")) as ada:
        assert "Steals" in text(publish(ada, output({"1": node("Evil")}), path=PREVIEW))
        assert "larger than 16 MiB" in text(publish(ada, output() + bytes(17 * MIB)))
        assert [publish(ada, output()).status_code for _ in range(3)] == [200, 200, 429]


def test_an_example_that_fails_is_never_passed_over(site, ada):
    assert '"a.txt" is not what browsers show' in text(publish(ada, output(), examples=[("a.txt", b"text")]))
    assert site.names() == []
    nine = [(f"{number}.png", picture(colour=(number, 0, 0))) for number in range(9)]
    assert "8.png: an app can have 8 examples" in text(publish(ada, output(), examples=nine))


def test_nobody_publishes_to_anothers_app_or_past_their_keys_rights(site, ada):
    own, bobs = site.publish()["id"], site.publish(key=BOB, creator="Bob")["id"]
    for form in ({"app": bobs}, {"new_id": bobs}):
        assert [publish(ada, output(), path=path, **form).status_code for path in (PREVIEW, "/publish")] == [403, 403]
    site.ok("/v1/me/keys", {"key": builders.key("ci"), "scope": "publish", "apps": [own]}, headers=bearer(ADA))
    with signed_in(site, builders.key("ci")) as ci:
        assert [publish(ci, output(), **form).status_code for form in ({}, {"app": own})] == [403, 200]
    assert site.app(bobs)["version"] == 1


@shared.needs_shared
def test_real_files_become_the_apps_that_the_command_line_makes(site, ada):
    pairs = sorted(shared.CORPUS.glob("pairs/*.prompt.json"))
    for prompt in pairs:
        paths, app_id = [prompt, prompt.with_name(prompt.name.replace(".prompt.", ".workflow."))], str(uuid.uuid4())
        files = [(path.name, b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")) for path in paths]
        assert "as version 1" in text(publish(ada, *files, new_id=app_id)), prompt.name
        packed, served = in_own_loop(pack(*paths, app_id=app_id)).bundle, site.bundle(app_id)
        assert json.dumps(served["prompt"]) == json.dumps(packed.prompt), prompt.name
        assert served["manifest"]["appMode"] == packed.manifest["appMode"]
        assert "no further version" in text(publish(ada, *files, app=app_id)), prompt.name
    assert len(pairs) > 10
