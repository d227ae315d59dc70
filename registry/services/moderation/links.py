"""Finds the links in an app's text that could tie it to other apps."""

import re

_LINK = re.compile(r"(?:https?://|\bwww\.)([a-z0-9][a-z0-9.-]{0,250}\.[a-z0-9-]{2,63})(?::\d+)?((?:/[\w@+.~%-]+){0,2})")

# Honest apps link to the same models, papers, licences and manuals all the time.
_NO_SIGN = (
    "huggingface.co",
    "hf.co",
    "hf-mirror.com",
    "civitai.com",
    "modelscope.cn",
    "openmodeldb.info",
    "comfy.org",
    "comfyanonymous.github.io",
    "arxiv.org",
    "creativecommons.org",
    "opensource.org",
    "wikipedia.org",
)
_NO_SIGN_PAGES = ("github.com/comfyanonymous/", "github.com/comfy-org/")

# On these sites, the path says whose page it is.
_SHARED_SITES = (
    "github.com",
    "gitlab.com",
    "youtube.com",
    "youtu.be",
    "bilibili.com",
    "discord.com",
    "discord.gg",
    "t.me",
    "x.com",
    "twitter.com",
    "instagram.com",
    "reddit.com",
    "patreon.com",
    "ko-fi.com",
    "linktr.ee",
    "bit.ly",
    "tinyurl.com",
)
_NOBODYS_PAGES = ("youtube.com/watch",)  # only the query tells them apart


def telling_links(text: str) -> set[str]:
    """Return the sites that a text links to. On a site that many people share, the page stands for the site."""
    found = set()
    for host, path in _LINK.findall(text.lower()):
        site = host.removeprefix("www.")
        page = site + path.rstrip(".")
        if _is_among(site, _NO_SIGN) or page.startswith(_NO_SIGN_PAGES) or page in _NOBODYS_PAGES:
            continue
        if _is_among(site, _SHARED_SITES):
            found.add(page)
        else:
            found.add(site)
    return found


def _is_among(site: str, domains: tuple[str, ...]) -> bool:
    return any(site == domain or site.endswith(f".{domain}") for domain in domains)
