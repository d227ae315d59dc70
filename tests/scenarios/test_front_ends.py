"""One table of scenarios for each rule, run through every front end that has the rule."""

import shutil
import uuid

import pytest

from registry.client import RegistryClient
from registry.local import install
from tests.support.builders import node, opened
from tests.support.comfyui import painter, saved_workflow
from tests.support.front_ends import ALL, PUBLISHERS, CommandLine, Mcp, Refused
from tests.support.site import in_own_loop


def through(front_ends):
    return pytest.mark.parametrize("front", front_ends, indirect=True, ids=lambda front: front.__name__)


def table(names, rows):
    return pytest.mark.parametrize(names, rows.values(), ids=rows.keys())


@pytest.fixture
def front(request, comfy, tmp_path):
    return request.param(comfy, tmp_path)


def unique():
    return f"app{uuid.uuid4().hex[:10]}"


NEW_GRAPH, OTHER_APP, NEW_MACHINE = "a new graph", "another app, as South", "another machine with the same key"
LISTED = {"tags": ["flat"], "license": "MIT", "nsfw": True, "hide_workflow": True}
# What is told at each publish, or what happens between two; then what the registry shows.
PUBLISHING = {
    "nothing has changed": ([{}, {}, {}], {"version": 1}),
    "nothing has changed, though it is said again": ([LISTED, LISTED], {"version": 1}),
    "unsaid stays": ([LISTED, NEW_GRAPH, {}], {**LISTED, "version": 2}),
    "unsaid stays on another machine": ([LISTED, NEW_MACHINE, NEW_GRAPH, {}], {**LISTED, "version": 2}),
    "said changes": (
        [LISTED, {"tags": [], "license": "", "nsfw": False, "hide_workflow": False}],
        {"tags": [], "license": None, "nsfw": False, "hide_workflow": False, "version": 2},
    ),
    "the creator stays": ([{"creator_name": "North"}, OTHER_APP, NEW_GRAPH, {}], {"creator": "North", "version": 2}),
    "the creator stays on another machine": (
        [{"creator_name": "North"}, OTHER_APP, NEW_MACHINE, NEW_GRAPH, {}],
        {"creator": "North", "version": 2},
    ),
}


@through(PUBLISHERS)
@table(("steps", "shown"), PUBLISHING)
def test_publish(front, comfy, steps, shown):
    title, colour, replies = unique(), 1, []
    for step in steps:
        if step == NEW_GRAPH:
            colour += 1
        elif step == OTHER_APP:
            front.publish(other := unique(), saved_workflow(other), creator_name="South")
        elif step == NEW_MACHINE:
            shutil.rmtree(front.config / "comfy-apps/published")
            (front.config / "comfy-apps/creator-name").unlink(missing_ok=True)
            shutil.rmtree(comfy.store.root, ignore_errors=True)
        else:
            replies.append(front.publish(title, saved_workflow(title, colour), **step))
    [card] = comfy.site.page(q=title, nsfw=1)["apps"]
    assert comfy.site.app(card["id"]).items() >= shown.items()
    assert {reply["slug"] for reply in replies} == {card["slug"]}
    assert sum(reply["changed"] for reply in replies) == shown["version"]
    bundle = comfy.site.bundle(card["id"])
    assert (bundle["prompt"]["1"]["inputs"]["color"], "workflow" in bundle) == (colour, not card["hide_workflow"])


HERE, ABSENT = "xl/a.safetensors", "absent.safetensors"
SHOWN = {"9": node("PreviewAny", source=["8", 0])}


def stack(**row):
    return {"8": node("ModelName", ckpt_name=HERE, lora_1=row), **SHOWN}


MISSING = {
    "it is here": ({"8": node("ModelName", ckpt_name="xl\\a.safetensors"), **SHOWN}, []),
    "it is absent": ({"8": node("ModelName", ckpt_name=ABSENT), **SHOWN}, [ABSENT]),
    "it is in the wrong folder": ({"8": node("VAELoader", vae_name=HERE), **SHOWN}, [HERE]),
    "its node feeds no output": ({"8": node("ModelName", ckpt_name=ABSENT)}, []),
    "a row of a LoRA stack": (stack(on=True, lora=ABSENT), [ABSENT]),
    "a row in the wrong folder": (stack(on=True, lora=HERE), [HERE]),
    "a row that is switched off": (stack(on=False, lora=ABSENT), []),
}


@through(ALL)
@table(("nodes", "lacking"), MISSING)
def test_missing(front, comfy, nodes, lacking):
    async def installed():
        async with RegistryClient() as client:
            return await install(client, comfy.store, comfy.site.publish(unique(), prompt=painter() | nodes)["id"])

    answers = front.missing(in_own_loop(installed()))
    assert answers == [lacking] * len(answers)


# The values, and the size and colour of the picture or the cause of the refusal.
RUNNING = {
    "defaults": ({}, ((8, 6), (255, 0, 0))),
    "by label and by key": ({"colour": "#0000ff", "1.width": 3}, ((3, 6), (0, 0, 255))),
    "a wrong value": ({"steps": "2.5"}, "a whole number"),
    "an unknown input": ({"nothing": 1}, "no input"),
    "a node that fails": ({"crash": "true"}, r"node 2 \(Slow\) failed: it broke on purpose"),
}


@through(ALL)
@table(("values", "outcome"), RUNNING)
def test_run(front, comfy, values, outcome):
    app = comfy.add_painter()
    if isinstance(outcome, str):
        with pytest.raises(Refused, match=outcome):
            front.run(app, values)
        return
    # The second time, ComfyUI's cache names the file that has been deleted.
    for _ in range(2):
        [name] = front.run(app, values)
        image = opened((path := comfy.base / "output" / name).read_bytes()).convert("RGB")
        assert (image.size, image.getpixel((0, 0))) == outcome
        path.unlink()


def test_ready_keeps_only_what_this_comfyui_can_run(comfy, tmp_path):
    word = f"relight{uuid.uuid4().hex[:8]}"
    ready = comfy.site.publish(f"{word} ready", prompt=painter(), tasks=["relight"])["id"]
    for _ in range(3):
        comfy.site.publish(f"{word} lacking", prompt={"1": node("Mystery")}, tasks=["relight"])
    answers = [
        CommandLine(comfy, tmp_path).call("search", word, "--ready", "--limit=1", "--task=relight", "--no-credits"),
        Mcp(comfy, tmp_path).call("apps", action="search", query=word, ready=True, limit=1, max_gb=0),
        comfy.http.get("/comfy_apps/explore", params={"q": word, "ready": 1, "task": "relight"}).json(),
    ]
    assert [[app["id"] for app in answer["apps"]] for answer in answers] == [[ready]] * 3


def test_a_creator_states_tasks_and_vram_and_an_update_keeps_them(comfy, tmp_path):
    terminal = CommandLine(comfy, tmp_path)
    source = terminal.source(uuid.uuid4().hex, painter())
    app_id = terminal.call("publish", source, "--task", "relight", "--vram", 12)["id"]
    terminal.call("publish", source, "--changelog", "Later")
    assert comfy.site.app(app_id).items() >= {"version": 2, "tasks": ["relight"], "vram_gb": 12}.items()
    terminal.call("publish", source, "--auto-tasks", "--vram", 0)
    assert (comfy.site.app(app_id)["tasks"], comfy.site.app(app_id).get("vram_gb")) == (["text-to-image"], None)
