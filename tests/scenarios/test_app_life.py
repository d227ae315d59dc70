"""An app's life, in seeded random steps from two machines with a key each. A step changes only what it names."""

import asyncio
import itertools
import json
import random
import uuid
from contextlib import ExitStack

import pytest

from registry.client import RegistryClient, RegistryError
from registry.local import ComfyUI, find_update, form_editor, install, publish
from registry.local.packing import saved_workflows
from registry.local.store.folder import is_from_registry
from tests.support import comfyui
from tests.support.builders import ADA, BOB
from tests.support.canvas import graph, on_canvas
from tests.support.fake_comfyui import definitions
from tests.support.site import bearer

pytestmark = pytest.mark.anyio
TEMPLATE_ID = str(uuid.UUID(int=7))  # all the workflows began as one template
OF_THE_GRAPH = {"colour", "form"}
OF_A_VERSION = {"version", "description", "links", *OF_THE_GRAPH}
STEPS = 70


def workflow(title, colour, bypassed=False):
    words = on_canvas(4, "Words", ["a cat"]) | {"mode": 4 if bypassed else 0}
    nodes = [on_canvas(1, "EmptyImage", [8, 8, 1, colour]), on_canvas(3, "SaveImage", ["card"], images=1), words]
    return graph(*nodes, on_canvas(9, "MarkdownNote", [title]) | {"title": "title"}, id=TEMPLATE_ID)


def content_of(manifest, prompt):
    return {
        "name": manifest["name"],
        "description": manifest["description"],
        "colour": prompt["1"]["inputs"]["color"],
        "form": {item["widget"]: item["label"] for item in manifest["appMode"]["inputs"]},
        "links": sorted(model["url"] for model in manifest["deps"]["models"]),
    }


class Machine:
    def __init__(self, name, key, server):
        self.name, self.key, self.server, self.store = name, key, server, server.store
        self.workflows = server.base / "user/default/workflows"
        self.workflows.mkdir(parents=True)
        self.files = {}  # by app id: the file that really is its workflow
        self.labels = {}  # by app id: the label that its author gave the input of the node that gets bypassed

    def made_here(self):
        return [app for app in self.store.apps() if not is_from_registry(app)]


