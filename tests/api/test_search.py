import random
import re
import unicodedata
from contextlib import nullcontext
from dataclasses import replace

import asyncpg
import pytest

from registry.services.operations import upkeep
from registry.services.operations.derived_results import rederive
from registry.services.search.corrections import without_marks
from registry.storage.database.connections import scalar
from registry.storage.errors import Unavailable
from registry.storage.search import matches
from registry.storage.search.sample import LexemeSample
from registry.storage.search.text import LONG_GRAMS_SINCE
from tests.support.builders import BOB, node
from tests.support.site import NOON, bearer

BLIND = LexemeSample(NOON, apps=10**6)  # with it the index is asked for every lexeme, and no other is taken meanwhile

NAMES = [
    *("Видео из фото", "flux_dev one", "Flux-Dev two", "Flux Dev three", "Flux Schnell", "Wan 2.2", "Wan 2.1"),
    *("Flux 文生图", "图像放大器", "猫咪", "Café", "Upscale Pro", "100% cotton", "1000 things", "100 steps"),
    *("a_b test", "axb test", "Ada Bell", "it's here", "back\\slash", "ＦＵＬＬ width", "Straße", "ビデオ生成"),
]


@pytest.fixture(scope="module")
def catalogue(shared_site):
    for name in NAMES:
        shared_site.publish(name, prompt={"1": node("StringConcatenate")}, creator="Zoe")
    workflow = {"nodes": [{"type": "Resize", "properties": {"cnr_id": "comfyui-kjnodes"}}]}
    nodes = {"1": node("VAELoader", vae_name="sub/ae.safetensors"), "2": node("Resize"), "9": node("KSampler")}
    shared_site.publish("Parts", prompt=nodes, workflow=workflow, tags=["Sci-Fi"], description="Glowing", creator="Zoe")
    nodes = {"1": node("Loader", vae_name="wan_vae.safetensors", ckpt_name="majicmixRealistic.ckpt")}
    form = {"outputs": [{"nodeId": 1, "kind": "video"}]}
    shared_site.publish("Others", prompt=nodes, app_mode=form, key=BOB, creator="Борис")
    return shared_site


def fresh_sample(site):
    site.registry.search_sample = LexemeSample()
    site.call(upkeep.resample)
    return site.registry.search_sample


def strict(page):
    """Without those that only meet the query as a wish."""
    return page["apps"][: page.get("understood", {}).get("first")]


def all_strict(site, short_pages, **params):
    apps, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None and "understood" not in page:
        apps += strict(page := site.page(**params, cursor=page["next_cursor"]))
        assert page["apps"] or page["next_cursor"] is None, "an empty page is taken for the end"
        short_pages += [page] * (len(page["apps"]) < params["limit"] and page["next_cursor"] is not None)
    return apps


FLUX_DEV = {"flux_dev one", "Flux-Dev two", "Flux Dev three"}


