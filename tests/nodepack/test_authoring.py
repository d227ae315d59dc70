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

    def lookalikes(self, app_id):
        return self.post(f"/apps/{app_id}/following", workflow={"nodes": []})["lookalikes"]

    def statuses(self, action, **body):
        return [report["status"] for report in self.post(f"/{action}", **body)["reports"]]


@pytest.fixture
def tab(comfy):
    return Author(comfy, None)


@pytest.mark.parametrize("own_id", [str(uuid.UUID(int=7)), str(uuid.UUID(int=0)), None])
@pytest.mark.parametrize("hidden", [False, True])
def test_a_renamed_and_changed_workflow_keeps_its_one_app_once_its_user_says_so(tab, own_id, hidden):
    file = tab.source("first", card(id=own_id)["workflow"])
    assert tab.statuses("extract") == ["created"]
    [app] = tab.comfy.store.apps()
    if hidden:
        tab.post(f"/apps/{app.id}/hide")
    file.unlink()
    assert tab.following(app.id) == ("first.json", "gone")
    tab.source("другое имя", card(colour=2, id=own_id)["workflow"])
    assert (tab.statuses("extract"), len(tab.comfy.store.apps())) == (["skipped"], 1)
    assert (tab.statuses("refresh"), tab.lookalikes(app.id)) == (["skipped"], ["другое имя.json"])
    tab.post(f"/apps/{app.id}/follow", file="другое имя.json")
    assert (tab.following(app.id), tab.statuses("refresh")) == (("другое имя.json", "same"), ["unchanged"])
    assert tab.comfy.store.get(app.id).bundle().prompt["1"]["inputs"]["color"] == 2


TEMPLATE_ID = str(uuid.UUID(int=7))


def colour_of(tab, app_id):
    return tab.comfy.store.get(app_id).bundle().prompt["1"]["inputs"]["color"]


@pytest.mark.parametrize("renamed", [False, True])
def test_an_app_never_moves_by_itself_to_another_workflow_of_its_template(tab, renamed):
    file = tab.source("mine", (mine := card(colour=1, id=TEMPLATE_ID))["workflow"])
    tab.source("other", (other := card(colour=2, id=TEMPLATE_ID))["workflow"])
    app_id = tab.create(file="mine.json", **mine)
    file.rename(file.with_name("renamed.json")) if renamed else file.unlink()
    for action in ("refresh", f"apps/{app_id}/refresh"):
        assert tab.statuses(action) == ["unchanged" if renamed else "skipped"]
    on_canvas = tab.post(f"/apps/{app_id}/following", **other, saved_workflow="other.json")
    assert (on_canvas["is_open"], on_canvas["path"]) == (False, "renamed.json" if renamed else "mine.json")
    assert (colour_of(tab, app_id), on_canvas["lookalikes"]) == (1, [] if renamed else ["other.json"])


def test_another_workflow_under_its_files_name_replaces_nothing_unasked(tab):
    tab.source("a", (own := card(id=str(uuid.uuid4())))["workflow"])
    app_id = tab.create(file="a.json", **own)
    tab.source("a", card(colour=5, id=str(uuid.uuid4()))["workflow"])
    assert (tab.statuses("refresh"), colour_of(tab, app_id), tab.lookalikes(app_id)) == (["skipped"], 1, ["a.json"])


def test_an_unsaved_workflow_is_known_by_its_tab_and_not_by_its_template(tab):
    app_id = tab.create(**card(id=TEMPLATE_ID), tab_id="first")

    def seen_from(tab_id, colour):
        found = tab.post(f"/apps/{app_id}/following", **card(colour, id=TEMPLATE_ID), tab_id=tab_id)
        return found["is_open"], found["canvas_is_alike"]

    assert [seen_from("first", 2), seen_from("second", 2)] == [(True, False), (False, True)]
    assert [seen_from("after a reload", 1), seen_from("after a reload", 2)] == [(True, False)] * 2


def test_the_last_refresh_can_be_undone_and_hiding_leaves_no_copy(tab):
    tab.source("a", card()["workflow"])
    before = tab.comfy.store.get(app_id := tab.create(file="a.json")).bundle()
    with pytest.raises(Refused, match="no update to undo"):
        tab.post(f"/apps/{app_id}/undo")
    tab.source("b", card(colour=2)["workflow"])
    for _ in range(2):
        tab.post(f"/apps/{app_id}/follow", file="b.json")
    tab.post(f"/apps/{app_id}/undo")
    assert (tab.comfy.store.get(app_id).bundle(), tab.following(app_id)) == (before, ("a.json", "same"))
    tab.post(f"/apps/{app_id}/undo")
    assert (colour_of(tab, app_id), tab.following(app_id)) == (2, ("b.json", "same"))
    tab.post(f"/apps/{app_id}/hide")
    assert not any(b"widgets_values" in file.read_bytes() for file in tab.comfy.store.get(app_id).path.iterdir())
    assert not tab.post(f"/apps/{app_id}/following", workflow={"nodes": []})["can_undo"]


def test_extract_all_makes_no_twin_of_an_app_that_is_there(tab):
    tab.create("Named by hand", **card(id=str(uuid.uuid4())))
    file = tab.source("saved as", card(colour=2, id=str(uuid.uuid4()))["workflow"])
    assert tab.statuses("extract") == ["skipped"]
    tab.comfy.store.remove("Named by hand")
    file.with_stem("saved as (copy)").write_bytes(file.read_bytes())
    assert (sorted(tab.statuses("extract")), len(tab.comfy.store.apps())) == (["created", "skipped"], 1)


