"""Tasks, wishes and the filters for what will run."""

import json
from pathlib import Path

import pytest

from registry.protocol.app_info import VersionDetail
from registry.services.search import wishes
from registry.services.search.language import app_terms, classifier, parser, vocabulary
from tests.support import builders
from tests.support.builders import node
from tests.support.shared import CORPUS, needs_shared


def lines(name):
    return [json.loads(line) for line in (CORPUS / name).read_text().splitlines()]


def casual_wishes(name):
    for line in Path(__file__).with_name(name).read_text("utf-8").splitlines():
        if line.startswith("#"):
            continue
        tags, *languages = line.split("|")
        yield from ({"q": wish, "tags": tags.split(",")} for listed in languages for wish in listed.split(";"))


@needs_shared
def test_a_fitting_app_is_in_the_top_three_for_most_wishes(site):
    plain = {"prompt": {"1": node("Z")}, "app_mode": {}}
    english = [app for app in lines("catalogue.jsonl") if app["lang"] == "en"]
    tags = {site.publish(app["title"], description=app["description"], **plain)["id"]: app["tags"] for app in english}

    def is_met(wish):
        best = site.page(q=wish["q"], sort="relevance")["apps"][:3]
        return any({*tags[app["id"]]} & {*wish["tags"]} for app in best)

    given = list(map(is_met, lines("wishes.jsonl")))
    validation = list(map(is_met, casual_wishes("validation_wishes.txt")))
    unseen = list(map(is_met, casual_wishes("unseen_wishes.txt")))
    print(f"plain: {sum(given)} of 60; validation: {sum(validation)} of 243; unseen: {sum(unseen)} of 324")
    assert (len(tags), len(given), len(validation), len(unseen)) == (644, 60, 243, 324)
    assert sum(given) >= 54, [wish["q"] for wish in lines("wishes.jsonl") if not is_met(wish)]
    # The misses of these two are not shown, so that nobody fits the vocabulary to them.
    assert sum(validation) >= 219
    assert sum(unseen) >= 292


def test_every_rule_can_be_said_and_every_task_has_a_name_in_every_language():
    english = vocabulary.languages()["en"]
    known = {*english["notions"], *english["instances"], *vocabulary.tasks()}
    for task in vocabulary.tasks().values():
        assert {notion for rule in (*task.rules, *task.hints) for notion in rule} <= known
        assert all(task.name not in vocabulary.tasks()[other].yields for other in task.yields)  # or both would go
    for words in vocabulary.languages().values():
        assert words["tasks"].keys() == vocabulary.tasks().keys()
        assert {*words["notions"], *words["instances"]} <= known
        assert words["names"].keys() <= english["names"].keys()


def test_no_filler_shares_its_stem_with_a_word_that_means_something():
    filler = [word for words in vocabulary.languages().values() for word in vocabulary.listed(words["filler"])]
    assert [word for word in filler if parser.words_of(word)] == []


@pytest.mark.parametrize(
    ("wish", "tasks"),
    [
        ("генератор картинок", ["text-to-image"]),
        ("make my clip 4k", ["video-upscale"]),
        ("generate a 4k video of a cat", ["text-to-video"]),
        ("как на мне будет сидеть куртка", ["virtual-try-on"]),
        ("нарисуй девушку в платье", ["text-to-image"]),
        ("make a picture of a dog in a hat", ["text-to-image"]),
        ("商品图做成透明底", ["remove-background"]),
        ("upscale my logo", ["upscale"]),
        ("depth to video", ["guided-image"]),
        ("remove the light background", ["remove-background"]),
        ("remove a person from my square 4k photo", ["inpaint"]),
        ("logo for a clothing brand", ["vector"]),
        ("a song in the style of jazz", ["text-to-music"]),
        ("оживить старую фотографию", ["image-to-video"]),
        ("generate a 3d sword", ["text-to-3d"]),
        ("a 3d sword from my photo", ["image-to-3d"]),
        ("make me a xyzzy", []),
        ("kling video", []),
        ("best mortgage rates", []),
        ("ипотека под низкий процент", []),
        ("红烧肉怎么做", []),
        ("some bloke wandered into our holiday snap", ["inpaint"]),
        ("видос кончается раньше времени", ["extend-video"]),
        ("想听听下雨打雷的动静", ["sound-effects"]),
    ],
)
def test_a_wish_is_taken_for_what_it_asks_and_not_for_what_it_shows(wish, tasks):
    assert wishes.understand(wish).understood.tasks[:1] == tasks