class Life:
    """Each step returns what it may have changed, as facts by place and app id."""

    def __init__(self, seed, site, client, machines, monkeypatch):
        self.random, self.site, self.client, self.machines = random.Random(seed), site, client, machines
        self.monkeypatch, self.numbers, self.published, self.digests = monkeypatch, itertools.count(1), [], {}
        self.bundles = {}  # by digest

    def facts(self):
        found = {}
        for machine in self.machines:
            for app in machine.store.apps():
                bundle = app.bundle()
                found[machine.name, app.id] = content_of(bundle.manifest, bundle.prompt) | {"version": app.version}
        for card in self.site.page(limit=100)["apps"]:
            if card["sha256"] not in self.bundles:
                self.bundles[card["sha256"]] = self.site.bundle(card["id"])
            bundle = self.bundles[card["sha256"]]
            found["registry", card["id"]] = content_of(bundle["manifest"], bundle["prompt"])
            found["registry", card["id"]] |= {name: card[name] for name in ("version", "tags", "creator", "slug")}
            assert self.digests.setdefault((card["id"], card["version"]), card["sha256"]) == card["sha256"]
        return found

    def sit_at(self, machine):
        self.machine = machine
        self.monkeypatch.setenv("XDG_CONFIG_HOME", str(machine.server.base / "config"))
        self.monkeypatch.setenv("COMFY_APPS_CREATOR_KEY", machine.key)

    def any_of(self, choices):
        return self.random.choice(choices) if choices else None

    def own_file(self):
        return self.any_of([(app_id, file) for app_id, file in self.machine.files.items() if file.exists()])

    async def make(self):
        machine, number = self.machine, next(self.numbers)
        file = machine.workflows / f"w{number}.json"
        file.write_text(json.dumps(workflow(f"App {number}", number)))
        before = {app.id for app in machine.store.apps()}
        async with ComfyUI(machine.server.url) as comfy:
            await saved_workflows.extract_all(machine.store, comfy)
        made = [app for app in machine.store.apps() if app.id not in before]
        for app in made:
            assert machine.workflows / app.saved_workflow not in machine.files.values(), "a twin"
            machine.files[app.id] = machine.workflows / app.saved_workflow
        return {(machine.name, app.id): "all" for app in made}

    async def change_a_workflow(self):
        if chosen := self.own_file():
            title = json.loads(chosen[1].read_text())["nodes"][-1]["widgets_values"][0]
            chosen[1].write_text(json.dumps(workflow(title, next(self.numbers), self.random.random() < 0.4)))

    async def rename_or_delete_a_workflow(self):
        if chosen := self.own_file():
            app_id, file = chosen
            self.machine.files[app_id] = file.rename(file.with_name(f"r{next(self.numbers)}.json"))
            if self.random.random() < 0.4:
                self.machine.files[app_id].unlink()

    async def refresh(self):
        machine = self.machine
        async with ComfyUI(machine.server.url) as comfy:
            await saved_workflows.refresh(machine.store, comfy)
        changed = {}
        for app in machine.made_here():
            file, content = machine.files[app.id], content_of(app.manifest, app.bundle().prompt)
            if file.exists() and file.name == app.saved_workflow:
                assert content["colour"] == json.loads(file.read_text())["nodes"][0]["widgets_values"][3]
                changed[machine.name, app.id] = OF_THE_GRAPH
            assert content["form"].get("text") in (None, machine.labels.get(app.id, "Text"))
        return changed

    async def edit(self):
        if not (app := self.any_of(self.machine.made_here())):
            return None
        text = f"Edit {next(self.numbers)}"
        if "4" in app.bundle().prompt and self.random.random() < 0.7:
            changes, fact = {"inputs": {"4.text": {"label": text}}}, "form"
            self.machine.labels[app.id] = text
        else:
            changes, fact = {"description": text}, "description"
        form_editor.edit(self.machine.store, app.id, form_editor.FormChanges(**changes), None, definitions())
        return {(self.machine.name, app.id): {fact}}

    def something_to_say(self):
        number = next(self.numbers)
        link = {f"loras/{number}.safetensors": f"https://huggingface.co/a/b/resolve/main/{number}.safetensors"}
        return self.random.choice([({}, set()), ({"tags": [f"t{number}"]}, {"tags"}), ({"models": link}, {"links"})])

    async def publish(self):
        if not (app := self.any_of(self.machine.made_here())):
            return None
        told, named = self.something_to_say()
        before = self.facts().get(("registry", app.id))
        assert (await publish(self.client, app.path, app_id=app.id, **told)).id == app.id
        now, local = self.facts()["registry", app.id], content_of(app.manifest, app.bundle().prompt)
        assert [now[fact] for fact in OF_THE_GRAPH] == [local[fact] for fact in OF_THE_GRAPH]
        if before is None:
            self.published.append(app.id)
            return {("registry", app.id): "all"}
        assert set(before["links"]) <= set(now["links"])
        described = {"description"} if local["description"] else set()
        return {("registry", app.id): {"version", *OF_THE_GRAPH, *named, *described}}

    async def update_from_a_file(self):
        if not (app_id := self.any_of(self.published)):
            return None
        before, colour, (told, named) = self.facts()["registry", app_id], next(self.numbers), self.something_to_say()
        source = self.machine.server.base / "source.json"
        source.write_text(json.dumps(workflow(before["name"], colour, bypassed="text" not in before["form"])))
        await publish(self.client, source, app_id=app_id, object_info=definitions(), **told)
        assert self.facts()["registry", app_id]["colour"] == colour
        return {("registry", app_id): {"version", "colour", *named}}

    async def yank(self):
        if not (app_id := self.any_of(self.published)):
            return None
        try:
            await self.client.yank(app_id, self.site.app(app_id)["version"], self.machine.key)
        except RegistryError as refusal:
            assert "only" in str(refusal)
            return None
        return {("registry", app_id): OF_A_VERSION}

    async def install_or_update(self):
        machine = self.machine
        if not (app_id := self.any_of([one for one in self.published if one not in machine.files])):
            return None
        if (machine.name, app_id) not in self.facts():
            await install(self.client, machine.store, app_id)
        elif download := await find_update(self.client, machine.store.get(app_id)):
            machine.store.install(download, upgrade=True)
        facts = self.facts()
        assert facts[machine.name, app_id].items() <= facts["registry", app_id].items()
        return {(machine.name, app_id): "all"}

    async def remove(self):
        if not (app := self.any_of(self.machine.store.apps())):
            return None
        self.machine.store.remove(app.id)
        if file := self.machine.files.pop(app.id, None):
            file.unlink(missing_ok=True)
        return {(self.machine.name, app.id): "all"}


WEIGHTS = {
    Life.make: 2,
    Life.change_a_workflow: 5,
    Life.rename_or_delete_a_workflow: 2,
    Life.refresh: 5,
    Life.edit: 4,
    Life.publish: 4,
    Life.update_from_a_file: 2,
    Life.yank: 1,
    Life.install_or_update: 2,
    Life.remove: 1,
}


def unnamed_changes(before, after, named):
    for place in before.keys() | after.keys():
        old, new, allowed = before.get(place, {}), after.get(place, {}), named.get(place, ())
        for fact in old.keys() | new.keys():
            if allowed != "all" and fact not in allowed and old.get(fact) != new.get(fact):
                yield place, fact, old.get(fact), new.get(fact)


@pytest.mark.parametrize("seed", [1, 2, 3])
async def test_nothing_changes_that_a_step_did_not_name(site, tmp_path, monkeypatch, seed):
    monkeypatch.setenv("COMFY_APPS_REGISTRY", site.url)
    site.delete(f"/v1/apps/{site.publish()['id']}", headers=bearer(ADA))  # which makes the creator
    site.ok("/v1/me/keys", {"key": BOB}, headers=bearer(ADA))
    with ExitStack() as stack:
        machines = [
            Machine(name, key, stack.enter_context(comfyui.serving(False, tmp_path / name, site)))
            for name, key in (("desk", ADA), ("laptop", BOB))
        ]
        async with RegistryClient() as client:
            life, taken, before = Life(seed, site, client, machines, monkeypatch), [], {}
            for step in [Life.make] * 3 + life.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
                life.sit_at(life.random.choice(machines))
                taken.append(f"{life.machine.name}: {step.__name__}")
                named = await step(life) or {}
                after = await asyncio.to_thread(life.facts)
                assert list(unnamed_changes(before, after, named)) == [], taken
                before = after
    assert any(facts["version"] > 1 for (place, _), facts in before.items() if place == "registry")