def without(canvas, *node_ids):
    for saved in canvas["workflow"]["nodes"]:
        saved["mode"] = 4 if str(saved["id"]) in node_ids else 0
    return canvas | {"prompt": {key: value for key, value in canvas["prompt"].items() if key not in node_ids}}


def outputs_of(tab, app_id):
    return [output["nodeId"] for output in tab.comfy.store.get(app_id).manifest["appMode"]["outputs"]]


def test_edits_come_back_with_a_node_that_was_bypassed(tab):
    app_id = tab.create()
    edits = {"4.text": {"label": "Subject", "help": "What to draw", "default": "a {dog|fox}"}}
    tab.post(f"/apps/{app_id}/form", inputs=edits, order=["4.text", "1.color"], outputs=[3])
    before = tab.form(app_id)
    for colour in (2, 3):
        tab.post(f"/apps/{app_id}/renew", **without(card(colour), "4", "5"))
        assert list(tab.form(app_id)) == ["1.color"]
    assert "a {dog|fox}" not in str(tab.comfy.store.get(app_id).bundle())
    tab.post(f"/apps/{app_id}/renew", **card())
    assert (list(tab.form(app_id).items()), outputs_of(tab, app_id)) == (list(before.items()), [3])


@pytest.mark.parametrize("in_the_manifest", [False, True])
@pytest.mark.parametrize("change", [{"removed": ["1.color"]}, {"reset_defaults": ["1.color"]}])
def test_an_edited_default_is_shown_while_it_holds_and_goes_with_its_input(tab, change, in_the_manifest):
    app_id = tab.create(inputs=["1.color"])
    if in_the_manifest:
        file = tab.comfy.store.get(app_id).path / "manifest.json"
        file.write_text(file.read_text().replace('"default": 1', '"default": 40'))
    else:
        tab.post(f"/apps/{app_id}/form", inputs={"1.color": {"default": "40"}})
        tab.post(f"/apps/{app_id}/hide")
        assert 'stays "40"' in tab.post(f"/apps/{app_id}/renew", **card())["warnings"][0]
    shown = tab.call("GET", f"{tab.APPS}/{app_id}/overrides")["overrides"]
    assert [(one["default"], one["workflow_value"]) for one in shown] == [("40", "1")]
    tab.post(f"/apps/{app_id}/form", **change)
    assert (colour_of(tab, app_id), tab.call("GET", f"{tab.APPS}/{app_id}/overrides")["overrides"]) == (1, [])
    tab.post(f"/apps/{app_id}/form", inputs={"1.color": {}})
    assert (tab.post(f"/apps/{app_id}/renew", **card(7))["warnings"], colour_of(tab, app_id)) == ([], 7)


@pytest.mark.parametrize("chosen_in", ["nothing", "the editor", "App Mode"])
def test_a_new_save_node_counts_until_it_is_unticked(tab, chosen_in):
    app_mode = {"extra": {"linearData": {"inputs": [[1, "color"]], "outputs": [3]}}} if chosen_in == "App Mode" else {}
    canvas = card(**app_mode)
    canvas["workflow"]["nodes"].append(on_canvas(6, "PreviewAny"))
    app_id = tab.create(**without(canvas, "5"))
    if chosen_in == "the editor":
        tab.post(f"/apps/{app_id}/renew", **without(canvas, "5") | {"prompt": without(canvas, "5")["prompt"] | SHOWN})
        tab.post(f"/apps/{app_id}/form", outputs=[6])
    for colour in (2, 3):
        canvas = card(colour, **app_mode)
        tab.post(f"/apps/{app_id}/renew", **canvas | {"prompt": canvas["prompt"] | SHOWN})
        assert outputs_of(tab, app_id) == [6 if chosen_in == "the editor" else 3, 5]
    tab.post(f"/apps/{app_id}/form", outputs=[3])
    tab.post(f"/apps/{app_id}/renew", **card(4, **app_mode))
    assert outputs_of(tab, app_id) == [3]


SHOWN = {"6": node("PreviewAny", source=["4", 0])}


def test_a_workflow_without_an_output_makes_and_replaces_no_app(tab):
    with pytest.raises(Refused, match="has no output"):
        tab.create(**without(card(), "3", "5"))
    before = tab.comfy.store.get(tab.create())
    with pytest.raises(Refused, match="has no output"):
        tab.post(f"/apps/{before.id}/renew", **without(card(), "3", "5"))
    assert tab.comfy.store.apps() == [before]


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
    assert tab.post("/draft", **changed)["existing"] == [{"id": app_id, "name": "Mine", "is_sure": True}]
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
        assert tab.post(f"/apps/{app_id}/renew", **card(colour, "a bird"))["warnings"] == [
            'The default of "Tall" stays "32", as you set it, though the workflow has "8".',
            'The default of "Text" stays "a {dog|fox}", as you set it, though the workflow has "a bird".',
        ]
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
    assert '"Text" was dropped' in tab.post(f"/apps/{app_id}/renew", **without(card(), "4"))["warnings"][-1]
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
        ({"inputs": {"8.gone": {}}}, "no longer has an input"),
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
        assert tab.call("GET", path) == {"cancelled": True, "latest": 1}
        tab.call("POST", path, id=app_id, changelog="Second")
        wait_until(lambda: line.waiting == 2)
        line.release()
        assert wait_until(lambda: tab.call("GET", path).get("version")) == 2
    assert tab.comfy.site.app(app_id)["version"] == 2
