import asyncio
import random
import re
import unicodedata

import asyncpg
import pytest

from registry.services.search import word_matches
from registry.services.search.corrections import without_marks
from registry.services.search.session import refresh_index
from registry.storage.search import bit_slices, index, postings, text_index
from tests.support.builders import BOB, node
from tests.support.site import ADMIN, bearer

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


def strict(page):
    """Without those that only meet the query as a wish."""
    return page["apps"][: page.get("understood", {}).get("first")]


def all_strict(site, **params):
    apps, page = [], {"next_cursor": ""}
    while page["next_cursor"] is not None and "understood" not in page:
        apps += strict(page := site.page(**params, cursor=page["next_cursor"]))
        assert len(page["apps"]) == params["limit"] or page["next_cursor"] is None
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
@pytest.mark.parametrize("few_words", [0, 20])
def test_a_query_finds_exactly(catalogue, monkeypatch, queries, found, few_words):
    monkeypatch.setattr(index, "_FEW_WORDS", few_words)
    for query in queries:
        for sort in ("trending", "relevance"):
            page = catalogue.page(q=query, sort=sort, limit=50 + few_words)  # past the cache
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


def test_a_pasted_file_finds_its_users_and_no_others(site):
    for name, file in (("User", "sub/ae.safetensors"), ("Namesake", "my_ae.safetensors"), ("Other", "b c.ckpt")):
        site.publish(name, prompt={"1": node("VAELoader", vae_name=file)}, description="Not ae.safetensors or x.pt")
    link = "https://huggingface.co/a/b/resolve/main/ae.safetensors?download=true"
    for sort in ("trending", "relevance"):
        for query in ("ae.safetensors", "vae/AE.safetensors", '"C:\\models\\ae.safetensors"', link):
            assert site.names(q=query, sort=sort) == ["User"], query
        assert site.names(q="b c.ckpt", sort=sort) == site.names(q="other c.ckpt", sort=sort) == ["Other"]
        assert len(site.names(q="x.pt", sort=sort)) == 3  # it has no users, so it is a word
        assert site.names(q="upscale_portrait_image.safetensors", sort=sort) == []


def test_a_pasted_address_finds_its_app_alone_while_that_is_listed(site):
    app = site.publish("Upscale")
    page = f"https://example.com/apps/{app['slug']}"
    site.publish("Upscale too", description=f"Like {page}")
    site.publish("Renamed", id=app["id"])
    addresses = [page, f"{page}/?a=1#b", f"{page}@2", f"{page}/graph.svg", f"{site.url}/v1/apps/{app['id']}", app["id"]]
    for query in addresses:
        assert site.names(q=query, sort="relevance") == ["Renamed"], query
    assert site.names(q=page, tag="none") == []
    site.publish("Renamed", id=app["id"], nsfw=True)
    assert [site.names(q=query, sort="relevance") for query in addresses] == [[]] * len(addresses)


def test_a_size_limit_is_read_with_its_unit_or_refused(site):
    for size in (7, 8, 9):
        site.publish(f"Size {size}", deps={"models": [{"name": "a.pt", "size": size * 10**9}]})
    for typed in ("8", "8 GB", " 8gb ", "8,5 ГБ", "８G"):
        assert site.names(max_gb=typed) == ["Size 8", "Size 7"], typed
    for typed in ("eight", "8 MB", "-1", "1e3"):
        for path in ("/v1/apps", "/"):
            reply = site.get(path, params={"max_gb": typed})
            assert reply.status_code == 400 and "such as 8" in reply.text


def test_a_change_is_found_in_whatever_order_transactions_commit(site):
    first, second = site.publish("Lamp one"), site.publish("Lamp two")
    assert site.names(q="lamp", sort="stars") == ["Lamp two", "Lamp one"]

    async def commit_late():
        slow = await asyncpg.connect(site.settings.database_url)
        async with slow.transaction():
            await slow.execute(
                "UPDATE ranks SET stars = 5 WHERE app = (SELECT number FROM apps WHERE id = $1)", first["id"]
            )
            site.star(second["id"], "a-key")
            assert site.names(q="lamp", sort="stars", limit=5) == ["Lamp two", "Lamp one"]
        await slow.close()

    asyncio.run(commit_late())
    assert site.names(q="lamp", sort="stars", limit=6) == ["Lamp one", "Lamp two"]


