"""An app keeps its identity and its author's choices, by the tab's routes."""

import json
import uuid

import pytest

from tests.support.builders import b64, node, picture
from tests.support.canvas import graph, on_canvas
from tests.support.front_ends import Refused, Tab
from tests.support.line import line_to
from tests.support.processes import as_json
from tests.support.site import wait_until

pytestmark = pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)


def card(colour=1, text="a cat", **more):
    """A workflow, and the prompt that a canvas makes of it."""
    note = on_canvas(9, "MarkdownNote", ["Card"]) | {"title": "title"}
    nodes = [on_canvas(1, "EmptyImage", [8, 8, 1, colour]), on_canvas(3, "SaveImage", ["card"], images=1)]
    nodes += [on_canvas(4, "Words", [text]), on_canvas(5, "SaveImage", ["copy"], images=1)]
    prompt = {"1": node("EmptyImage", width=8, height=8, batch_size=1, color=colour), "4": node("Words", text=text)}
    prompt |= {n: node("SaveImage", images=["1", 0], filename_prefix=p) for n, p in (("3", "card"), ("5", "copy"))}
    return {"workflow": graph(*nodes, note, **more), "prompt": prompt}


class Author(Tab):
    def post(self, path, **body):
        return self.call("POST", f"/comfy_apps{path}", **body)

    def create(self, name="Mine", file=None, inputs=("1.color", "4.text"), **canvas):
        canvas = card() | canvas
        return self.post("/apps", **canvas, name=name, inputs=list(inputs), saved_workflow=file)["id"]

    def form(self, app_id):
        return {field["key"]: field for field in self.call("GET", f"{self.APPS}/{app_id}")["fields"]}

    def following(self, app_id, **canvas):
        found = self.post(f"/apps/{app_id}/following", **({"workflow": {"nodes": []}} | canvas))
        return found["path"], found["state"]

    def statuses(self, action, **body):
        return [report["status"] for report in self.post(f"/{action}", **body)["reports"]]


@pytest.fixture
def tab(comfy):
    return Author(comfy, None)


@pytest.mark.parametrize("own_id", [str(uuid.UUID(int=7)), str(uuid.UUID(int=0)), None])
@pytest.mark.parametrize("hidden", [False, True])
def test_a_renamed_and_changed_workflow_keeps_its_one_app(tab, own_id, hidden):
    file = tab.source("first", card(id=own_id)["workflow"])
    assert tab.statuses("extract") == ["created"]
    [app] = tab.comfy.store.apps()
    if hidden:
        tab.post(f"/apps/{app.id}/hide")
    file.unlink()
    assert tab.following(app.id) == ("first.json", "gone")
    tab.source("другое имя", card(colour=2, id=own_id)["workflow"])
    assert (tab.statuses("extract"), len(tab.comfy.store.apps())) == (["skipped"], 1)
    assert tab.following(app.id) == ("другое имя.json", "changed")
    assert [tab.statuses("refresh") for _ in range(2)] == [["refreshed"], ["unchanged"]]
    assert tab.comfy.store.get(app.id).bundle().prompt["1"]["inputs"]["color"] == 2


def test_a_new_workflow_under_the_old_file_name_is_not_followed(tab):
    tab.source("a", (own := card(id=str(uuid.uuid4())))["workflow"])
    app_id = tab.create(file="a.json", **own)
    tab.source("b", own["workflow"])
    assert tab.following(app_id) == ("a.json", "same")
    tab.source("a", card(colour=5, id=str(uuid.uuid4()))["workflow"])
    assert tab.following(app_id) == ("b.json", "same")


def test_unsaved_changes_are_taken_from_the_canvas_and_never_undone_by_the_file(tab):
    tab.source("a", card()["workflow"])
    app_id, changed = tab.create(file="a.json"), card(colour=7) | {"saved_workflow": "a.json", "modified": True}
    moved = card() | {"saved_workflow": "a.json", "modified": True}
    moved["workflow"]["nodes"][0]["pos"] = [5, 5]
    assert [tab.following(app_id, **canvas)[1] for canvas in (moved, changed)] == ["same", "changed"]
    assert tab.post("/draft", **changed)["existing"] == [{"id": app_id, "name": "Mine"}]
    assert "save it first" in tab.post("/refresh", unsaved=["a.json"])["reports"][0]["detail"]
    tab.post(f"/apps/{app_id}/renew", **changed)
    assert (tab.following(app_id)[1], tab.statuses("refresh")) == ("ahead", ["skipped"])
    assert tab.form(app_id)["1.color"]["value"] == "7"
    tab.source("a", changed["workflow"])
    assert tab.following(app_id)[1] == "same"


def test_an_app_of_a_workflow_that_is_saved_later_follows_that_file(tab):
    app_id = tab.create(**(canvas := card(id=str(uuid.uuid4()))))
    assert tab.following(app_id, **canvas) == (None, "same")
    tab.source("later", canvas["workflow"])
    assert (tab.statuses("extract"), tab.following(app_id)) == (["skipped"], ("later.json", "same"))


