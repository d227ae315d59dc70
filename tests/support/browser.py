"""Real Chromium, which can reach loopback only."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from .shared import ROOT

SIZES = {"phone": {"width": 360, "height": 740}, "desktop": {"width": 1360, "height": 900}}
_FLAGS = [
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "Chromium is not installed: use the Make target"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def findings(page, within="html", impacts=("minor", "moderate", "serious", "critical")):
    page.evaluate((ROOT / ".tools/node_modules/axe-core/axe.min.js").read_text())
    violations = page.evaluate("within => axe.run(within, {preload: false})", within)["violations"]
    return [(v["id"], v["nodes"][0]["html"]) for v in violations if v["impact"] in impacts]


def serious_findings(page, within="html"):
    return findings(page, within, ("serious", "critical"))
