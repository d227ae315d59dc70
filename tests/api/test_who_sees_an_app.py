"""Every route is classified here, and none tells of an NSFW, unlisted or erased app to someone who may not see it."""

import uuid
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from litestar import Litestar

from registry.api.http.requests import Request
from registry.pack_files import WHEEL_PATH
from registry.server.app import ROUTERS
from registry.storage.blobs.store import digest_of
from tests.support.builders import BOB, b64, key, node, picture, prompt
from tests.support.forms import signed_in
from tests.support.site import ADMIN, bearer

# They find apps for whoever asks. An NSFW app is among them only on request.
LISTS = """
    GET /v1/apps, GET /v1/suggestions, GET /media/suggestions, POST /v1/sources, GET /, GET /stars, GET /feed.xml,
    GET /sitemap.xml, GET /creators/{handle}, GET /models/{name}, GET /packs/{name}, GET /nodes/{name}
"""
# They serve a listed app to a program that names it. The Worker's clients get NSFW apps this way too.
BY_ADDRESS = """
    GET /v1/apps/{id}, GET /v1/apps/by-slug/{creator}/{name}, GET /v1/apps/{id}/bundle, GET /v1/apps/{id}/thumbnail,
    GET /v1/apps/{id}/versions, GET /v1/apps/{id}/activity, GET /v1/apps/{id}/examples/{example},
    GET /v1/apps/{id}/examples/{example}/{rendition}, GET /v1/apps/{id}/samples/{sha256}, GET /v1/apps/{id}/starred,
    POST /v1/apps/{id}/star, POST /v1/apps/{id}/unstar, POST /v1/apps/{id}/ran, POST /v1/apps/{id}/report,
    GET /media/apps/{id}/thumbnail, GET /media/apps/{id}/versions, GET /media/apps/{id}/examples/{example},
    GET /media/apps/{id}/examples/{example}/{rendition}, POST /apps/{creator}/{name}/star,
    POST /apps/{creator}/{name}/report
"""
# They show a listed app to a person, who is asked first if it is NSFW.
PAGES = """
    GET /apps/{creator}/{name}, GET /apps/{creator}/{name}/graph, GET /apps/{creator}/{name}/graph.svg,
    GET /apps/{creator}/{name}/workflow.json, GET /apps/{creator}/{name}/changes
"""
# It gives mirrors every listed app with its NSFW flag, and of the others only their ids.
FEED = "GET /v1/changes"
# It tells whoever names an id what has become of that app, with the public reason alone.
ADVISORIES = "POST /v1/advisories"
# They are for an app's creator or for moderators.
GUARDED = """
    POST /v1/apps, DELETE /v1/apps/{id}, POST /v1/apps/{id}/restore, POST /v1/apps/{id}/example-files,
    POST /v1/apps/{id}/examples, POST /v1/apps/{id}/samples/{sha256}, POST /v1/apps/{id}/versions/{version},
    POST /v1/apps/{id}/versions/{version}/yank, POST /v1/apps/{id}/versions/{version}/unyank, GET /v1/me,
    GET /v1/admin/waves, GET /v1/admin/wave, GET /v1/admin/clearances, POST /v1/admin/clearances, GET /v1/admin/held,
    POST /v1/admin/clearances/{clearance}/undo, POST /v1/admin/apps/{id}/approve, POST /v1/admin/apps/{id}/reject,
    GET /moderation/waves, POST /moderation/waves, GET /moderation/wave, POST /moderation/wave, GET /moderation/held,
    GET /v1/me/apps, GET /v1/me/apps/{id}/bundle, GET /v1/admin/reports, GET /v1/admin/reports/{id},
    POST /v1/admin/reports/{id}/resolve, POST /v1/admin/apps/{id}/takedown, POST /v1/admin/apps/{id}/restore,
    POST /v1/admin/apps/{id}/erase, POST /v1/admin/apps/{id}/nsfw, POST /v1/admin/apps/{id}/transfer,
    POST /v1/admin/creators/{creator}/ban, POST /v1/admin/creators/{creator}/unban,
    POST /v1/admin/creators/{creator}/recovery-key, GET /v1/admin/blocklist, POST /v1/admin/blocklist,
    DELETE /v1/admin/blocklist, GET /v1/admin/audit, GET /dashboard, POST /dashboard, GET /dashboard/apps/{id},
    POST /dashboard/apps/{id}, POST /dashboard/apps/{id}/examples, GET /dashboard/apps/{id}/media/{name},
    GET /dashboard/keys, POST /dashboard/keys, GET /publish, POST /publish, GET /moderation, GET /moderation/apps/{id},
    POST /moderation/apps/{id}, GET /moderation/apps/{id}/media/{name}, GET /moderation/apps/{id}/samples/{digest},
    GET /moderation/blocklist, POST /moderation/blocklist, GET /moderation/audit, DELETE /v1/apps/{id}/samples,
    POST /v1/apps/{id}/thumbnail, DELETE /v1/apps/{id}/thumbnail, POST /v1/apps/{id}/edit,
    DELETE /v1/me, GET /v1/me/export, GET /dashboard/account, POST /dashboard/account, GET /dashboard/account/export,
    GET /v1/me/apps/{id}/samples, POST /dashboard/apps/{id}/thumbnail, GET /v1/admin/reach, GET /moderation/reach
"""
GUARDED += """,
    POST /v1/admin/creators/{creator}/vouch, POST /v1/admin/creators/{creator}/unvouch, GET /v1/admin/names,
    POST /v1/admin/apps/{id}/feature, POST /v1/admin/apps/{id}/unfeature, POST /v1/admin/apps/{id}/allow-name,
    POST /v1/admin/apps/{id}/remove-name, GET /moderation/names, POST /moderation/names
"""
# They tell of no app.
NO_APP = (
    f"""
    GET /about/{{name}}, GET /install.sh, GET {WHEEL_PATH}, GET /account-deleted,
"""
    + """
    GET /v1/tasks, GET /v1/access, POST /v1/me/keys, POST /v1/me/recover, DELETE /v1/me/keys/{key_id}, GET /healthz,
    GET /readyz, GET /metrics, GET /openapi.json, GET /node-pack.zip, POST /choices, POST /dashboard/sign-in,
    GET /sign-in, POST /sign-in, POST /sign-out, GET /start, GET /robots.txt, GET /docs, GET /static/{name},
    GET /choices
"""
)