def test_what_was_edited_outlasts_updates_and_what_cannot_is_named(tab):
    app_id = tab.create(inputs=["1.color", "1.width", "4.text"])
    inputs = {"1.height": {"label": "Tall", "min": "4", "max": 64, "default": "32", "advanced": True}}
    inputs["4.text"] = {"help": "What to draw", "default": "a {dog|fox}", "required": True}
    changes = {"inputs": inputs, "removed": ["1.width"], "order": ["1.height", "4.text"], "outputs": [5]}
    tab.post(f"/apps/{app_id}/form", name="Мой", description="Own", thumbnail_b64=b64(picture()), **changes)
    for colour in (2, 3):
        assert tab.post(f"/apps/{app_id}/renew", **card(colour, "a bird"))["warnings"] == []
        app, form = tab.comfy.store.get(app_id), tab.form(app_id)
        assert (app.name, app.manifest["description"], bool(app.thumbnail())) == ("Мой", "Own", True)
        assert [(key, field["value"]) for key, field in form.items()] == [
            ("1.height", "32"),
            ("4.text", "a {dog|fox}"),
            ("1.color", str(colour)),
        ]
        assert form["1.height"].items() >= {"label": "Tall", "min": "4", "max": "64", "advanced": True}.items()
        assert form["4.text"].items() >= {"help": "What to draw", "required": True}.items()
        assert [output["nodeId"] for output in app.manifest["appMode"]["outputs"]] == [5]
    tab.post(f"/apps/{app_id}/form", inputs={"1.width": {}})
    without = card()
    del without["prompt"]["4"]
    assert '"Text" was dropped' in tab.post(f"/apps/{app_id}/renew", **without)["warnings"][0]
    assert list(tab.form(app_id)) == ["1.height", "1.color", "1.width"]


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"name": " "}, "name is required"),
        ({"name": "OTHER"}, "already have an app called"),
        ({"inputs": {"1.width": {"label": " "}}}, "needs a label"),
        ({"inputs": {"1.width": {"min": 9, "max": 3}}}, "above its maximum"),
        ({"inputs": {"1.width": {"min": 9}}}, "must be at least 9"),
        ({"inputs": {"1.width": {"max": 10**9}}}, "within those of its node"),
        ({"inputs": {"1.width": {"default": "wide"}}}, "must be a whole number"),
        ({"inputs": {"1.width": {"help": "x" * 501}}}, "at most 500"),
        ({"inputs": {"8.gone": {}}}, "no longer has 8.gone"),
        ({"outputs": []}, "at least one output"),
    ],
)
def test_an_edit_that_would_break_the_form_changes_nothing(tab, changes, told):
    tab.create("Other")
    before = tab.comfy.store.get(tab.create())
    with pytest.raises(Refused, match=told):
        tab.post(f"/apps/{before.id}/form", **{"description": "New", **changes})
    assert tab.comfy.store.get(before.id) == before


def test_the_manifest_can_be_edited_by_hand_and_a_misspelt_key_is_named(tab):
    file = tab.comfy.store.get(app_id := tab.create()).path / "manifest.json"
    manifest = json.loads(file.read_text())
    colour = next(item for item in manifest["appMode"]["inputs"] if item["widget"] == "color")
    colour |= {"label": "Ink", "default": 99, "Hlep": "x"}
    file.write_text(json.dumps(manifest | {"descripton": "y"}))
    page = tab.call("GET", f"{tab.APPS}/{app_id}")
    assert [warning.rpartition(": ")[2] for warning in page["warnings"]] == [
        'did you mean "description"?',
        'did you mean "help"?',
    ]
    assert set(page["warnings"]) <= set(as_json("publish", file.parent)["warnings"])
    for _ in range(2):
        assert (tab.form(app_id)["1.color"]["label"], tab.form(app_id)["1.color"]["value"]) == ("Ink", "99")
        tab.post(f"/apps/{app_id}/renew", **card(colour=2))


def test_a_name_that_an_app_once_had_leads_to_a_new_app(tab):
    first = tab.create(name := f"Once {uuid.uuid4().hex[:6]}")
    tab.post(f"/apps/{first}/hide")
    tab.publish_stored(first, creator_name="Ada")
    tab.post(f"/apps/{first}/form", name=f"{name} renamed")
    second = tab.create(name, **card(colour=2))
    assert tab.call("GET", f"{tab.APPS}/{second}/publish")["namesakes"] == []
    assert (tab.publish_stored(second)["id"], tab.comfy.site.app(first)["hide_workflow"]) == (second, True)
    assert tab.call("GET", f"{tab.APPS}/{first}")["differs_from_published"]
    renamed = tab.publish_stored(first, creator_name="Ada L")
    assert (renamed["id"], renamed["version"], tab.comfy.site.app(first)["name"]) == (first, 2, f"{name} renamed")
    assert tab.call("GET", f"{tab.APPS}/{first}")["differs_from_published"] is False

    tab.comfy.store.remove(second)
    target = tab.call("GET", f"{tab.APPS}/{(third := tab.create(name))}/publish")
    assert (target["id"], target["listing"], [app["id"] for app in target["namesakes"]]) == (third, None, [second])


def test_a_lost_reply_and_a_late_first_attempt_each_make_one_version(tab, monkeypatch):
    app_id = tab.create(f"Slow {uuid.uuid4().hex[:6]}")
    path = f"{tab.APPS}/{app_id}/publishing"
    with line_to(tab.comfy.site.url) as line:
        monkeypatch.setenv("COMFY_APPS_REGISTRY", line.url)
        line.lost = "POST /v1/apps"
        assert tab.publish_stored(app_id).items() >= {"version": 1, "changed": True}.items()

        line.lost, line.held = "", "POST /v1/apps"
        tab.call("POST", path, id=app_id, changelog="Second")
        wait_until(lambda: line.waiting == 1)
        assert tab.call("GET", path)["progress"][-1]["activity"] == "Uploading"
        tab.call("DELETE", path)
        assert tab.call("GET", path) == {"cancelled": True}
        tab.call("POST", path, id=app_id, changelog="Second")
        wait_until(lambda: line.waiting == 2)
        line.release()
        assert wait_until(lambda: tab.call("GET", path).get("version")) == 2
    assert tab.comfy.site.app(app_id)["version"] == 2
