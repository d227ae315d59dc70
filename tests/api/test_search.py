import random
import re
import unicodedata

import pytest

from registry.storage.search import matches
from tests.support.builders import BOB, node
from tests.support.site import bearer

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
@pytest.mark.parametrize("first_walk", [300, 1], ids=["walked", "indexed"])
def test_a_query_finds_exactly(catalogue, monkeypatch, queries, found, first_walk):
    monkeypatch.setattr(matches, "_FIRST_WALK", first_walk)
    monkeypatch.setattr(matches, "_STEPS_PER_CANDIDATE", 0)
    for query in queries:
        for sort in ("trending", "relevance"):
            page = catalogue.page(q=query, sort=sort, limit=50 + first_walk % 7)
            assert {app["name"] for app in page["apps"]} == found, query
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
    matched = 0
    for _ in range(160):
        monkeypatch.setattr(matches, "_FIRST_WALK", chance.choice([1, 5, 300]))
        monkeypatch.setattr(matches, "_STEPS_PER_CANDIDATE", chance.choice([0, 1, 1000]))
        query, sort = text(chance.randint(1, 4)), chance.choice(sorted(ranked))
        words = query.split()
        expected = [
            a for a in ranked[sort] if all(should_match(w, [a["name"], a["description"], "Ada"]) for w in words)
        ]
        if "corrected_query" in site.page(q=query):
            assert expected == []
            continue
        found = site.everything(q=query, sort=sort, limit=chance.choice([7, 24]))
        if sort == "relevance":
            in_name = [all(should_match(word, [app["name"]]) for word in words) for app in found]
            assert in_name[1:] == sorted(in_name[1:], reverse=True)
            found.sort(key=ranked[sort].index)
        assert found == expected, query
        matched += bool(expected)
    assert matched > 80


def test_any_substring_of_any_script_finds_its_app(site, monkeypatch):
    monkeypatch.setattr(matches, "_FIRST_WALK", 0)
    chance = random.Random(5)
    alphabet = "aZ9éßЖй猫图のガ한글कि่ไمİ²½ﬁ™’“，。-_./\\%'\"&|!:*()🎨"
    for _ in range(25):
        description = "".join(chance.choices(alphabet, k=30))
        app_id = site.publish(description=description)["id"]
        for _ in range(8):
            start = chance.randrange(30)
            word = description[start : start + chance.randint(1, 8)]
            assert app_id in [app["id"] for app in site.page(q=word, limit=100)["apps"]], (word, description)