NSFW = ["declared", "marked"]
UNLISTED = ["unpublished", "removed", "banned", "erased"]
FAN = "a-fan"
SAMPLE = picture(colour="olive")


def routes(*tables):
    return [route.strip() for table in tables for route in table.split(",")]


@dataclass
class App:
    """Each of its texts is its state and a suffix, so that a reply that holds one can be caught."""

    state: str
    id: str = ""
    example: str = "0" * 64

    @property
    def marks(self):
        suffixes = ("title", "prose", "tag", "link", "model", "node", "pack", "label", "reason")
        return [self.id, *(self.state + suffix for suffix in suffixes)]


def publish(site, state):
    model, node_class = f"{state}model.safetensors", f"{state}node"
    published = site.publish(
        f"{state}title lighthouse",
        key=key(state),
        creator=f"{state}maker",
        description=f"{state}prose",
        tags=[f"{state}tag"],
        tasks=["upscale"],
        nsfw=state == "declared",
        prompt=prompt() | {"1": node(node_class, ckpt_name=model)},
        workflow={"nodes": [{"id": 1, "type": node_class, "title": f"{state}label", "pos": [0, 0], "size": [200, 90]}]},
        thumbnail_b64=b64(picture()),
        deps={
            "models": [{"name": model, "url": f"https://models.example/{state}link", "directory": "checkpoints"}],
            "customNodes": [{"pack": f"{state}pack", "classes": [node_class]}],
            "samples": [{"value": "in.png", "sha256": digest_of(SAMPLE), "size": len(SAMPLE)}],
        },
    )
    app, owner = App(state, published["id"]), bearer(key(state))
    path = f"/v1/apps/{app.id}"
    site.http.post(f"{path}/samples/{digest_of(SAMPLE)}", content=SAMPLE, headers=owner).raise_for_status()
    app.example = site.http.post(f"{path}/example-files", content=picture(), headers=owner).json()["id"]
    site.ok(f"{path}/examples", {"examples": [[app.example]]}, headers=owner)
    site.star(app.id, FAN)
    site.ok(f"{path}/report", {"reason": f"{state}reason"})
    return app