def test_the_classifier_has_been_trained_for_every_task_and_for_no_other():
    labels = [label.split(" #") for label in classifier.scores("")]
    assert {task for task, *_ in labels} == {*vocabulary.tasks(), classifier.NO_TASK}, "run `make wishes`"
    assert {notion for _, *notions in labels for notion in notions} <= vocabulary.languages()["en"]["notions"].keys()


def test_a_wish_that_may_mean_two_things_shows_both_at_once_and_pages_on(site):
    plain = {"prompt": {"1": node("Z")}, "app_mode": {}}
    for name in ("Inpaint", "Upscale"):
        for number in range(4):
            site.publish(f"{name} {number}", **plain)
    wish = "remove a person from my square 4k photo"
    expected = ["Inpaint 3", "Inpaint 2", "Upscale 3", "Inpaint 1", "Inpaint 0"]
    for limit in (1, 24):
        assert [app["name"] for app in site.everything(q=wish, sort="relevance", limit=limit)] == expected


def test_an_instance_of_a_notion_is_sought_as_itself_and_found_by_the_notion(site):
    for name in ("Draw dragons in coats", "Draw robots"):
        site.publish(name)
    assert site.names(q="please, a dragon") == site.names(q="одежда") == ["Draw dragons in coats"]


def test_an_app_with_the_task_is_found_behind_many_that_only_speak_of_it(site):
    plain = {"prompt": {"1": node("Z")}, "app_mode": {}}
    site.publish("Relight", **plain)
    for number in range(3):
        site.publish(f"Upscale {number}", description="It does not relight.", **plain)
    assert site.names(q="переосвещение", sort="relevance")[0] == "Relight"


def sized(size):
    return {"models": [{"name": "a.pt", "size": size}]}


@pytest.fixture(scope="module")
def catalogue(shared_site):
    plain = {"prompt": {"1": node("Z")}, "app_mode": {}}
    for name in (
        "Depth Anything",
        "混元视频 1.5 文生视频",
        "Текст в музыку",
        "Дизайнер",
        "Upscale",
        "Upscaler for anime",
    ):
        shared_site.publish(name, **plain)
    shared_site.publish("Tagged", tags=["Text to Image"], deps=sized(2 * 10**9), **plain)
    shared_site.publish("Crisp", prompt={"1": node("ImageUpscaleWithModel")}, deps=sized(2 * 10**9 + 1))
    shared_site.publish("Secret upscaler", nsfw=True, tags=["upsetting"], **plain)
    form = {"outputs": [{"nodeId": 2, "kind": "video"}]}
    nodes = {"1": node("LoadImage", image="a.png"), "2": node("KlingVideoNode")}
    shared_site.publish("Sunday", prompt=nodes, app_mode=form, deps=sized(None))
    return shared_site


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ('"depth anything"', "Depth Anything"),
        ("depth, anything", "Depth Anything"),
        ("ada/sunday", "Sunday"),
        ("混元文生视频", "混元视频 1.5 文生视频"),
        ("музыка", "Текст в музыку"),
        ("please upscale my anime drawings", "Upscaler for anime"),
        ("оживить фотографию", "Sunday"),
        ("让照片动起来", "Sunday"),
    ],
)
@pytest.mark.parametrize("sort", ["trending", "relevance"])
def test_it_is_found_first(catalogue, query, first, sort):
    assert catalogue.names(q=query, sort=sort)[0] == first


def test_marks_count_for_nothing_and_a_mending_is_spelt_as_in_the_catalogue(catalogue):
    assert catalogue.page(q="upscale?") == catalogue.page(q="upscale")
    assert catalogue.page(q="дизайнре")["corrected_query"] == "дизайнер"


@pytest.mark.parametrize("query", ["xyzzy plugh", "please, the of", "purple monkey sunday", "黾鼐鼗"])
def test_nonsense_finds_nothing(catalogue, query):
    assert catalogue.names(q=query, sort="relevance") == []


