import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from registry.services.catalogue import details
from tests.support import builders
from tests.support.builders import ADA, b64, node, picture
from tests.support.shared import needs_shared, pairs
from tests.support.site import ADMIN, bearer

PAGE = "/apps/ada/portrait-studio"


def elements(html):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


def test_an_empty_registry_tells_how_to_publish(site):
    assert f"comfy-apps publish picture.png --registry {site.url}" in site.get("/").text
    assert "No apps found" in site.get("/?q=anything").text


def test_an_app_page_has_its_facts_and_a_link_preview(start):
    site = start(public_url="https://apps.example/")
    deps = {"models": [{"name": "ae.safetensors", "directory": "vae", "url": "https://a@models.example/ae"}]}
    deps["customNodes"] = [{"pack": "comfyui-kjnodes"}]
    parts = {"description": "Makes **faces**.", "license": "MIT", "changelog": "First cut", "deps": deps}
    app = site.publish(thumbnail_b64=b64(picture()), **parts)
    html = site.get(PAGE).text
    for fact in ("<strong>faces</strong>", "MIT", "First cut", app["sha256"], "models/vae", "from models.example"):
        assert fact in html
    assert "What it does outside ComfyUI" in html and "a lighthouse" in html
    assert "comfy-apps install ada/portrait-studio --registry https://apps.example<" in html
    preview = {attrs["property"]: attrs["content"] for _, attrs in elements(html) if "property" in attrs}
    assert (preview["og:title"], preview["og:description"]) == ("Portrait Studio", "Makes faces.")
    assert preview["og:image"] == f"https://apps.example/v1/apps/{app['id']}/thumbnail"
    download = site.get(f"{PAGE}/workflow.json")
    assert download.json()["nodes"] == builders.request()["workflow"]["nodes"]
    assert download.headers["content-disposition"] == 'attachment; filename="portrait-studio.json"'


def test_what_is_hidden_removed_or_nsfw_does_not_show(site):
    site.publish(hidden=True)
    site.publish("Spicy", nsfw=True, description="Explicit", thumbnail_b64=b64(picture()))
    site.delete(f"/v1/apps/{site.publish('Gone')['id']}", headers=bearer(ADA))
    assert "graph.svg" not in site.get(PAGE).text
    for path in (PAGE, "/apps/ada/gone"):
        assert {site.get(f"{path}/{part}").status_code for part in ("graph.svg", "workflow.json")} == {404}
    for path in ("/", "/?q=explicit+", "/creators/ada", "/feed.xml", "/sitemap.xml", "/nodes/KSampler", PAGE):
        assert not re.search("(?i:spicy|gone)|Explicit|/thumbnail", site.get(path).text), path


def test_each_visitor_is_asked_once_about_nsfw_and_the_answer_holds_across_the_site(site):
    site.publish()
    site.publish("Spicy", nsfw=True, description="Explicit", thumbnail_b64=b64(picture()))
    asking = ["/apps/ada/spicy", "/apps/ada/spicy?nsfw=1", "/apps/ada/spicy/graph", "/?nsfw=1", "/creators/ada?nsfw=1"]

    def is_asked(path):
        html = site.get(path).text
        return "Show it" in html and not re.search("Spicy|Explicit|/thumbnail", html)

    assert all(map(is_asked, asking))
    agreed = site.http.post("/choices", data={"nsfw": "show", "back": asking[0]})
    assert agreed.headers["location"] == f"{asking[0]}?personal=1"
    for path in (*asking, "/", "/?q=explicit", "/creators/ada", "/nodes/KSampler"):
        assert "Spicy" in site.get(path).text, path
    assert "Spicy" not in site.get("/feed.xml").text
    site.http.post("/choices", data={"nsfw": "hide"})
    assert all(map(is_asked, asking))


