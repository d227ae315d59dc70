import re

import pytest
from babel.messages import extract, pofile

from registry.web import language
from tests.support.builders import ADA
from tests.support.site import bearer

OTHERS = [code for code in language.NAMES if code != language.DEFAULT]


def reading(code):
    return {"accept-language": code}


@pytest.fixture(scope="module")
def messages():
    found = extract.extract_from_dir(
        language.CATALOGUES.parent, [("templates/**.html", "jinja2")], {"templates/**.html": {"silent": "false"}}
    )
    return {message if isinstance(message, str) else message[:2] for _, _, message, _, _ in found}


@pytest.mark.parametrize("code", OTHERS)
def test_no_message_is_untranslated_or_stale(messages, code):
    def marks(text):
        return sorted(re.findall(r"%\(\w+\)s|%|<[^>]*>|[\"<>&]", text))

    with (language.CATALOGUES / f"{code}.po").open("rb") as file:
        catalogue = pofile.read_po(file, abort_invalid=True)
    assert "model-written" in catalogue.header_comment and not catalogue.obsolete
    assert {message.id for message in catalogue if message.id} == messages and len(messages) > 100
    for message in (message for message in catalogue if message.id):
        source, forms = (message.id[1], message.string) if message.pluralizable else (message.id, [message.string])
        assert not message.fuzzy and len(forms) == (catalogue.num_plurals if message.pluralizable else 1)
        assert all(re.search("[а-я一-鿿]", form) and marks(form) == marks(source) for form in forms), source


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("", "en"),
        ("ru-RU,ru;q=0.9,en;q=0.8", "ru"),
        ("de, zh-Hant-TW;q=0.7, en;q=0.3", "zh"),
        ("en;q=0.2, RU", "ru"),
        ("ru;q=0", "en"),
        ("zh;q=nan,*,;;,rus", "en"),
    ],
)
def test_the_language_follows_the_browser(header, chosen):
    assert language.negotiate(header) == chosen


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("en", "1 star|2 stars|11 stars|1,021 stars|12.3k|2.5 GB|335 MB|15 Jan 2027|in 30 minutes|in 2 minutes"),
        (
            "ru",
            "1 звезда|2 звезды|11 звёзд|1 021 звезда|"
            "12,3 тыс.|2,5 ГБ|335 МБ|15 янв. 2027 г.|через 30 минут|через 2 минуты",
        ),
        ("zh", "1 次收藏|2 次收藏|11 次收藏|1,021 次收藏|1.2万|2.5 GB|335 MB|2027年1月15日|30分钟后|2分钟后"),
    ],
)
def test_plurals_numbers_sizes_and_dates(code, expected):
    plural, write = language.messages(code)["ngettext"], language.filters(code)
    written = [plural("%(num)s star", "%(num)s stars", count) for count in (1, 2, 11, 1_021)]
    asked = [("count", 12_345), ("size", 2_500_000_000), ("size", 334_641_190), ("date", 1_800_014_400)]
    written += [write[name](value) for name, value in [*asked, ("wait", 1_800), ("wait", 61)]]
    assert re.sub(r"\s", " ", "|".join(written)) == expected


def test_caches_keep_the_languages_apart_and_a_choice_holds(site, monkeypatch):
    monkeypatch.setattr("registry.api.http.page_cache._SECONDS", 3_600)
    translations = {"ru": {"name": "Портреты", "description": "Рисует **лица**."}, "zh-CN": {"name": "人像"}}
    app = site.publish(description="Makes faces.", tasks=["upscale"], translations=translations)
    page = f"/apps/{app['slug']}"
    for path in ("/", page, f"{page}/graph", "/creators/ada", "/nodes/KSampler"):
        replies = {code: site.get(path, headers=reading(code)) for code in language.NAMES}
        for (code, reply), name in zip(replies.items(), ["Portrait Studio", "Портреты", "人像"], strict=True):
            assert f'<html lang="{code}">' in reply.text and name in reply.text
            assert reply.headers["vary"] == "accept-encoding, accept-language, cookie"
            assert reply.headers["cache-control"] == (
                "public, max-age=0, s-maxage=10" if code == "en" else "private, no-cache"
            )
            held = {"if-none-match": replies["ru"].headers["etag"]}
            assert site.get(path, headers=reading(code) | held).status_code == (304 if code == "ru" else 200)
    russian, chinese = (site.get(page, headers=reading(code)).text for code in OTHERS)
    for words in ('lang="ru" dir="auto"><p>Рисует <strong>лица', "Форма запуска", "3 класса узлов", "Увеличение"):
        assert words in russian
    assert 'lang="zh" dir="auto">人像' in chinese and 'lang="" dir="auto"><p>Makes faces.' in chinese

    assert site.http.post("/choices", data={"language": "zh", "back": "/?q=a"}).headers["location"] == "/?q=a&lang=zh"
    assert "所需资源" in site.get(page, headers=reading("ru")).text
    for elsewhere in ("//e.example", "/\\e.example", "https://e.example", "/\t/e.example", "/a\r\nx: y", "/я"):
        assert site.http.post("/choices", data={"language": "en", "back": elsewhere}).headers["location"] == "/"
    assert site.http.post("/choices", data={"language": "x; y"}).status_code == 400
    site.delete(f"/v1/apps/{app['id']}", headers=bearer(ADA))
    assert "Не найдено" in site.get(page, headers={"cookie": "language=ru"}).text


def test_refusals_are_in_the_visitors_language_and_give_the_wait_in_words(start):
    site = start(rate_limits=True, report_limit="2/3600")
    report = f"/apps/{site.publish()['slug']}/report"
    blank = site.http.post(report, data={"reason": " \n\u3000"}, headers=reading("ru"))
    assert blank.status_code == 400 and "Напишите, что не так" in blank.text
    assert [site.http.post(report, data={"reason": reason}).status_code for reason in "ab"] == [303, 303]
    for code, wait in (("en", "in 30 minutes"), ("ru", "через 30 минут"), ("zh", "30分钟后")):
        refused = site.http.post(report, data={"reason": "c"}, headers=reading(code))
        assert refused.status_code == 429 and wait in refused.text and "1800" not in refused.text
