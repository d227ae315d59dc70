"""A seeded month on the registry's own clock, with default limits: honest use, and then waves of spam.

The measure of harm is a comparison with counting every event. Run it with `-s` to see the figures.
"""

import random
from collections import Counter

from registry.services.operations import integrity, upkeep
from registry.storage.engagement import DAY
from tests.support.crowd import BEHIND_A_PROXY, act, grid, publish
from tests.support.site import ADMIN

CLASSROOM = "198.51.100.200"
CLASS_DAYS = (11, 18, 25)
PUPILS = 30
PAGE = 24


class Month:
    """Forty creators, 150 visitors at addresses of their own, and a class that meets once a week."""

    def __init__(self, site):
        self.site = site
        self.chance = random.Random(29)
        self.apps = []
        self.class_apps = []
        self.events = {}  # each that was sent, with its app's slug, its points and its day
        self.day = 0

    def live(self):
        for self.day in range(1, 31):
            self.site.advance(DAY)
            self.site.call(upkeep.prune)
            if self.day <= 20:
                self._publish_two()
            for _ in range(40):
                visitor = self.chance.randrange(150)
                self._use(self._favourite(), f"visitor-{visitor}", f"192.0.2.{visitor}")
            if self.day in CLASS_DAYS:
                self._hold_class()

    def _publish_two(self):
        for _ in range(2):
            n = len(self.apps)
            self.apps.append(publish(self.site, f"Portrait style {n}", f"Creator {n}", f"198.51.100.{n}"))

    def _favourite(self):
        weights = [1 / (place + 3) for place in range(len(self.apps))]
        return self.chance.choices(self.apps, weights)[0]

    def _hold_class(self):
        for n in range(PUPILS):
            self._use(self._favourite(), f"pupil-{n}", CLASSROOM)
            if self.day == CLASS_DAYS[1]:
                self.class_apps.append(publish(self.site, f"Homework {n}", f"Pupil {n}", CLASSROOM))
        for n, app in enumerate(self.class_apps):  # they show their work to their families
            self._use(app, f"family-{n}", f"2001:db8:{n + 1}::1")

    def _use(self, app, person, address):
        act(self.site, "ran", app, person, address)
        self.events["ran", app["id"], person, self.day] = (app["slug"], 1, self.day)
        if self.chance.random() < 0.25:
            act(self.site, "star", app, person, address)
            self.events.setdefault(("star", app["id"], person), (app["slug"], 3, self.day))

    def points_since(self, first_day):
        points = Counter()
        for slug, worth, day in self.events.values():
            if day >= first_day:
                points[slug] += worth
        return points


def first_pages(site):
    def listed(**query):
        return [card["slug"] for card in site.page(**query)["apps"]]

    return {
        "home": grid(site)[0],
        "trending": listed(sort="trending"),
        "stars": listed(sort="stars"),
        "search": listed(q="portrait", sort="relevance"),
        "the panel's search": listed(q="portrait", sort="trending"),
    }


def wave(site, name, addresses, keys, is_one_graph):
    """Fresh keys publish apps that advertise one link. Then each address stars four of them ten times."""
    apps = []
    for n in range(keys):
        text = name if is_one_graph else None
        about = f"Get more at https://{name}.example/offer"
        address = addresses[n % len(addresses)]
        apps.append(publish(site, f"Portrait {name} {n}", f"{name} {n}", address, text, description=about))
    for place, address in enumerate(addresses):
        targets = apps if len(addresses) == 1 else (apps + apps)[place + 1 : place + 5]
        for app in targets:
            for n in range(10):
                act(site, "star", app, f"bot-{place}-{n}", address)
    return apps


def places_taken(site, apps):
    slugs = {app["slug"] for app in apps}
    return {name: len(slugs.intersection(page)) for name, page in first_pages(site).items()}


def clear_the_largest_wave(site):
    waves = site.get("/v1/admin/waves", headers=ADMIN).raise_for_status().json()["waves"]
    largest = max((found for found in waves if found["sign"] == "link"), key=lambda found: found["app_count"])
    members = site.get("/v1/admin/wave", params={"wave": largest["id"]}, headers=ADMIN).json()["apps"]
    body = {"apps": [member["app"]["id"] for member in members], "ban": True, "reason": "spam"}
    site.ok("/v1/admin/clearances", body, headers=ADMIN)


def test_honest_use_is_unharmed_and_waves_get_nowhere(start):
    site = start(**BEHIND_A_PROXY)
    month = Month(site)
    month.live()  # any refusal fails the test

    cards = site.everything()
    assert len(cards) == 40 + PUPILS
    all_time = month.points_since(0)
    assert +Counter({card["slug"]: card["score"] for card in cards}) == month.points_since(24)
    popularity = dict(site.sql("SELECT slug, popularity FROM apps JOIN ranks ON app = number"))
    assert +Counter(popularity) == all_time
    honest = first_pages(site)
    print(f"\n{len(month.events)} honest events on {len(cards)} apps all count")
    assert len(honest["home"]) == PAGE and honest["home"][:10] == honest["trending"][:10]
    print("home has", len(set(honest["home"]) & set(honest["trending"])), "of trending's first page")

    from_one = wave(site, "alpha", ["203.0.113.200"], keys=12, is_one_graph=False)
    print("from 1 address:", places_taken(site, from_one))
    assert first_pages(site) == honest

    from_twenty = wave(site, "beta", [f"203.0.113.{n}" for n in range(20)], keys=20, is_one_graph=True)
    taken = places_taken(site, from_twenty)
    print("from 20 addresses:", taken)
    assert taken["home"] == 1
    clear_the_largest_wave(site)
    assert first_pages(site) == honest
    assert site.call(integrity.verify, lambda *_: None).problems == []