def test_wishes_follow_the_matches_under_relevance_alone_and_page_on(catalogue):
    assert catalogue.names(q="upscaler", sort="stars") == ["Upscaler for anime"]
    page = catalogue.page(q="upscaler", sort="relevance")
    assert page["understood"] == {"tasks": ["upscale"], "words": ["upscaler"], "first": 1}
    for limit in (1, 2, 24):
        found = catalogue.everything(q="upscaler", sort="relevance", limit=limit)
        assert [app["name"] for app in found] == ["Upscaler for anime", "Upscale", "Crisp"]
    assert len(catalogue.everything(q="увеличить фото", limit=1)) == 3
    assert "Crisp" not in catalogue.names(q="увеличить фото", max_gb=2)


def test_filters(catalogue):
    assert catalogue.names(task="image-to-video") == ["Sunday"]
    assert catalogue.names(tag="text-to-image") == ["Tagged"]
    assert {"Tagged", "Crisp", "Sunday"} & {*catalogue.names(max_gb=2)} == {"Tagged"}
    assert {*catalogue.names()} - {*catalogue.names(credits=0)} == {"Sunday"}


def test_suggestions_show_nothing_of_a_hidden_app(catalogue):
    found = catalogue.get("/v1/suggestions", params={"q": "ups"}).json()
    assert (found["tasks"][0]["titles"]["zh"], found["tags"]) == ("高清放大", [])
    assert {app["name"] for app in found["apps"]} == {"Upscale", "Upscaler for anime"}
    assert catalogue.get("/v1/suggestions", params={"q": "text to i"}).json()["tags"] == ["Text to Image"]
    assert catalogue.get("/v1/suggestions", params={"q": "a.p"}).json()["models"] == ["a.pt"]
    assert catalogue.get("/v1/tasks").json()["tasks"][0]["name"] == "upscale"


def test_a_creators_tasks_stay_until_they_are_left_to_the_registry_again(site):
    app_id = site.publish("Upscale")["id"]
    assert "is not a task" in site.try_publish(id=app_id, tasks=["magic"]).json()["error"]
    for sent, wanted in (({"tasks": ["relight"]}, "relight"), ({}, "relight"), ({"tasks": []}, "upscale")):
        site.publish("Upscale", id=app_id, **sent)
        assert (site.app(app_id)["tasks"], site.names(task=wanted)) == ([wanted], ["Upscale"])
        assert site.names(q="改变光线") == ["Upscale"] * (wanted == "relight")


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("Colour card", []),
        ("Colourizing", ["restore"]),
        ("Anime portrait", []),
        ("Animal pictures", []),
        ("Animating a picture", ["image-to-video"]),
        ("Production stills", []),
        ("Pixel picture", []),
        ("Fix pixelated pictures", ["upscale", "restore"]),
        ("Пример", []),
        ("Примерьте", ["virtual-try-on"]),
    ],
)
def test_a_word_is_not_taken_for_another_with_its_stem(name, tasks):
    assert app_terms.of_version(name, "", VersionDetail()).tasks == tasks


def test_a_word_that_is_a_tasks_title_is_not_told_twice(catalogue):
    assert catalogue.page(q="upscale my photo")["understood"] == {"tasks": ["upscale"], "words": ["photo"], "first": 0}


def test_a_node_that_writes_the_prompt_does_not_make_a_picture_app_a_writer(site):
    writer = {"8": node("TextGenerate", prompt="a cat")}
    assert site.app(site.publish(prompt=builders.prompt() | writer)["id"])["tasks"] == ["text-to-image"]
    assert site.app(site.publish("Plain", prompt=writer, app_mode={})["id"])["tasks"] == ["text-generation"]


@pytest.mark.parametrize(
    ("loader", "description", "tasks"),
    [
        ("Z", "A fine-tuned model.", ["text-to-image"]),
        ("Z", "It can relight.", ["text-to-image"]),
        ("LoadImageFromUrl", "It can relight.", ["relight"]),
        ("LoadImage", "It is made with a language model.", ["image-to-image"]),
    ],
)
def test_a_task_agrees_with_what_the_graph_takes_and_makes(site, loader, description, tasks):
    prompt = builders.prompt() | {"1": node(loader)}
    assert site.app(site.publish("Plain", description=description, prompt=prompt)["id"])["tasks"] == tasks


def test_a_known_word_is_no_typo_and_a_model_has_a_name_in_each_language(site):
    site.publish("Stocker")
    site.publish("Kling2.6")
    assert site.page(q="stacker")["corrected_query"] == "stocker"
    assert "Stocker" not in site.names(q="sticker")
    assert site.names(q="клинг") == site.names(q="可灵") == ["Kling2.6"]