@pytest.fixture(scope="module")
def apps(shared_site):
    site = shared_site
    site.publish("Another", key=BOB, creator="Bob", tasks=["upscale"])
    apps = {state: publish(site, state) for state in ["ordinary", *NSFW, *UNLISTED]}
    site.ok(f"/v1/admin/apps/{apps['marked'].id}/nsfw", {"nsfw": True}, headers=ADMIN)
    site.delete(f"/v1/apps/{apps['unpublished'].id}", headers=bearer(key("unpublished"))).raise_for_status()
    site.ok(f"/v1/admin/apps/{apps['removed'].id}/takedown", {"reason": "removedreason"}, headers=ADMIN)
    site.ok("/v1/admin/creators/bannedmaker/ban", {"reason": "bannedreason"}, headers=ADMIN)
    site.ok(f"/v1/admin/apps/{apps['erased'].id}/erase", {"reason": "erasedreason"}, headers=ADMIN)
    return apps


class Visitor:
    def __init__(self, http, wants_nsfw):
        self.http = http
        self.wants_nsfw = wants_nsfw

    def ask(self, route, app, **query):
        """Call a route about an app, with all that the route could need to find it."""
        method, template = route.split()
        state = app.state
        names = {"models": f"{state}model.safetensors", "packs": f"{state}pack", "nodes": f"{state}node"}
        names |= {"dashboard": "thumbnail", "moderation": "thumbnail", "static": "site.css"}
        path = template.format(
            id=app.id,
            creator=f"{state}maker",
            handle=f"{state}maker",
            name=names.get(template.split("/")[1], f"{state}title-lighthouse"),
            example=app.example,
            rendition="still",
            sha256=digest_of(SAMPLE),
            digest=digest_of(SAMPLE),
            clearance=1,
            version=1,
        )
        fields = {"star_key": "a-passer-by", "reason": "why", "app": app.id}
        body = {"data": fields}
        if template == "/v1/sources":
            wanted = {"models": [{"name": names["models"]}], "classes": [names["nodes"]]}
            body = {"json": wanted | {"nsfw": self.wants_nsfw}}
        elif template == "/v1/advisories":
            body = {"json": {"apps": [{"id": app.id, "version": 1}]}}
        elif template.startswith("/v1/"):
            body = {"json": fields}
        query |= {"key": FAN, "nsfw": "1" if self.wants_nsfw else ""}
        return self.http.request(method, path, params=query, **(body if method == "POST" else {}))

    def search(self, route, app):
        state = app.state
        queries = [{}, {"sort": "trending"}, {"task": "upscale"}, {"tag": f"{state}tag"}, {"node": f"{state}node"}]
        queries += [{"model": f"{state}model.safetensors"}, {"creator": f"{state}maker"}]
        typed = ["lighthouse", state, f"{state}titel", f"{state}maker/{state}title-lighthouse", "upscale my photo"]
        queries += [{"q": words, "sort": "relevance"} for words in typed]
        takes_queries = route in ("GET /v1/apps", "GET /") or route.endswith("/suggestions")
        return [self.ask(route, app, **query) for query in (queries if takes_queries else [{}])]


@contextmanager
def visiting(site, creator_key=None, wants_nsfw=False):
    with signed_in(site, creator_key) as http:
        http.follow_redirects = False
        http.cookies.set("star_key", FAN)
        if creator_key:
            http.headers.update(bearer(creator_key))
        if wants_nsfw:
            http.cookies.set("nsfw", "1")
        yield Visitor(http, wants_nsfw)


def told(reply, app):
    """What a reply says of an app that its request did not."""
    sent = f"{reply.request.url} {reply.request.read().decode()}"
    received = f"{reply.headers} {reply.text}".lower()
    return [mark for mark in app.marks if mark in received and mark not in sent]


def test_every_route_is_classified():
    application = Litestar(route_handlers=ROUTERS, request_class=Request, openapi_config=None)
    real = [f"{method} {route.path_format}" for route in application.routes for method in route.methods]
    classified = routes(LISTS, BY_ADDRESS, PAGES, FEED, ADVISORIES, GUARDED, NO_APP)
    assert set(classified) == {route for route in real if not route.startswith("OPTIONS")}


