"""Searches of the official templates, with their real graphs and translations."""

import pytest

from registry.local.collections.index import read_index
from registry.services.search.language import vocabulary
from tests.local.test_template_forms import TEMPLATES, templates
from tests.support.shared import needs_shared

pytestmark = pytest.mark.skipif(not TEMPLATES.is_dir(), reason="`make test-corpus` installs the templates")


@pytest.fixture(scope="module")
def official(shared_site):
    index = read_index(TEMPLATES)
    for name, _, prompt, form, _ in templates()[0]:
        entry = index[name]
        shared_site.publish(
            entry.title,
            description=entry.description,
            translations={code: texts for code, texts in entry.translations.items() if code in ("ru", "zh")},
            tags=[*entry.tags, *entry.models][:8],
            prompt=prompt,
            app_mode=form.as_json(),
        )
    return shared_site


def best(site, query, count=3):
    apps = site.page(q=query, sort="relevance")["apps"][:count]
    assert len(apps) == count
    return apps


@needs_shared
@pytest.mark.parametrize("word", ["sticker", "мультик", "cartoon", "наклейка"])
def test_a_known_word_is_not_corrected(official, word):
    assert not official.page(q=word).get("corrected_query")


@needs_shared
@pytest.mark.parametrize(
    ("query", "maker"),
    [
        ("可灵", "Kling"),
        ("клинг", "Kling"),
        ("оживить фото в клинге", "Kling"),
        ("海螺", "MiniMax"),
        ("通义万相", "Wan"),
        ("флакс", "Flux"),
        ("нано банана", "Nano Banana"),
        ("即梦", "Seed"),
    ],
)
def test_a_model_is_found_by_its_name_in_each_language(official, query, maker):
    assert all(maker.lower() in app["name"].lower() for app in best(official, query))


@needs_shared
@pytest.mark.parametrize(
    "wish", ["translate my video", "перевести видео", "перевести видео на английский", "翻译视频", "把视频翻译成英文"]
)
def test_translating_a_video(official, wish):
    assert best(official, wish, 1)[0]["name"] == "HeyGen: Video Translate"


@needs_shared
@pytest.mark.parametrize("wish", ["make a logo", "logo for my coffee shop", "сделать логотип", "做一个logo"])
def test_a_logo_is_made_from_text(official, wish):
    for app in best(official, wish, 2):
        assert "Text to Vector" in app["name"]


@needs_shared
@pytest.mark.parametrize("wish", ["turn a photo into a cartoon", "сделать из фото мультик", "把照片变成卡通"])
def test_a_cartoon_is_made_from_the_photo(official, wish):
    for app in best(official, wish):
        assert "image-edit" in app["tasks"]


@needs_shared
@pytest.mark.parametrize(("wish", "kind"), [("cut me out of this pic", "images"), ("去掉视频的背景", "video")])
def test_a_task_that_comes_in_two_media_is_met_in_the_one_that_is_wanted(official, wish, kind):
    for app in best(official, wish, 2):
        assert (app["tasks"], official.app(app["id"])["outputs"][0]["kind"]) == (["remove-background"], kind)


@needs_shared
def test_every_task_agrees_with_what_its_graph_makes(official):
    tasks = {}
    for card in official.everything():
        app = official.app(card["id"])
        tasks[app["name"]] = app["tasks"]
        makes = {output.get("medium") or output["kind"] for output in app["outputs"]}
        for task in map(vocabulary.tasks().get, app["tasks"]):
            assert not makes or makes & task.makes, (app["name"], task.name)
    assert [name for name in tasks if not tasks[name]] == ["Built-in Data Type Conversion Example"]
    assert "text-generation" not in tasks["Nano Banana Pro"]
    expected = {
        "Flux.1 Krea Dev": ["text-to-image"],
        "Qwen Image: Gummy Animals LoRA": ["text-to-image"],
        "SDXL Refiner Prompt": ["text-to-image"],
        "Grok: Video generation": ["image-to-video"],
        "ByteDance: Seed 2.0": ["text-generation"],
        "Image Upscale: Traditional Interpolation": ["upscale"],
        "LTX-2 Depth to Video": ["guided-image"],
        "SCAIL-2: Character Replacement": ["replace-character"],
        "HY 3D: UV Unwrapping": ["edit-3d"],
    }
    assert {name: tasks[name] for name in expected} == expected


@needs_shared
def test_a_models_file_finds_exactly_the_templates_that_load_it(official):
    def loads_it(prompt):
        return any("ae.safetensors" in node["inputs"].values() for node in prompt.values())

    index = read_index(TEMPLATES)
    users = sorted(index[name].title for name, _, prompt, _, _ in templates()[0] if loads_it(prompt))
    for query in ("ae.safetensors", "vae/ae.safetensors"):
        assert sorted(app["name"] for app in official.everything(q=query, sort="relevance")) == users != []


@needs_shared
def test_a_task_is_offered_if_and_only_if_it_has_apps(official):
    offered = {task["name"] for task in official.get("/v1/tasks").json()["tasks"]}
    assert offered == {task for task in vocabulary.tasks() if official.names(task=task)}
