"""People at many addresses, who reach a registry through its trusted proxy on loopback."""

import html
import re

from . import builders

BEHIND_A_PROXY = {"rate_limits": True, "trusted_proxies": "127.0.0.1"}


def via(address):
    return {"x-forwarded-for": address}


def graph(text, seed=7):
    nodes = builders.prompt()
    nodes["6"]["inputs"]["text"] = text
    nodes["3"]["inputs"]["seed"] = seed
    return nodes


def try_publish(site, name, creator, address, text=None, **parts):
    """Each app has a graph of its own, unless it is given another's `text`."""
    nodes = graph(text or name.replace(" ", "_"))
    body = builders.request(name, key=builders.key(creator), creator=creator, prompt=nodes, **parts)
    return site.post("/v1/apps", body, headers=via(address))


def publish(site, *arguments, **parts):
    return try_publish(site, *arguments, **parts).raise_for_status().json()


def act(site, action, app, star_key, address):
    site.ok(f"/v1/apps/{app['id']}/{action}", {"star_key": star_key}, headers=via(address))


def grid(site, path="/"):
    """Return the slugs on a page of the site, and where its "More apps" leads."""
    text = site.get(path).raise_for_status().text
    slugs = list(dict.fromkeys(re.findall(r'href="/apps/([\w-]+/[\w-]+)"', text)))
    more = re.search(r'rel="next" href="([^"]*)"', text)
    return slugs, more and html.unescape(more[1])


def whole_grid(site, path="/"):
    slugs = []
    while path:
        page, path = grid(site, path)
        slugs += page
    return slugs
