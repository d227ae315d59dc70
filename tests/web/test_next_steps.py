"""Where a page leads: stars, reports, related apps, and the pages of creators, models and packs."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from registry.services.catalogue import app_page
from registry.services.catalogue.rendering import markdown
from tests.support.builders import ADA, BOB, node
from tests.support.site import ADMIN, bearer

PAGE = "/apps/ada/portrait-studio"


def cards(html):
    return re.findall(r'<h2><a href="/apps/[^>]*>([^<]*)', html)


def words(html):
    return " ".join(re.sub("<[^>]*>", " ", html).split())


def test_two_taps_give_one_star_and_one_report_and_only_the_sender_is_thanked(site):
    app = site.publish()
    action = re.search(r'id="star" method="post" action="([^"]*)', site.get(PAGE).text)[1]
    assert not site.http.cookies
    httpx.post(site.url + action, trust_env=False)  # the second tap leaves before this one is answered, and cancels it
    assert site.http.post(action, follow_redirects=True).url.params["personal"] == "1"
    cookies = dict(site.http.cookies)

    def tap(action):
        return httpx.post(f"{site.url}{PAGE}/{action}", data={"reason": "Broken"}, cookies=cookies, trust_env=False)

    with ThreadPoolExecutor(2) as fingers:
        starred, _, reported, _ = fingers.map(tap, ["star", "star", "report", "report"])
    assert site.app(app["id"])["stars"] == 1
    assert site.get("/v1/admin/reports", headers=ADMIN).json()["reports"][0]["count"] == 1
    assert reported.headers["location"] == f"{PAGE}?personal=1"
    assert not any("Thank you" in site.get(path).text for path in (PAGE, f"{PAGE}?reported=1"))
    site.http.post(f"{PAGE}/report", data={"reason": "Still broken"})
    assert ["Thank you" in site.get(PAGE).text for _ in range(2)] == [True, False]
    assert "Unstar · 1" in site.get(PAGE, headers={"cookie": f"star_key={starred.cookies['star_key']}"}).text


def test_my_stars_are_mine_newest_first_and_still_listed(site, monkeypatch):
    monkeypatch.setattr(app_page, "_STARS_A_PAGE", 2)
    assert "No stars yet" in site.get("/stars").text
    ids = {name: site.publish(name)["id"] for name in "abcde"}
    for name in "cabd":
        site.now += 1
        site.http.post(f"/apps/ada/{name}/star")
    site.star(ids["e"], "someone-else")
    site.delete(f"/v1/apps/{ids['d']}", headers=bearer(ADA))
    assert cards(first := site.get("/stars").text) == ["b", "a"] and 'href="/stars?cursor=2"' in first
    assert cards(site.get("/stars?cursor=2").text) == ["c"]


def test_a_creators_old_page_leads_on_but_not_to_whoever_got_their_app(site):
    site.publish(creator="North", id=site.publish()["id"])
    assert site.get("/creators/ada").headers["location"] == "/creators/north"
    given = site.publish("Gift", creator="South")
    site.publish("His", key=BOB, creator="Bob")
    site.ok(f"/v1/admin/apps/{given['id']}/transfer", {"to": "bob"}, headers=ADMIN)
    assert site.get("/creators/south").status_code == 404


def test_a_page_begins_with_what_the_app_makes_takes_and_costs_and_related_apps_follow(site):
    prompt = {"1": node("LoadImage", image="a.png"), "2": node("LoadImage", image="b.png")}
    prompt |= {"3": node("KlingVideoNode", mode="pro"), "4": node("SaveVideo")}
    inputs = [{"nodeId": n, "widget": "image", "kind": "image"} for n in (1, 2)]
    choices = ["std", "pro", *map(str, range(50))]
    inputs.append({"nodeId": 3, "widget": "mode", "kind": "combo", "default": "pro", "choices": choices})
    form = {"inputs": inputs, "outputs": [{"nodeId": 4, "kind": "video"}]}
    others = {name: site.publish(name, tasks=["image-to-video"]) for name in ("Kling Lite", "Wan", "Gone")}
    site.publish("Kling Upscale", tasks=["upscale"])
    path = f"/apps/{site.publish('Kling Pro', prompt=prompt, app_mode=form, tasks=['image-to-video'])['slug']}"
    html = site.get(path).text
    glance = "Makes Video You give it 2 images It costs Credits for each run"
    assert 0 < words(html).index(glance) < words(html).index("comfy-apps install") < words(html).index("Related apps")
    assert "pro std 0 1" in words(html) and "and 12 more choices" in html and "<select>" in html
    assert cards(html) == ["Kling Lite", "Gone", "Wan"]
    site.delete(f"/v1/apps/{others['Gone']['id']}", headers=bearer(ADA))
    assert cards(site.get(path).text) == ["Kling Lite", "Wan"]
    assert "Image to video Kling Pro Ada Credits" in words(site.get("/").text)  # its task stands in for a picture


def test_models_packs_and_nodes_have_pages_that_say_where_each_answer_came_from(site):
    def needing(url, **facts):
        return {"models": [{"name": "sub/big 100%.safetensors", "directory": "vae", "url": url, **facts}]}

    site.publish("Other", deps=needing("https://b.example/big"))
    deps = needing("https://a.example/big", sha256="a" * 64, size=2_500_000_000)
    workflow = {"nodes": [{"id": 3, "type": "KSampler", "properties": {"aux_id": "ada/Nodes"}}]}
    site.publish(deps=deps, workflow=workflow)
    model, pack = re.findall(r'href="(/(?:models|packs)/[^"]+)', site.get(PAGE).text)

    html = site.get(model).text
    assert cards(html) == ["Portrait Studio", "Other"] and 'href="https://a.example/big"' in html
    assert (
        "a.example Same checksum https://a.example/big 2.5 GB · Goes in models/vae · Named by the app ada/p"
        in words(html)
    )
    assert "b.example A guess" in words(html)
    by_name = site.get(re.search(r'href="(/models/[^"?]+)\?sort=new', html)[1]).text
    assert words(by_name).count(".example A guess") == 2
    html = site.get(pack).text
    assert cards(html) == ["Portrait Studio"] and 'href="https://github.com/ada/Nodes"' in html and "run code" in html
    assert "ada/Nodes A guess" in words(site.get("/nodes/KSampler").text)
    assert "part of ComfyUI itself" in site.get("/nodes/SaveImage").text
    for path in ("/models/none.ckpt", "/packs/a/b", "/nodes/%00", "/models/" + "x" * 3_000, "/packs/"):
        assert site.get(path).status_code == 404


def test_a_wish_leads_to_its_task_and_an_empty_search_to_one_without_filters(site):
    site.publish("Enlarger", tasks=["upscale"])
    html = site.get("/", params={"q": "upscale my photo", "credits": "0"}).text
    assert '<a href="/?task=upscale&amp;credits=0">Upscale</a> · photo</bdi>' in html
    assert 'href="/?q=enlarger">Search without filters' in site.get("/?q=enlarger&output=audio").text
    assert "without filters" not in site.get("/?q=zzzqqq").text


def test_a_large_node_of_the_graph_is_shown_by_its_text(site):
    site.publish(workflow={"nodes": [{"id": 1, "type": "SaveVideo", "pos": [0, 0], "size": [1_200, 1_500]}]})
    x, y = re.search(r'data-x="(\d+)" data-y="(\d+)"', site.get("/apps/ada/portrait-studio/graph").text).groups()
    assert int(x) < 300 and int(y) < 300


def test_get_started_names_each_way(shared_site):
    html = shared_site.get("/start").text
    for way in ('href="/node-pack.zip"', f"comfy-apps install {shared_site.url}/apps/", "search box", "/app-mcp"):
        assert way in html


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://e.example/a_b_c?x=1&y=2.", ["https://e.example/a_b_c?x=1&amp;y=2"]),
        ("(http://e.example/a), https://e.example/b_(c)", ["http://e.example/a", "https://e.example/b_(c)"]),
        ("模型见https://e.example/m，然后运行", ["https://e.example/m"]),
        ("[https://a.example](https://b.example) `https://c.example` ftp://d.example e.com", ["https://b.example"]),
        ('https://e.example/"onclick=x', ["https://e.example/"]),
    ],
)
def test_bare_addresses_are_links(text, links):
    assert re.findall('href="([^"]*)" rel="nofollow', markdown.render(text).html) == links
