"""A real server on a loopback socket, in this process so that a test can set its clock."""

import asyncio
import json
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import asyncpg
import httpx
import uvicorn
from jsonschema import Draft202012Validator

from registry.api.openapi import document
from registry.client.transport import certificates
from registry.server.app import create_app
from registry.server.processes import uvicorn_options
from registry.services.accounts import access
from registry.services.operations import upkeep

from . import builders

ADMIN_TOKEN = "a-long-enough-admin-token"
NOON = 1_800_014_400  # of a UTC day


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def with_token(token):
    return {"x-access-token": token}


ADMIN = bearer(ADMIN_TOKEN)


def sql(url, statement, *arguments):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(statement, *arguments)]
        finally:
            await connection.close()

    return in_own_loop(run())


def in_own_loop(coroutine):
    """Like asyncio.run, also from inside an async test."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


class Api:
    """Shortcuts on a registry's URL. Every reply is checked against the OpenAPI document."""

    def __init__(self, url):
        self.url = url
        hooks = {"response": [_check_against_openapi]}
        self.http = httpx.Client(base_url=url, timeout=60, trust_env=False, verify=certificates(), event_hooks=hooks)
        self.get, self.delete = self.http.get, self.http.delete

    def post(self, path, body=None, **options):
        return self.http.post(path, content=None if body is None else json.dumps(body), **options)

    def ok(self, path, body=None, **options):
        reply = self.post(path, body, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def try_publish(self, *arguments, **parts):
        return self.post("/v1/apps", builders.request(*arguments, **parts))

    def publish(self, *arguments, **parts):
        return self.ok("/v1/apps", builders.request(*arguments, **parts))

    def show(self, app, *groups):
        """Gives one of Ada's apps these examples, each a file or a pair."""

        def post(route, **body):
            path = f"/v1/apps/{app['id']}/{route}"
            return self.http.post(path, headers=bearer(builders.ADA), **body).raise_for_status().json()

        ids = [[post("example-files", content=raw)["id"] for raw in group] for group in groups]
        post("examples", json={"examples": ids})

    def app(self, app_id):
        return self.get(f"/v1/apps/{app_id}").raise_for_status().json()["app"]

    def bundle(self, app_id, **params):
        return self.get(f"/v1/apps/{app_id}/bundle", params=params).raise_for_status().json()

    def page(self, **params):
        return self.get("/v1/apps", params=params).raise_for_status().json()

    def names(self, **params):
        return [app["name"] for app in self.page(**params)["apps"]]

    def everything(self, **params):
        apps, cursor = [], ""
        while cursor is not None:
            page = self.page(**params, cursor=cursor)
            apps, cursor = apps + page["apps"], page["next_cursor"]
        return apps

    def star(self, app_id, key, **options):
        self.ok(f"/v1/apps/{app_id}/star", {"star_key": key}, **options)


class Site(Api):
    def __init__(self, url, settings):
        super().__init__(url)
        self.settings, self.now = settings, NOON

    def on_open(self, registry):
        self.registry, self._loop = registry, asyncio.get_running_loop()
        registry.clock = lambda: self.now

    def call(self, service, *arguments, **options):
        return asyncio.run_coroutine_threadsafe(service(self.registry, *arguments, **options), self._loop).result()

    def token(self, name, scope="read", **options):
        return self.call(access.add, "a test", name, scope, **options)

    def sql(self, statement, *arguments):
        return sql(self.settings.database_url, statement, *arguments)

    def advance(self, seconds):
        self.now += seconds
        self.call(upkeep.sweep)
        # The background sweep may hold some of the events that are due.
        wait_until(lambda: not self.sql("SELECT FROM points WHERE expires_at <= $1", self.now))
        self.registry.writes += 1

    def blobs(self):
        return sorted(path.name for path in (self.settings.data_dir / "blobs").glob("*/*"))


@contextmanager
def serving(settings):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        site = Site(f"http://127.0.0.1:{listener.getsockname()[1]}", settings)
        options = uvicorn_options(settings) | {"timeout_graceful_shutdown": 2}
        server = uvicorn.Server(uvicorn.Config(create_app(settings, site.on_open), **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started or not thread.is_alive(), pause=0.005)
            assert server.started
            yield site
        finally:
            site.http.close()
            server.should_exit = True
            thread.join()


def wait_until(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def _check_against_openapi(reply):
    method, path = reply.request.method.lower(), reply.request.url.path
    for template, operations in document()["paths"].items():
        if method in operations and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            declared = operations[method]["responses"]
            assert str(reply.status_code) in declared or reply.status_code == 500, (template, reply.status_code)
            if content := declared.get(str(reply.status_code), {}).get("content"):
                media_type = reply.headers["content-type"].partition(";")[0]
                assert media_type in content or "*/*" in content
                if media_type == "application/json":
                    _validator(json.dumps(content[media_type]["schema"])).validate(json.loads(reply.read()))
            return


@cache
def _validator(schema):
    return Draft202012Validator({**json.loads(schema), "components": document()["components"]})