@pytest.mark.parametrize(
    ("queries", "found"),
    [
        (["ВИДЕО", "Видео", "видео", "иде"], {"Видео из фото"}),
        (["flux_dev", "flux-dev", "flux dev", "dev FLUX"], FLUX_DEV),
        (["wan2.2"], {"Wan 2.2"}),
        (["flux文生图", "文生图flux"], {"Flux 文生图"}),
        (["放大"], {"图像放大器"}),
        (["猫"], {"猫咪"}),
        (["ビデオ", "ﾋﾞﾃﾞｵ"], {"ビデオ生成"}),
        (["cafe", "CAFÉ", "cafe\u0301"], {"Café"}),
        (["full"], {"ＦＵＬＬ width"}),
        (["strasse"], {"Straße"}),
        (["ae.safetensors", "KSampler", "comfyui kjnodes", "sci-fi", "lowin", "ks", "kj k", "i-f"], {"Parts"}),
        (["борис", "realistic", "majicmixrealistic"], {"Others"}),
        (["100%", "%"], {"100% cotton"}),
        (["a_b"], {"a_b test"}),
        (["_"], {"a_b test", "flux_dev one"}),
        (["'"], {"it's here"}),
        (["\\"], {"back\\slash"}),
        (["cat", "x" * 200, "a&b|!c:*", "' OR 1=1 --", "猫 cafe", "é" * 3000], set()),
        (["cafe c a f e ca af fe ignored", "\x00cafe"], {"Café"}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
@pytest.mark.parametrize("way", ["walked", "indexed", "planned well"])
def test_a_query_finds_exactly(catalogue, monkeypatch, queries, found, way):
    catalogue.registry.search_sample = fresh_sample(catalogue) if way == "planned well" else BLIND
    monkeypatch.setattr(matches, "_FEW", -1 if way == "indexed" else 10)
    monkeypatch.setattr(matches, "_MOST_CANDIDATES", 0 if way == "walked" else 1_000)
    monkeypatch.setattr(matches, "_STEPS_PER_CANDIDATE", 0)
    for query in queries:
        for sort in ("trending", "relevance"):
            page = catalogue.page(q=query, sort=sort, limit=50 + len(way))  # past the cache
            assert {app["name"] for app in strict(page)} == found, query
            assert "corrected_query" not in page


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("upscael", "upscale"), ("upsale pro", "upscale pro"), ("видоео", "видео"), ("ksamplr", "ksampler")],
)
def test_a_typo_is_mended(catalogue, typed, meant):
    assert catalogue.page(q=typed) == {**catalogue.page(q=meant), "corrected_query": meant}
    assert catalogue.names(q=meant)


def test_a_mended_search_pages_on(catalogue):
    assert {app["name"] for app in catalogue.everything(q="fulx dev", limit=1)} == FLUX_DEV


def test_a_mending_never_reveals_a_word_of_an_unlisted_app(site):
    site.publish("Clandestine", nsfw=True)
    site.delete(f"/v1/apps/{site.publish('Confidential', key=BOB)['id']}", headers=bearer(BOB))
    assert site.page(q="clandestin3e") == site.page(q="clandestnie") == site.page(q="confidentail") == site.page()


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        ({"tag": "sci-fi"}, ["Parts"]),
        ({"tag": "sci"}, []),
        ({"model": "AE.safetensors"}, ["Parts"]),
        ({"model": "wan_vae"}, ["Others"]),
        ({"node": "KSampler"}, ["Parts"]),
        ({"node": "comfyui-kjnodes", "q": "glow"}, ["Parts"]),
        ({"node": "KSampler", "q": "others"}, []),
        ({"output": "video"}, ["Others"]),
        ({"handle": "boris"}, ["Others"]),
    ],
)
def test_filters(catalogue, filters, found):
    assert catalogue.names(**filters) == found


def test_relevance_is_exact_name_then_name_then_the_rest_each_by_popularity(site):
    order = ["Upscale", "Big Upscale", "Upscaler", "Loved", "Plain"]
    for name, stars in zip(order, (0, 2, 1, 4, 3), strict=True):
        app_id = site.publish(name, description="upscale it")["id"]
        for n in range(stars):
            site.star(app_id, f"key-{n}")
    for limit in (1, 2, 24):
        assert [app["name"] for app in site.everything(q="UPSCALE", sort="relevance", limit=limit)] == order


def test_an_update_replaces_what_is_found(site):
    site.publish("Sunrise", id=site.publish("Moonlight")["id"])
    assert (site.names(q="moonlight"), site.names(q="sunrise")) == ([], ["Sunrise"])


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("SELECT 1 / 0", asyncpg.DivisionByZeroError),
        ("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)", Unavailable),
        ("SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(5)", Unavailable),
        ("SELECT 1", None),
    ],
    ids=["faulty", "disconnected", "cancelled", "sound"],
)
def test_a_search_leaves_nothing_on_its_connection(catalogue, statement, error):
    async def search_then_look(registry):
        with pytest.raises(error) if error else nullcontext():
            async with matches.session(registry.db, registry.search_sample) as session:
                await scalar(session.snapshot, statement)
        async with registry.db.autocommit() as connection:
            return await scalar(
                connection, "SELECT ARRAY[current_setting('enable_sort'), current_setting('transaction_read_only')]"
            )

    assert catalogue.call(search_then_look) == ["on", "off"]


def test_the_sample_is_taken_again_when_the_catalogue_has_grown_or_time_has_passed(site):
    for number in range(10):
        site.publish(f"Zebra {number}" if number < 3 else f"Plain {number}")
    first = fresh_sample(site)
    assert (first.apps, first.size, first.holders["zeb"].bit_count()) == (10, 10, 3)
    site.publish("One more")
    site.call(upkeep.resample)
    assert site.registry.search_sample is first
    site.now += 3_600
    site.call(upkeep.resample)
    assert site.registry.search_sample.size == 11
    for number in range(3):
        site.publish(f"Late {number}")
    site.call(upkeep.resample)
    assert site.registry.search_sample.size == 14


def plain(text):
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))


def should_match(word, fields):
    """By brute force: the word as written, or its pieces as a run of a field's pieces."""
    wanted = re.findall(r"[a-zа-я]+|\d+|[^\s_.-]", plain(word))
    for field in map(plain, fields):
        has = re.findall(r"[a-zа-я]+|\d+|[^\s_.-]", field)
        if plain(word) in field or (
            len(wanted) > 1 and any(has[i : i + len(wanted)] == wanted for i in range(len(has)))
        ):
            return True
    return False


