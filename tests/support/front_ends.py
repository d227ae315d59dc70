"""The five ways in, each driven as its users drive it, and each answering in the same terms."""

import json
import os
import re
from dataclasses import asdict
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from registry import local
from registry.cli import comfy_apps
from registry.client import AppError, RegistryClient
from registry.client.permission import CODE_HEADER

from .builders import b64
from .site import in_own_loop, wait_until


class Refused(Exception):
    pass


def models_in(missing):
    return [model["name"] for model in missing["models"]]


def models_named(sentence):
    return re.findall(r"[\w/]+\.safetensors", sentence)


class FrontEnd:
    """`run` gives the output files' names, and `missing` each answer that it has on which models are lacking.

    `allow` gives an app the user's consent. The panel and agents have no way to, so their user goes to the tab.
    """

    def __init__(self, comfy, folder):
        self.comfy, self.folder = comfy, folder
        self.config = Path(os.environ["XDG_CONFIG_HOME"])

    def source(self, title, workflow):
        (path := self.folder / f"{title}.json").write_text(json.dumps(workflow))
        return path

    def file(self, name, content):
        """Gives the value by which this front end's user hands over a file."""
        (path := self.folder / name).write_bytes(content)
        return path

    def allow(self, app):
        path = f"{Tab.APPS}/{app.id}"
        shown = self.comfy.http.post(f"{path}/run", json={}).json()["reach"]
        identities = [finding["identity"] for finding in shown]
        self.comfy.http.post(f"{path}/allow", json={"allow_reach": identities}).raise_for_status()

    def refusal_of_run(self, app):
        try:
            self.run(app, {})
        except Refused as refusal:
            return models_named(str(refusal))
        return []


def flags(name, value):
    """The command line's words for a keyword of `local.publish`."""
    match name, value:
        case "with_samples", _:
            return ["--with-samples" if value else "--no-samples"]
        case _, bool():
            return [f"--{'no-' * (not value)}{name.replace('_', '-')}"]
        case "tags" | "tasks", []:
            return ["--no-tags" if name == "tags" else "--auto-tasks"]
        case "tags" | "tasks", _:
            return [f"--{name[:-1]}={one}" for one in value]
        case "models", _:
            return [f"--model={model}={link}" for model, link in value.items()]
    return [f"--{name.removesuffix('_name').removeprefix('app_')}={value}"]


class CommandLine(FrontEnd):
    def call(self, *arguments):
        result = CliRunner().invoke(comfy_apps, [*map(str, arguments), "--json"])
        if isinstance(result.exception, AppError):
            raise Refused(result.exception)
        assert result.exit_code == 0, (result.output, result.exception)
        return json.loads(result.stdout)

    def publish(self, title, workflow, **told):
        return self.call("publish", self.source(title, workflow), *(f for item in told.items() for f in flags(*item)))

    def run(self, app, values, masks=None):
        settings = [f"--set={key}={value}" for key, value in values.items()]
        settings += [f"--mask={key}={file}" for key, file in (masks or {}).items()]
        return [item["filename"] for item in self.call("run", app.id, *settings, "--out", self.folder)["outputs"]]

    def allow(self, app):
        self.call("run", app.id, "--allow-reach", "--out", self.folder)

    def install(self, app_id, allow=False):
        self.call("install", app_id, "--yes", *["--allow-reach"] * allow)

    def update(self, app, allow=False):
        result = CliRunner().invoke(comfy_apps, ["update", app.id, "--yes", *["--allow-reach"] * allow])
        if result.exit_code:
            raise Refused(result.stderr)

    def missing(self, app):
        self.call("remove", app.id)
        answers = [self.call("show", app.id), self.call("install", app.id, "--yes")]
        return [*(models_in(answer["missing"]) for answer in answers), self.refusal_of_run(app)]


class Python(FrontEnd):
    def call(self, job):
        async def connected():
            async with RegistryClient() as client, local.ComfyUI() as comfyui:
                return await job(client, comfyui)

        try:
            return in_own_loop(connected())
        except AppError as error:
            raise Refused(error) from None

    def publish(self, title, workflow, **told):
        source = self.source(title, workflow)
        return asdict(self.call(lambda client, comfyui: local.publish(client, source, comfyui=comfyui, **told)))

    def file(self, name, content):
        return content

    def run(self, app, values, masks=None):
        result = self.call(lambda _, comfyui: local.run(app, values, masks=masks, comfyui=comfyui))
        return [item.filename for item in result.outputs]

    def allow(self, app):
        async def allow_what_is_shown(_, comfyui):
            with pytest.raises(local.ConsentNeeded) as needed:
                await local.run(app, comfyui=comfyui)
            await local.run(app, comfyui=comfyui, allow_reach=[finding.identity for finding in needed.value.reach])

        self.call(allow_what_is_shown)

    def install(self, app_id, allow=False):
        self.call(lambda client, _: local.install(client, self.comfy.store, app_id, allow_reach=allow))

    def update(self, app, allow=False):
        async def upgrade(client, _):
            self.comfy.store.install(await local.find_update(client, app), upgrade=True, allow_reach=allow)

        self.call(upgrade)

    def missing(self, app):
        object_info = self.call(lambda _, comfyui: comfyui.object_info())
        return [models_in(local.missing(app.bundle(), object_info)), self.refusal_of_run(app)]


