"""There is one kind of update, whichever front end makes it: what was not said stays, and what is public can go."""

import base64
import hashlib
import json
import shutil
import uuid

import pytest

from registry import local
from registry.client import creator_key
from tests.support import forms
from tests.support.builders import opened, picture
from tests.support.canvas import graph, on_canvas
from tests.support.front_ends import CommandLine, Python, Tab
from tests.support.site import bearer

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)

MODEL, BY_HAND = "xl/a.safetensors", "loras/by-hand.safetensors"
LINKS = {
    MODEL: "https://huggingface.co/a/b/resolve/main/a.safetensors",
    BY_HAND: "https://huggingface.co/a/b/resolve/main/h.safetensors",
}


def workflow(title, colour):
    nodes = [on_canvas(1, "EmptyImage", [8, 8, 1, colour]), on_canvas(2, "SaveImage", ["card"], images=1)]
    nodes += [on_canvas(3, "LoadImage", ["photo.png"]), on_canvas(4, "ModelName", [MODEL])]
    return graph(*nodes, on_canvas(9, "MarkdownNote", [title]) | {"title": "title"})


class App:
    """One that has everything that a creator can give an app."""

    def __init__(self, comfy, folder):
        self.comfy, self.site, self.title = comfy, comfy.site, f"app{uuid.uuid4().hex[:10]}"
        self.python, self.key = Python(comfy, folder), creator_key(comfy.site.url)
        (comfy.base / "input/photo.png").write_bytes(picture(colour="pink"))
        for name, width in (("thumbnail", 20), ("example", 30)):
            (folder / f"{name}.png").write_bytes(picture((width, 10)))
        self.id = self.python.publish(
            self.title,
            workflow(self.title, 1),
            description="By hand",
            creator_name="North",
            tags=["flat"],
            tasks=["relight"],
            license="MIT",
            nsfw=True,
            vram_gb=8,
            models=LINKS,
            with_samples=True,
            thumbnail=folder / "thumbnail.png",
            examples=[folder / "example.png"],
        )["id"]
        [self.sample] = self.site.bundle(self.id)["manifest"]["deps"]["samples"]

    def facts(self):
        card, bundle = self.site.app(self.id), self.site.bundle(self.id)
        thumbnail = self.site.get(f"/v1/apps/{self.id}/thumbnail")
        sample = self.site.get(f"/v1/apps/{self.id}/samples/{self.sample['sha256']}")
        return {
            **{name: card[name] for name in ("name", "description", "tags", "tasks", "license", "nsfw", "vram_gb")},
            "creator_name": card["creator"],
            "hide_workflow": card["hide_workflow"],
            "examples": [example["id"] for example in card["examples"]],
            "thumbnail": thumbnail.is_success and opened(thumbnail.content).size,
            "sample": sample.is_success and hashlib.sha256(sample.content).hexdigest() == self.sample["sha256"],
            "links": sorted(model["url"] for model in bundle["manifest"]["deps"]["models"] if "url" in model),
            "form": [item["widget"] for item in bundle["manifest"]["appMode"]["inputs"]],
            "colour": bundle["prompt"]["1"]["inputs"]["color"],
        }

    def packed(self, colour):
        source = self.python.source(self.title, workflow(self.title, colour))
        return self.python.call(lambda _, comfyui: local.pack(source, comfyui=comfyui)).bundle


class Site:
    """The publish page, with the fields that its script says were edited."""

    def __init__(self, app):
        self.app = app

    def update(self, colour, **said):
        bundle = self.app.packed(colour)
        output = picture(
            colour="red", text={"prompt": json.dumps(bundle.prompt), "workflow": json.dumps(bundle.workflow)}
        )
        form = {"creator" if name == "creator_name" else name: self._typed(value) for name, value in said.items()}
        form |= {f"task:{task}": "on" for task in said.get("tasks", ())}
        with forms.signed_in(self.app.site, self.app.key) as http:
            forms.publish(http, output, app=self.app.id, edited=" ".join(form), **form).raise_for_status()

    def _typed(self, value):
        if isinstance(value, bool):
            return "on" * value
        return ", ".join(value) if isinstance(value, list) else value

    def withdraw_samples(self):
        with forms.signed_in(self.app.site, self.app.key) as http:
            form = {"action": "samples-withdraw"}
            http.post(f"/dashboard/apps/{self.app.id}", data=form).raise_for_status()