def test_search_agrees_with_brute_force_at_every_stage(site, monkeypatch):
    chance = random.Random(3)
    bits = ["ab", "Ba", "abc", "cÄ", "ДА", "дом", "1", "22", "_", "-", ".", "%", "'", " ", " ", " "]

    def text(length):
        return "".join(chance.choices(bits, k=length)).strip() or "ab"

    for _ in range(70):
        app_id = site.publish(text(5), description=text(14), prompt={"1": node("Z")}, nsfw=chance.random() < 0.2)["id"]
        for n in range(chance.choice([0, 0, 1, 2])):
            site.star(app_id, f"key-{n}")
    ranked = {sort: site.everything(sort=sort) for sort in ("new", "stars", "trending", "relevance")}
    matched, short_pages, true = 0, [], fresh_sample(site)
    misleading = replace(true, holders={lexeme: chance.getrandbits(true.size) for lexeme in true.holders})
    for _ in range(240):
        site.registry.search_sample = chance.choice([true, true, misleading, BLIND])
        monkeypatch.setattr(matches, "_HOPE", chance.choice([0, 0.5, 100]))
        monkeypatch.setattr(matches, "_STEPS_PER_CANDIDATE", chance.choice([0, 1, 1000]))
        monkeypatch.setattr(matches, "_PATIENCE", chance.choice([1, 3, 10, 2000]))
        monkeypatch.setattr(matches, "_MOST_CANDIDATES", chance.choice([1, 3, 10, 2000]))
        monkeypatch.setattr(matches, "_FEW", chance.choice([-1, 1000]))
        monkeypatch.setattr(matches, "_WORTH_REFINING", chance.choice([0, 1000]))
        query, sort = text(chance.randint(1, 4)), chance.choice(sorted(ranked))
        words = query.split()
        expected = [
            a for a in ranked[sort] if all(should_match(w, [a["name"], a["description"], "Ada"]) for w in words)
        ]
        if not expected and (query != without_marks(query) or "corrected_query" in site.page(q=query)):
            continue  # it is then read another way
        assert "corrected_query" not in site.page(q=query)
        found = all_strict(site, short_pages, q=query, sort=sort, limit=chance.choice([7, 24]))
        if sort == "relevance":
            in_name = [all(should_match(word, [app["name"]]) for word in words) for app in found]
            assert in_name[1:] == sorted(in_name[1:], reverse=True)
            found.sort(key=ranked[sort].index)
        assert found == expected, query
        matched += bool(expected)
    assert matched > 120 and len(short_pages) > 50


@pytest.fixture
def indexed(site, monkeypatch):
    """Each search asks the index for all that it can, long grams included."""
    site.registry.search_sample = BLIND
    monkeypatch.setattr(matches, "_FEW", -1)
    return site


def test_an_app_is_found_before_it_has_long_grams_and_gets_them_when_it_is_derived_again(indexed):
    indexed.publish(description="zither")
    indexed.sql("UPDATE search SET terms = ts_delete(terms, ARRAY['zith', 'ithe', 'ther'])")
    assert indexed.names(q="ithe") == []  # so they are asked for
    indexed.sql("UPDATE versions SET rules_revision = $1", LONG_GRAMS_SINCE - 1)
    assert indexed.names(q="zither") == ["Portrait Studio"]
    indexed.call(rederive)
    assert indexed.names(q="ither") == ["Portrait Studio"]


def test_an_app_with_too_many_long_grams_or_with_mixed_alphabets_is_found(indexed):
    chance = random.Random(1)
    texts = {code: {"description": "".join(chance.choices("abcdefghijklmnop", k=3_900))} for code in ("de", "fr", "it")}
    indexed.publish("Long", translations=texts)
    indexed.publish("Mixed", description="zitherไม")
    assert indexed.sql("SELECT count(*) FROM search WHERE terms @@ $$'g:any'$$") == [(1,)]
    assert indexed.names(q=texts["fr"]["description"][100:110]) == ["Long"]
    assert indexed.names(q="zither") == ["Mixed"]


def test_any_substring_of_any_script_finds_its_app(indexed):
    site = indexed
    chance = random.Random(5)
    alphabet = "aZ9éßЖй猫图のガ한글कि่ไمİ²½ﬁ™’“，。-_./\\%'\"&|!:*()🎨"
    for _ in range(25):
        description = "".join(chance.choices(alphabet, k=30))
        app_id = site.publish(description=description)["id"]
        for _ in range(8):
            start = chance.randrange(30)
            word = description[start : start + chance.randint(1, 8)]
            assert app_id in [app["id"] for app in site.page(q=word, limit=100)["apps"]], (word, description)