class Panel(FrontEnd):
    APPS = "/comfyui_mcp_panel/apps"

    def call(self, method, path, **body):
        reply = self.comfy.http.request(method, path, json=body or None)
        if reply.status_code in (400, 409, 502):
            raise Refused(reply.json()["error"])
        return reply.raise_for_status().json()

    def file(self, name, content):
        return self.comfy.http.post("/upload/image", files={"image": (name, content)}).json()["name"]

    def ended(self, app, values, masks=None):
        prompt_id = self.call("POST", f"{self.APPS}/{app.id}/run", values=values, masks=masks)["prompt_id"]
        path = f"{self.APPS}/{app.id}/runs/{prompt_id}"
        return wait_until(lambda: (state := self.call("GET", path))["status"] == "done" and state)

    def run(self, app, values, masks=None):
        return files_of(self.ended(app, values, masks))

    def missing(self, app):
        return [self.refusal_of_run(app)]


class Tab(Panel):
    APPS = "/comfy_apps/apps"

    def __init__(self, comfy, folder):
        super().__init__(comfy, comfy.base / "user/default/workflows")
        self.folder.mkdir(parents=True, exist_ok=True)
        self.config = comfy.base / "config" if comfy.real else self.config

    def publish(self, title, workflow, **told):
        self.source(title, workflow)
        for action in ("refresh", "extract"):
            self.call("POST", f"/comfy_apps/{action}")
        return self.publish_stored(self.comfy.store.get(title).id, **told)

    def publish_stored(self, app_id, **told):
        path = f"{self.APPS}/{app_id}"
        target = self.call("GET", f"{path}/publish")
        self.call("POST", f"{path}/publishing", id=[*target["namesakes"], target][0]["id"], **told)
        outcome = wait_until(lambda: "progress" not in (state := self.call("GET", f"{path}/publishing")) and state)
        if "failure" in outcome:
            raise Refused(outcome["failure"])
        return outcome

    def run(self, app, values, masks=None):
        run_id = self.call("POST", f"{self.APPS}/{app.id}/run", values=values, masks=masks)["prompt_id"]
        path = f"/comfy_apps/runs/{run_id}"
        wait_until(lambda: self.call("GET", path)["ended_at"])
        run = self.call("GET", path)
        if run["failure"]:
            raise Refused(run["failure"])
        return [item["filename"] for item in run["outputs"]]

    def install(self, app_id, allow=False):
        shown = self.call("GET", f"/comfy_apps/explore/{app_id}")["reach"] if allow else []
        self.call("POST", f"/comfy_apps/explore/{app_id}/install", allow_reach=[item["identity"] for item in shown])

    def update(self, app, allow=False):
        shown = self.call("GET", f"{self.APPS}/{app.id}/versions")["reach"] if allow else []
        self.call("POST", f"{self.APPS}/{app.id}/update", allow_reach=[item["identity"] for item in shown])

    def missing(self, app):
        page, question = self.call("GET", f"{self.APPS}/{app.id}"), self.call("GET", f"/comfy_apps/explore/{app.id}")
        return [models_in(page["missing"]), models_in(question["missing"]), self.refusal_of_run(app)]


class Mcp(FrontEnd):
    def call(self, tool, **arguments):
        async def called():
            async with (
                httpx2.AsyncClient(headers={CODE_HEADER: self.comfy.code()}, trust_env=False, timeout=60) as http,
                Client(streamable_http_client(f"{self.comfy.url}/app-mcp", http_client=http)) as client,
            ):
                return (await client.call_tool(tool, arguments)).structured_content

        if "error" in (result := in_own_loop(called())):
            raise Refused(result["error"])
        return result

    def file(self, name, content):
        return self.call("upload_image", source=b64(content))["name"]

    def run(self, app, values, masks=None):
        asked = {
            "app_id": app.id,
            "prompt_id": self.call("apps", action="run", app_id=app.id, values=values, masks=masks)["prompt_id"],
        }
        return files_of(
            wait_until(lambda: (s := self.call("apps", action="run_status", **asked))["status"] == "done" and s)
        )

    def missing(self, app):
        self.comfy.store.remove(app.id)
        found = self.call("apps", action="search", query=app.name)
        imported = self.call("apps", action="import", registry_url=found["registry_url"], app_id=app.id)
        return [models_in(found["apps"][0]["missing"]), models_in(imported["missing"]), self.refusal_of_run(app)]


def files_of(state):
    if "error" in state:
        raise Refused(state["error"])
    return [item["filename"] for output in state["outputs"].values() for item in output.get("images", ())]


ALL = [CommandLine, Python, Tab, Panel, Mcp]
PUBLISHERS = [CommandLine, Python, Tab]  # the panel publishes straight to a registry, and agents do not at all
