import pytest

from tests.support.browser import SIZES, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a new visitor's tab on a registry, by default on a phone. Errors and requests elsewhere are `problems`."""
    contexts = []

    def visit(site, **options):
        contexts.append(browser.new_context(base_url=site.url, **{"viewport": SIZES["phone"]} | options))
        page = contexts[-1].new_page()
        page.problems = []
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("request", lambda request: request.url.startswith(site.url) or page.problems.append(request.url))
        return page

    yield visit
    for context in contexts:
        context.close()