class Http:
    def __init__(self, app):
        self.app = app

    def update(self, colour, **said):
        bundle = self.app.packed(colour)
        body = {"creator_key": self.app.key, "prompt": bundle.prompt}
        body |= {"creator_name": said.pop("creator_name")} if "creator_name" in said else {}
        body |= {} if said.get("hide_workflow") else {"workflow": bundle.workflow}
        self.app.site.ok("/v1/apps", body | {"app": {"id": self.app.id, "name": self.app.title, **said}})

    def withdraw_samples(self):
        self.app.site.delete(f"/v1/apps/{self.app.id}/samples", headers=bearer(self.app.key)).raise_for_status()


class OnThisMachine:
    def __init__(self, app, front):
        self.app, self.front, self.colour = app, front, 1

    def update(self, colour, **said):
        self.colour = colour
        named = {} if isinstance(self.front, Tab) else {"app_id": self.app.id}
        self.front.publish(self.app.title, workflow(self.app.title, colour), **named, **said)

    def withdraw_samples(self):
        self.update(self.colour, with_samples=False)


@pytest.fixture
def app(comfy, tmp_path):
    return App(comfy, tmp_path)


@pytest.fixture(params=[CommandLine, Python, Tab, Site, Http], ids=lambda kind: kind.__name__)
def front(request, app, comfy, tmp_path):
    if request.param in (Site, Http):
        return request.param(app)
    return OnThisMachine(app, request.param(comfy, tmp_path))


SAID = [
    {},
    {"tags": ["round", "soft"]},
    {"tasks": ["upscale"]},
    {"license": "CC0-1.0"},
    {"nsfw": False},
    {"creator_name": "South"},
    {"tags": []},
    {"hide_workflow": True},
]


def test_each_update_changes_only_what_it_says(app, front):
    expected = app.facts()
    assert (expected["links"], expected["sample"], expected["thumbnail"]) == (sorted(LINKS.values()), True, (20, 10))
    for colour, said in enumerate(SAID, 2):
        front.update(colour, **said)
        expected |= {"colour": colour, **said}
        assert app.facts() == expected, said
        shutil.rmtree(app.python.config / "comfy-apps/published", ignore_errors=True)  # as on another machine


def test_samples_are_withdrawn_from_every_version_and_stay_so(app, front):
    front.update(2)
    expected = app.facts() | {"sample": False}
    front.withdraw_samples()
    assert app.facts() == expected
    front.update(3)
    assert app.facts() == expected | {"colour": 3}


@pytest.mark.parametrize("kind", [CommandLine, Python, Tab], ids=lambda kind: kind.__name__)
def test_a_link_and_a_model_that_was_added_by_hand_can_be_withdrawn(app, comfy, tmp_path, kind):
    front = OnThisMachine(app, kind(comfy, tmp_path))
    front.update(2, models={BY_HAND: ""})
    assert app.facts()["links"] == [LINKS[MODEL]]
    front.update(3, models={MODEL: ""})
    front.update(4)
    assert [(model["name"], model.get("url")) for model in app.site.bundle(app.id)["manifest"]["deps"]["models"]] == [
        (MODEL, None)
    ]


@pytest.mark.parametrize("chosen", [None, picture((40, 10))], ids=["removed", "replaced"])
def test_a_source_picture_does_not_undo_what_was_done_to_the_thumbnail(comfy, tmp_path, chosen):
    terminal, source = CommandLine(comfy, tmp_path), tmp_path / f"{uuid.uuid4().hex}.png"
    prompt = {"1": {"class_type": "SaveImage", "inputs": {"filename_prefix": "a"}}}
    source.write_bytes(picture(text={"prompt": json.dumps(prompt)}))
    app_id = terminal.call("publish", source)["id"]
    key = creator_key(comfy.site.url)
    Python(comfy, tmp_path).call(lambda client, _: client.set_thumbnail(app_id, chosen, key))

    def thumbnail():
        return base64.b64encode(comfy.site.get(f"/v1/apps/{app_id}/thumbnail").content)

    before = thumbnail()
    source.write_bytes(picture(colour="red", text={"prompt": json.dumps(prompt)}))
    assert (terminal.call("publish", source, "--changelog", "New")["version"], thumbnail()) == (2, before)
    assert terminal.call("publish", source, "--thumbnail", source)["changed"] and thumbnail() != before
