"""The index in memory, against brute force, with more apps than a test could publish."""

import random
from itertools import islice

import pytest

from registry.services.search import wish_matches, wishes
from registry.services.search.word_matches import Search
from registry.storage.search.index import Entry, SearchIndex, Standing
from registry.storage.search.queries import Filters


def put(index, app, key=0, listed=True, wish_terms=(), size=None):
    index.forget(app)
    index.add(Entry(app, 1, [], "", "", "", list(wish_terms), size))
    index.place(Standing(app, listed, False, key, key, key, key, 1))


def test_apps_come_in_order_from_any_position_as_they_change():
    chance = random.Random(1)
    index, keys, sizes = SearchIndex(), {}, {}
    for _ in range(6_000):
        app, key = chance.randint(1, 3_000), chance.getrandbits(chance.choice([1, 3, 40]))
        if app in keys and chance.random() < 0.5:
            index.place(Standing(app, True, False, key, key, key, key, 1))
        else:
            sizes[app] = chance.choice([None, 0, chance.getrandbits(8)])
            put(index, app, key, size=sizes[app])
        keys[app] = key

    for most in (None, 0, 100, 255, 10**18):
        passing = [app for app in keys if most is None or (sizes[app] is not None and sizes[app] <= most)]
        expected = sorted(((keys[app], app) for app in passing), reverse=True)
        slots = index.listed(False, Filters(max_bytes=most))
        assert list(index.ranked(slots, "score")) == expected
        for after in [*chance.sample(expected, 20), (2**50, 1), (1, 2**50), (0, 0)]:
            assert list(islice(index.ranked(slots, "score", after), 90)) == [p for p in expected if p < after][:90]


@pytest.mark.parametrize("text", ["zebra", "upscale my anime portrait", "purple monkey sunday dishwasher"])
def test_a_wish_ranks_every_listed_app_by_its_score_however_many_unlisted_ones_fit(text):
    chance = random.Random(2)
    wish = wishes.understand(text)
    probes = wish.probes
    index, listed = SearchIndex(), {}
    for app in range(1, 2_000):
        met = chance.getrandbits(len(probes)) & chance.getrandbits(len(probes))
        terms = {term for bit, probe in enumerate(probes) if met >> bit & 1 for term in probe}
        key, is_listed = chance.randrange(4), app > 1_000
        put(index, app, key, is_listed, terms)
        if is_listed:
            listed[key, app] = sum(1 << bit for bit, probe in enumerate(probes) if terms & {*probe})

    shares = [sum(met >> bit & 1 for met in listed.values()) / len(listed) for bit in wish.text_probes]
    score = wishes.Scoring(wish, shares).score
    expected = sorted((app for app in listed if score(listed[app])), key=lambda app: (score(listed[app]), app))[::-1]
    found = wish_matches._candidates(index, Search("score", True, Filters(), False, 24), wish)
    assert [candidate.position for candidate in found] == expected and len(expected) > 100