@pytest.mark.parametrize("marked_by", ["creator", "moderator"])
def test_no_page_shows_an_nsfw_apps_examples_until_the_visitor_agrees(site, marked_by):
    facts = {"tasks": ["upscale"], "deps": {"models": [{"name": "ae.safetensors"}], "customNodes": [{"pack": "kit"}]}}
    site.publish(**facts)
    app = site.publish("Spicy", **facts)
    site.show(app, [picture(colour="red"), picture(colour="blue")], [picture(colour="green")])
    site.http.post("/apps/ada/spicy/star")
    pages = ["/", "/?q=spicy", "/?q=enlarge+my+photo", "/?task=upscale", "/creators/ada", "/stars", "/apps/ada/spicy"]
    pages += ["/models/ae.safetensors", "/packs/kit", "/nodes/KSampler"]

    def showing():
        return [path for path in (*pages, PAGE) if f"{app['id']}/examples/" in site.get(path).text]

    assert showing() == [*pages, PAGE]  # the other app's page has it as a related one
    if marked_by == "creator":
        site.publish("Spicy", id=app["id"], nsfw=True, **facts)
    else:
        site.ok(f"/v1/admin/apps/{app['id']}/nsfw", {"nsfw": True}, headers=ADMIN)
    assert showing() == []
    site.http.post("/choices", data={"nsfw": "show"})
    assert showing() == pages
    assert "og:image" not in site.get("/apps/ada/spicy").text


def test_an_old_slug_leads_to_the_current_page_and_errors_are_pages(site):
    site.publish("Renamed", id=site.publish()["id"])
    assert site.get(PAGE).headers["location"] == "/apps/ada/renamed"
    for path in ("/nothing", "/apps/ada/nothing", "/creators/nobody", "/creators/%00", "/creators/%20", "/static/x"):
        reply = site.get(path)
        assert (reply.status_code, reply.headers["content-type"][:9], "<h1>" in reply.text) == (404, "text/html", True)


def test_another_sites_form_cannot_star(site):
    app_id = site.publish()["id"]
    assert site.http.post(f"{PAGE}/star", headers={"sec-fetch-site": "cross-site"}).status_code == 403
    assert site.app(app_id)["stars"] == 0


def test_creators_text_stays_text(site):
    evil = "\"'><x-evil onload=x()>]]>&{{7*7}}\x08\ufffe"
    links = "[a](javascript:x()) [b](data:text/html,x) [c](//e.example) <vbscript:x> ![d](https://e.example/d.png)"
    description = f"{evil} {links} [![e](https://e.example/e.png)](https://e.example)\n\n|a|\n|-:|\n|b|"
    workflow = {"nodes": [{"id": 1, "type": evil, "pos": [evil, 1], "widgets_values": [evil + "\ud83d"]}]}
    workflow["groups"] = [{"title": evil, "bounding": [0, 0, 900, 900]}]
    deps = {"models": [{"name": evil, "directory": evil, "url": "javascript:x()"}], "customNodes": [{"pack": evil}]}
    deps["models"].append({"name": "m", "url": 'https://e.example/"onclick="x()'})
    form = {"inputs": [{"nodeId": 1, "widget": "w", "label": evil, "default": "</textarea>\ud83d" + evil * 2}]}
    texts = {"creator": evil, "description": description, "tags": [evil], "license": evil, "changelog": evil}
    slug = site.publish(evil, prompt={"1": node(evil, w=1)}, workflow=workflow, deps=deps, app_mode=form, **texts)[
        "slug"
    ]
    pages = [f"/apps/{slug}", f"/creators/{slug.partition('/')[0]}", "/", "/docs", "/start"]
    pages += [f"/apps/{slug}/graph", *re.findall(r'href="(/(?:models|packs|nodes)/[^"]+)', site.get(pages[0]).text)]
    assert len(pages) == 10
    assert site.get("/", headers={"host": "x'><x-evil>"}).status_code == 400
    replies = [site.get(path, headers={"host": "x;evil$(command)"}) for path in pages]
    assert not any("evil$" in reply.text for reply in replies)
    for reply in [*replies, site.get("/", params=dict.fromkeys(("q", "tag", "sort", "cursor", "output"), evil))]:
        assert reply.status_code == 200 and "unsafe" not in reply.headers["content-security-policy"]
        for tag, attributes in elements(reply.text):
            assert tag != "x-evil" and not any(name.startswith("on") or name == "style" for name in attributes)
            assert re.match(r"https?://|/(?!/)|#", attributes.get("href", "/"))
            assert re.match(r"/(?!/)", attributes.get("src", "/"))
    for path in (f"/apps/{slug}/graph.svg", "/feed.xml"):
        document = ElementTree.fromstring(site.get(path).content)
        assert "<x-evil" in "".join(document.itertext()) and not any("evil" in item.tag for item in document.iter())


