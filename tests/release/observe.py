"""Asks a registry or a folder of apps what it holds, by public means alone, so that any version can answer."""

import hashlib
import json
import os
import sys

import httpx
from mcp import Client, StdioServerParameters

from registry.local import AppStore


def digest(data):
    return data and hashlib.sha256(data).hexdigest()


def registry_answers(url, questions):
    """`questions` are pairs of a path and a bearer token or None."""
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        return [
            {"path": path, "token": token, **_answer(http.get(path, headers=_bearer(token)))}
            for path, token in questions
        ]


def _bearer(token):
    return {"authorization": f"Bearer {token}"} if token else {}


def _answer(reply):
    path, answer = reply.url.path, {"status": reply.status_code}
    if not reply.is_success or not path.startswith("/v1/"):  # sentences and pages may be reworded
        return answer
    if path.endswith("/bundle") or "json" not in reply.headers["content-type"]:
        return answer | {"sha256": digest(reply.content), "etag": reply.headers["etag"]}
    return answer | {"body": reply.json()}


def stored_apps(folder):
    return {app.id: _stored_app(app) for app in AppStore(folder).apps()}


def _stored_app(app):
    facts = ("name", "slug", "manifest", "version", "sha256", "disabled", "saved_workflow")
    return {
        **{name: getattr(app, name) for name in facts},
        "has_registry": app.registry is not None,
        "bundle": bundle_parts(app.bundle()),
        "thumbnail": digest(app.thumbnail()),
    }


def bundle_parts(bundle):
    return {name: getattr(bundle, name) for name in ("manifest", "prompt", "workflow", "requirements")}


def tab_answers(http, app_id):
    """Whether an app that the tab made is as its workflow is, and as it was published."""
    path = f"/comfy_apps/apps/{app_id}"
    page = http.get(path).raise_for_status().json()
    [report] = http.post(f"{path}/refresh", json={}).raise_for_status().json()["reports"]
    return {"refresh": report["status"], "differs_from_published": page["differs_from_published"]}


async def agent_answers(folder, calls):
    """`calls` are pairs of an MCP tool and its arguments."""
    arguments = ["-m", "registry.cli", "mcp", "--apps-dir", str(folder)]
    server = StdioServerParameters(command=sys.executable, args=["-P", *arguments], env=dict(os.environ))
    answers = []
    async with Client(server) as client:
        for tool, given in calls:
            result = await client.call_tool(tool, given)
            reply = {name: value for name, value in json.loads(result.content[0].text).items() if name != "error"}
            answers.append({"tool": tool, "arguments": given, "failed": bool(result.is_error), "reply": reply})
    return answers