@pytest.mark.parametrize("route", routes(LISTS))
def test_lists_name_nsfw_apps_only_on_request_and_unlisted_ones_never(shared_site, apps, route):
    never_nsfw = route.endswith(("/suggestions", ".xml"))
    for wants_nsfw in (True, False):  # in this order, so that a cache that mixes them up is caught
        shown = ["ordinary", *NSFW] if wants_nsfw and not never_nsfw else ["ordinary"]
        with visiting(shared_site, wants_nsfw=wants_nsfw) as visitor:
            for state, app in apps.items():
                replies = visitor.search(route, app)
                assert all(reply.status_code in (200, 404) for reply in replies)
                leaks = [(str(reply.url), told(reply, app)) for reply in replies if told(reply, app)]
                assert bool(leaks) == (state in shown), (state, wants_nsfw, leaks)


@pytest.mark.parametrize("route", routes(BY_ADDRESS, PAGES))
def test_an_unlisted_app_is_as_unknown_as_one_that_never_was(shared_site, apps, route):
    with visiting(shared_site, wants_nsfw=True) as visitor:
        for state in ["ordinary", *NSFW]:
            assert visitor.ask(route, apps[state]).status_code in (200, 303)
        unknown = visitor.ask(route, App("unknown", str(uuid.uuid4())))
        for state in UNLISTED:
            reply = visitor.ask(route, apps[state])
            assert (reply.status_code, told(reply, apps[state])) == (404, [])
            if route.split()[1].startswith("/v1/"):
                assert reply.text == unknown.text


@pytest.mark.parametrize("route", routes(PAGES))
def test_pages_and_their_files_ask_before_they_show_an_nsfw_app(shared_site, apps, route):
    with visiting(shared_site, wants_nsfw=True) as willing, visiting(shared_site) as visitor:
        for app in (apps[state] for state in NSFW):
            shown = willing.ask(route, app)
            assert told(shown, app) and "public" not in shown.headers["cache-control"]
            asked = visitor.ask(route, app)
            assert "This app is marked NSFW" in asked.text and told(asked, app) == []
            assert asked.status_code == (403 if route.endswith((".svg", ".json")) else 200)
        for viewer in (willing, visitor):
            beside = viewer.ask(route, apps["ordinary"])
            assert beside.is_success and [told(beside, apps[state]) for state in NSFW + UNLISTED] == [[]] * 6


def test_the_feed_flags_nsfw_apps_and_has_only_the_ids_of_unlisted_ones(shared_site, apps):
    reply = shared_site.get("/v1/changes")
    for state in UNLISTED:
        assert told(reply, apps[state]) == [apps[state].id]
    for state in NSFW:
        assert {change["app"]["nsfw"] for change in reply.json()["changes"] if change["id"] == apps[state].id} == {True}


def test_advisories_tell_what_became_of_an_app_and_nothing_else(shared_site, apps):
    with visiting(shared_site) as visitor:
        for state, app in apps.items():
            reply = visitor.ask(ADVISORIES, app)
            assert (len(reply.json()["advisories"]), told(reply, app)) == (int(state in UNLISTED), [])


@pytest.mark.parametrize("creator_key", [None, BOB], ids=["a stranger", "another creator"])
def test_the_other_routes_tell_nothing_of_anothers_app(shared_site, apps, creator_key):
    reading = [route for route in routes(NO_APP) if route.startswith("GET")]
    with visiting(shared_site, creator_key) as visitor:
        for app in (apps[state] for state in NSFW + UNLISTED):
            for route in routes(GUARDED):
                reply = visitor.ask(route, app)
                assert told(reply, app) == [], route
                asks_to_sign_in = 'type="password"' in reply.text
                if "{id}" in route:
                    assert reply.status_code in (303, 400, 401, 403, 404) or asks_to_sign_in, route
        for route in reading:
            reply = visitor.ask(route, apps["ordinary"])
            assert [told(reply, apps[state]) for state in NSFW + UNLISTED] == [[]] * 6, route