def test_the_first_page_is_under_60_kb_with_the_longest_texts(site):
    for n in range(25):
        site.publish(f"{n}" + "猫" * 120, description="图" * 4000, creator="Ж" * 60, thumbnail_b64=b64(picture()))
    reply = site.get("/")
    found = elements(reply.text)
    assets = {value for _, attrs in found for value in attrs.values() if value and value.startswith("/static/")}
    assert len(reply.content) + sum(len(site.get(asset).content) for asset in assets) < 60_000
    covers = [attrs for tag, attrs in found if tag == "img" and "thumbnail" in attrs["src"]]
    assert len(covers) == 24 and all(c["loading"] == "lazy" and c["width"] and c["height"] for c in covers)


def test_the_sitemap_splits_and_names_every_app(site, monkeypatch):
    def locations(path):
        return [item.text for item in ElementTree.fromstring(site.get(path).content).iter() if item.tag.endswith("loc")]

    pages = [f"{site.url}/", *(f"{site.url}/apps/{site.publish(f'App {n}')['slug']}" for n in range(5))]
    assert locations("/sitemap.xml") == pages
    monkeypatch.setattr(details, "SITEMAP_SPAN", 2)
    site.registry.writes += 1  # the sitemap is cached
    assert [page for part in locations("/sitemap.xml") for page in locations(part)] == pages


@pytest.mark.parametrize(
    "workflow",
    [
        {"nodes": []},
        {"nodes": [1, None, {"pos": {"0": 5, "1": 6}, "size": [1e300, -1], "flags": 3, "type": []}], "links": [[], 7]},
        {"nodes": [{"id": 1}], "links": [[1, 1, "x", 1, None, {}]], "groups": [{"bounding": [0, 0, 0, 0]}]},
        {"nodes": [{"id": n, "widgets_values": ["x" * 50]} for n in range(9_000)], "definitions": {"subgraphs": [{}]}},
    ],
)
def test_any_workflow_can_be_drawn(shared_site, workflow):
    reply = shared_site.get(f"/apps/{shared_site.publish(workflow=workflow)['slug']}/graph.svg")
    assert ElementTree.fromstring(reply.content).tag.endswith("svg") and len(reply.content) < 200_000


@needs_shared
def test_the_corpus_has_pages_and_pictures(shared_site):
    for name, prompt, workflow in list(pairs())[::5]:
        page = f"/apps/{shared_site.publish(name, prompt=prompt, workflow=workflow)['slug']}"
        assert shared_site.get(page).status_code == 200
        assert len(ElementTree.fromstring(shared_site.get(f"{page}/graph.svg").content).findall(".//{*}rect")) > 2


def test_a_forms_help_is_shown_as_text(site):
    form = {"inputs": [{"nodeId": 1, "widget": "text", "help": "Say <b>what</b> you see", "required": True}]}
    app = site.publish(prompt={"1": node("CLIPTextEncode", text="a cat")}, app_mode=form)
    assert "Say &lt;b&gt;what&lt;/b&gt; you see" in site.get(PAGE).text
    assert site.app(app["id"])["inputs"][0].items() >= form["inputs"][0].items()
