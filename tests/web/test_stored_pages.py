"""Pages serve what was rendered at publish, in bounded size, and a write shows in the next of them."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt
from markdown_it.token import Token

from registry.services.catalogue import derived, engagement, lists
from registry.services.catalogue.rendering import markdown, svg
from registry.services.operations.derived_results import rederive
from registry.services.workers.pool import OverBudget
from registry.storage.blobs.file_store import FileStore
from registry.storage.blobs.store import digest_of
from tests.support import builders
from tests.support.builders import node

WIDE_TABLE = "|".join("a" * 180) + "\n" + "|".join("-" * 180) + "\n" + "b\n" * 385
REPEATED_LINK = f"[a]: https://e.example/{'😀' * 1_990}\n\n" + "[a] " * 495
AS_RELEASED = """UPDATE versions SET rules_revision = 0, summary = NULL, description_html = NULL, outline = NULL,
                 graph_svgz = NULL, workflow_start = NULL, workflow_end = NULL"""


def count_calls(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(1) or real(*given, **named))
    return calls


@pytest.mark.parametrize(
    "source",
    [
        WIDE_TABLE,
        "> " + WIDE_TABLE.replace("\n", "\n> "),
        REPEATED_LINK,
        f'[a]: http://e "{"<" * 1_900}"\n\n' + "[a]" * 600,
    ],
    ids=["table", "quoted table", "link", "title"],
)
def test_markdown_takes_work_and_room_in_proportion(source, monkeypatch):
    tokens = count_calls(monkeypatch, Token, "__post_init__")
    html = markdown.render(source).html
    assert 0 < len(tokens) < 2 * len(source) and len(html.encode()) < 6 * len(source.encode())


def test_an_ordinary_table_and_reference_are_rendered():
    text = markdown.render("| Step | Time |\n|-|-|\n" + "| one | [two] |\n" * 50 + "\n[two]: https://e.example")
    assert text.html.count("<td>") == 100 == 2 * text.html.count('href="https://e.example"')
    assert text.summary.startswith("Step Time one two one")


def test_no_page_renders_a_creators_text_before_or_after_it_is_derived(site, monkeypatch):
    slugs = [site.publish(f"App {n}", description=text)["slug"] for n, text in enumerate([WIDE_TABLE, REPEATED_LINK])]
    app = site.publish(description="**Bold** <b>")
    bold = f"/apps/{app['slug']}"
    paths = ["/", "/feed.xml", "/creators/ada", *(f"/apps/{slug}" for slug in slugs), f"{bold}/graph.svg"]
    work = [count_calls(monkeypatch, MarkdownIt, "parse"), count_calls(monkeypatch, svg, "lay_out")]

    def look():
        site.registry.writes += 1
        largest = max(len(site.get(path).raise_for_status().content) for path in paths)
        assert largest - len(site.get(bold).content) < 1.2 * len(REPEATED_LINK.encode())  # about as typed
        assert site.get(f"{bold}/workflow.json").json() == builders.as_downloaded(builders.request()["workflow"], app)
        return site.get(bold).text, site.get(f"{bold}/graph.svg").text

    page, graph = look()
    assert "<strong>Bold</strong> &lt;b&gt;" in page and "CLIPTextEncode" in graph
    site.sql(AS_RELEASED)
    plain, drawn_again = look()
    assert "**Bold** &lt;b&gt;" in plain and "a lighthouse" in plain and "KSampler" in plain and drawn_again == graph
    assert work == [[], []]
    site.call(rederive)
    assert look() == (page, graph)


def test_a_graph_is_drawn_for_its_first_readers_and_then_kept(site, monkeypatch):
    path = f"/apps/{site.publish()['slug']}/graph.svg"
    assert site.sql("SELECT graph_svgz FROM versions") == [(None,)]
    jobs = count_calls(monkeypatch, site.registry.workers, "run")
    with ThreadPoolExecutor(8) as readers:
        [picture] = set(readers.map(lambda _: site.get(path).text, range(8)))
    assert "CLIPTextEncode" in picture and 1 <= len(jobs) <= 2
    jobs.clear()
    assert site.get(path).text == picture and not jobs


def test_a_graph_that_is_too_costly_to_draw_gets_a_notice_once(site, monkeypatch):
    async def over_budget(*_):
        raise OverBudget("too costly")

    path = f"/apps/{site.publish()['slug']}/graph.svg"
    with monkeypatch.context() as patch:
        patch.setattr(site.registry.workers, "run", over_budget)
        assert "too large to draw" in site.get(path).text
    assert "too large to draw" in site.get(path).text


def test_a_stored_app_that_is_huge_and_now_refused_has_a_small_page_and_detail(site):
    app = site.publish(description="**Kept**")
    bundle, detail = site.bundle(app["id"]) | {"prompt": {}}, site.app(app["id"])
    raw = json.dumps({"workflow": None, **bundle, "after": "}"}, indent=1).encode()
    FileStore(site.settings.data_dir / "blobs").put(digest := digest_of(raw), raw)
    models = [{"name": f"m{n}", "directory": None, "url": "https://e.example/" + "&" * 1_900} for n in range(500)]
    huge = {"inputs": [], "outputs": [], "requirements": detail["requirements"] | {"models": models}}
    site.sql(f"{AS_RELEASED}, sha256 = $1, detail = $2", digest, json.dumps(huge))

    def look():
        site.registry.writes += 1
        page, shown = site.get(f"/apps/{app['slug']}").text, site.app(app["id"])
        assert len(page) < 80_000 and "too large" in page and shown["abridged"] and len(json.dumps(shown)) < 140_000
        assert site.get(f"/apps/{app['slug']}/workflow.json").json() == builders.as_downloaded(bundle["workflow"], app)
        return page

    assert "**Kept**" in look()
    site.call(rederive)
    assert "<strong>Kept</strong>" in (page := look()) and ">m0<" in page


def test_a_long_workflow_is_cut_from_its_bundle_and_drawn_small(shared_site):
    nodes = [{"id": n, "title": "&" * 150, "size": [2e3, 2e3], "widgets_values": ["<猫" * 40] * 12} for n in range(400)]
    app = shared_site.publish(workflow={"nodes": nodes}, prompt={"1": node("A", text='猫,"workflow":{}')})
    path = f"/apps/{app['slug']}"
    for encoding in ("gzip", "identity"):
        assert shared_site.get(
            f"{path}/workflow.json", headers={"accept-encoding": encoding}
        ).json() == builders.as_downloaded({"nodes": nodes}, app)
    assert len(shared_site.get(f"{path}/graph.svg").content) < 400_000
    assert derived.workflow_span(b'{"a":{"workflow":1}}') == (None, None)


def test_a_star_shows_in_the_next_read_and_spares_the_lists_that_it_cannot_change(site, monkeypatch):
    monkeypatch.setattr("registry.api.http.page_cache._SECONDS", 3_600)
    monkeypatch.setattr(engagement, "RECOUNTS_KEPT", 12)
    ids = {name: site.publish(name)["id"] for name in "abcdef"}
    loads = count_calls(monkeypatch, lists, "listing")

    def top():
        return {sort: "".join(site.names(sort=sort, limit=2)) for sort in ("new", "stars", "trending", "relevance")}

    for name, stars in (("f", 3), ("e", 2), ("d", 1)):
        for n in range(stars):
            site.star(ids[name], f"fan-{n}")
    assert set(top().values()) == {"fe"} and len(loads) == 4
    site.star(ids["a"], "fan-0")
    assert set(top().values()) == {"fe"} and len(loads) == 4
    for n, leaders in enumerate(["fe", "fa", "af"], 1):
        site.star(ids["a"], f"fan-{n}")
        assert top() == {"new": "fe", "stars": leaders, "trending": leaders, "relevance": leaders}
    for n, leaders in enumerate(["fa", "fe", "fe", "fe"]):  # passes the recounts that are kept
        site.ok(f"/v1/apps/{ids['a']}/unstar", {"star_key": f"fan-{n}"})
        assert top()["stars"] == leaders
    site.ok(f"/v1/apps/{ids['f']}/ran", {})
    assert site.page(sort="new", limit=2)["apps"][0]["runs"] == 1


def test_a_cached_page_shows_a_new_star_and_only_its_giver_can_undo_it(site, monkeypatch):
    monkeypatch.setattr("registry.api.http.page_cache._SECONDS", 3_600)
    app = site.publish()
    path, mine = f"/apps/{app['slug']}", {"cookie": "star_key=my-own-key"}
    assert "Star · 0" in site.get(path).text and "★" not in site.get("/").text
    site.star(app["id"], "my-own-key")
    assert "Unstar · 1" in site.get(path, headers=mine).text
    for stranger in ({}, {"cookie": "star_key=another-key"}):
        assert " Star · 1" in (page := site.get(path, headers=stranger).text) and ": ★ 1</title>" in page
    assert "Unstar · 1" in site.get(path, headers=mine).text and "★ 1" in site.get("/").text