def test_another_process_finds_a_change_at_once_and_a_new_one_has_every_app(start):
    site = start()
    other = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir)
    app_id = site.publish("Moonlight")["id"]
    assert other.names(q="moonli") == ["Moonlight"]
    site.publish("Sunrise", id=app_id)
    assert (other.names(q="moonl"), other.names(q="sunri")) == ([], ["Sunrise"])

    # As in a copy that pg_dump made from a cluster with higher transaction numbers.
    site.sql("ALTER TABLE ranks DISABLE TRIGGER stamp")
    site.sql("UPDATE ranks SET stamp = 1e15")
    site.sql("ALTER TABLE ranks ENABLE TRIGGER stamp")
    late = start(database_url=site.settings.database_url, data_dir=site.settings.data_dir)
    assert late.names(q="sunri") == ["Sunrise"]
    site.ok(f"/v1/admin/apps/{app_id}/takedown", {"reason": "spam"}, headers=ADMIN)
    assert other.names(q="sunr") == late.names(q="sunr") == []


def test_an_index_of_outdated_texts_is_replaced(site, monkeypatch):
    app_id = site.publish("Take 0")["id"]
    first = site.registry.search
    for number in range(4):
        site.publish(f"Take {number}", id=app_id)
        assert site.names(q="take") == [f"Take {number}"]
    monkeypatch.setattr(index, "_UNUSED_SLOTS_ALLOWED", 2)
    site.call(refresh_index)
    assert site.registry.search is not first and not site.registry.search.index.is_wasteful
    assert site.names(q="tak") == ["Take 3"]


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
    monkeypatch.setattr(postings, "_WORTH_A_BITMAP", 16)
    monkeypatch.setattr(postings, "_MOST_UNFILED", 30)
    monkeypatch.setattr(text_index, "_BUCKETS", 64)
    chance = random.Random(3)
    bits = ["ab", "Ba", "abc", "cÄ", "ДА", "дом", "1", "22", "_", "-", ".", "%", "'", " ", " ", " "]

    def text(length):
        return "".join(chance.choices(bits, k=length)).strip() or "ab"

    for _ in range(70):
        app_id = site.publish(text(5), description=text(14), prompt={"1": node("Z")}, nsfw=chance.random() < 0.2)["id"]
        for n in range(chance.choice([0, 0, 1, 2])):
            site.star(app_id, f"key-{n}")
    ranked = {sort: site.everything(sort=sort) for sort in ("new", "stars", "trending", "relevance")}
    matched = 0
    for _ in range(240):
        monkeypatch.setattr(index, "_FEW_WORDS", chance.choice([0, 3, 200]))
        monkeypatch.setattr(index, "_FEW_CANDIDATES", chance.choice([0, 1_000]))
        monkeypatch.setattr(bit_slices, "_FEW", chance.choice([1, 64]))
        monkeypatch.setattr(word_matches, "_SECOND_ROUND", chance.choice([1, 300]))
        query, sort = text(chance.randint(1, 4)), chance.choice(sorted(ranked))
        words = query.split()
        expected = [
            a for a in ranked[sort] if all(should_match(w, [a["name"], a["description"], "Ada"]) for w in words)
        ]
        if not expected and (query != without_marks(query) or "corrected_query" in site.page(q=query)):
            continue  # it is then read another way
        assert "corrected_query" not in site.page(q=query)
        found = all_strict(site, q=query, sort=sort, limit=chance.choice([2, 7, 24]))
        if sort == "relevance":
            in_name = [all(should_match(word, [app["name"]]) for word in words) for app in found]
            assert in_name[1:] == sorted(in_name[1:], reverse=True)
            found.sort(key=ranked[sort].index)
        assert found == expected, query
        matched += bool(expected)
    assert matched > 120


def test_an_app_with_very_long_words_or_with_mixed_alphabets_is_found(site):
    chance = random.Random(1)
    texts = {code: {"description": "".join(chance.choices("abcdefghijklmnop", k=3_900))} for code in ("de", "fr", "it")}
    site.publish("Long", translations=texts)
    site.publish("Mixed", description="zitherไม")
    assert site.names(q=texts["fr"]["description"][100:110]) == ["Long"]
    assert site.names(q="zither") == ["Mixed"]


def test_any_substring_of_any_script_finds_its_app(site):
    chance = random.Random(5)
    alphabet = "aZ9éßЖй猫图のガ한글कि่ไمİ²½ﬁ™’“，。-_./\\%'\"&|!:*()🎨"
    for _ in range(25):
        description = "".join(chance.choices(alphabet, k=30))
        app_id = site.publish(description=description)["id"]
        for _ in range(8):
            start = chance.randrange(30)
            word = description[start : start + chance.randint(1, 8)]
            assert app_id in [app["id"] for app in site.page(q=word, limit=100)["apps"]], (word, description)
