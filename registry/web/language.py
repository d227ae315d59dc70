"""This module picks the language that a browser asks for, and gives its messages, numbers and dates."""

import gettext
import io
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from babel import Locale, dates, lists, numbers, units
from babel.messages import mofile, pofile
from markupsafe import Markup

from ..services.search.language import vocabulary
from ..storage.engagement import DAY

NAMES = {"en": "English", "ru": "Русский", "zh": "中文"}
DEFAULT = "en"
CATALOGUES = Path(__file__).parent / "locales"

_LOCALES = {"en": "en_GB"}  # the messages' spelling
_OFFER = re.compile(r"([a-z]+)[\w-]*(?:;q=([01](?:\.[0-9]{0,3})?))?")
_SIZES = (("terabyte", 1e12), ("gigabyte", 1e9), ("megabyte", 1e6), ("kilobyte", 1e3))


@lru_cache(maxsize=256)
def negotiate(accept_language: str) -> str:
    """Return the first of the site's languages to which a browser gives its highest weight."""
    best = DEFAULT
    best_weight = 0.0
    for offer in accept_language.lower().replace(" ", "").split(","):
        match = _OFFER.fullmatch(offer)
        if match is None or match[1] not in NAMES:
            continue
        weight = float(match[2] or 1)
        if weight > best_weight:
            best = match[1]
            best_weight = weight
    return best


def messages(language: str) -> dict[str, Callable[..., Markup]]:
    """Return the templates' `_` and `ngettext`. A message is trusted HTML, and what is put into it is escaped.

    Jinja's own extension does the same at several times the cost.
    """
    catalogue = _catalogue(language)

    @cache
    def look_up(message: str) -> Markup:
        return Markup(catalogue.gettext(message))

    def translate(message: str, **values: object) -> Markup:
        return look_up(message) % values if values else look_up(message)

    def plural(one: str, many: str, number: int, **values: object) -> Markup:
        return Markup(catalogue.ngettext(one, many, number)) % {"num": _whole(number, language), **values}

    return {"_": translate, "ngettext": plural}


def filters(language: str) -> dict[str, Callable[..., Any]]:
    """Return the templates' filters that depend on the language."""
    return {
        "count": lambda number: _count(number, language),
        "number": lambda number: numbers.format_decimal(number, "#,##0.######", locale=_locale(language)),
        "size": lambda size: _size(size, language),
        "date": lambda seconds: date(seconds // DAY, language),
        "wait": lambda seconds: _wait(seconds, language),
        "listed": lambda items: lists.format_list(list(items), locale=_locale(language)),
        "task_title": lambda name: _task_title(name, language),
    }


def _task_title(name: str, language: str) -> str:
    task = vocabulary.tasks().get(name)
    return task.titles[language] if task else name


@lru_cache(maxsize=4_096)
def date(day: int, language: str) -> str:
    return dates.format_date(datetime.fromtimestamp(day * DAY, UTC), locale=_locale(language))


def _catalogue(language: str) -> gettext.NullTranslations:
    """Load a language's messages. They are compiled here, so that no built file can be out of date."""
    if language == DEFAULT:
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    with (CATALOGUES / f"{language}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


@cache
def _locale(language: str) -> Locale:
    return Locale.parse(_LOCALES.get(language, language))


@lru_cache(maxsize=4_096)
def _whole(number: int, language: str) -> str:
    return numbers.format_decimal(number, locale=_locale(language))


@lru_cache(maxsize=4_096)
def _count(number: int, language: str) -> str:
    if number < 10_000:
        return _whole(number, language)
    return numbers.format_compact_decimal(number, fraction_digits=1, locale=_locale(language))


@lru_cache(maxsize=4_096)
def _size(size: int, language: str) -> str:
    unit, scale = next((step for step in _SIZES if size >= step[1]), _SIZES[-1])
    decimals = 1 if scale >= 1e9 else 0
    amount = round(size / scale, decimals)
    if size:  # only nothing is shown as 0
        amount = max(amount, 1)
    return units.format_unit(amount, f"digital-{unit}", "short", locale=_locale(language))


def _wait(seconds: int, language: str) -> str:
    """Return a wait in words, such as "in 30 minutes". It is rounded up, so that it is never too early."""
    step = max((unit for unit in (60, 3_600, DAY) if unit <= seconds), default=1)
    wait = timedelta(seconds=math.ceil(seconds / step) * step)
    return dates.format_timedelta(wait, threshold=1, add_direction=True, locale=_locale(language))
