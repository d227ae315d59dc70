"""The operator's own pages, and a creator's way out."""

import zipfile

import pytest

from registry.storage.errors import SetupError
from registry.web.about_pages import read_pages
from tests.support.builders import ADA
from tests.support.forms import signed_in, text
from tests.web.test_browser_managing import Person

TERMS = "# Terms of *use*\r\n\r\nWrite to [us](mailto:legal@example.com). <script>alert(1)</script>\r\n"


@pytest.fixture
def site(start, tmp_path):
    (folder := tmp_path / "pages").mkdir()
    (folder / "terms.md").write_bytes(TERMS.encode("utf-8-sig"))
    (folder / "связь.md").write_text("See [the terms](/about/terms).")
    (folder / "notes.txt").write_text("private")
    return start(pages_dir=folder)


def test_each_page_is_served_and_linked_and_publishing_points_to_the_terms(site, start):
    terms = site.get("/about/terms").text
    assert '<a href="mailto:legal@example.com">' in terms and "&lt;script&gt;" in terms and terms.count("<h1") == 1
    assert "Связь See the terms" in text(site.get("/about/связь"))
    assert [site.get(f"/about/{name}").status_code for name in ("notes", "notes.txt", "..%2Fterms")] == [404] * 3
    for path in ("/", "/start", "/nowhere", f"/apps/{site.publish()['slug']}"):
        assert '<a href="/about/terms" dir="auto">Terms of use</a>' in site.get(path).text.partition("<footer>")[2]
    for registry, has_terms in ((site, True), (start(), False)):
        with signed_in(registry, ADA) as http:
            assert ("you accept this registry’s terms" in text(http.get("/publish"))) == has_terms


def test_a_page_in_another_encoding_is_refused_by_name(tmp_path):
    (tmp_path / "terms.md").write_bytes(TERMS.encode("utf-16"))
    with pytest.raises(SetupError, match=r"terms\.md is not in UTF-8"):
        read_pages(tmp_path)


@pytest.mark.browser
@pytest.mark.parametrize("code", ["en", "ru", "zh"])
def test_a_creator_reads_the_terms_takes_their_data_and_leaves(site, visit, code):
    site.publish()
    page = visit(site, locale=code)
    person = Person(page, code, "phone")
    page.goto("/start")
    person.look("start")
    page.locator("footer").get_by_role("link", name="Terms of use").click()
    person.look("terms")
    page.goto("/dashboard/account")
    person.field("key").first.fill(ADA)
    page.keyboard.press("Enter")
    person.sees("Delete your account")
    person.look("account")
    with page.expect_download() as download:
        person.press("Download", "link")
    assert "account.json" in zipfile.ZipFile(download.value.path()).namelist()
    person.press("Delete my account and my apps")
    assert site.names()
    person.field("sure").check()
    person.press("Delete my account and my apps")
    person.sees("Your account is deleted")
    person.look("account-deleted")
    assert site.names() == []
