import pytest

from registry.storage.search.lexemes import All, OneOf, Start
from registry.storage.search.planner import plan
from registry.storage.search.sample import LexemeSample


def apps(first, last):
    return (1 << last) - (1 << first)


HOLDERS = {
    "all": apps(0, 1_000),
    "half": apps(0, 500),
    "rare": apps(490, 510),
    "i:wa": apps(0, 500),
    "p:wan 1": apps(0, 200),
    "p:wan 2": apps(200, 400),
}
SAMPLE = LexemeSample(0, 100_000, 1_000, HOLDERS, sorted(HOLDERS))
WAN = All(["i:wa", Start("p:wan")])


@pytest.mark.parametrize(
    ("needs", "tsquery", "candidates"),
    [
        (["all"], "'all'", 100_000),
        (["all", "half", "rare"], "'rare' & 'half'", 1_000),
        (["half", "it's", "rare"], "'it''s' & 'rare'", 0),
        ([OneOf(["rare", All(["all", "half"])])], "('rare' | 'half')", 51_000),
        ([WAN], "'p:wan':*", 40_000),
        ([WAN, "rare"], "'rare' & 'i:wa'", 1_000),
    ],
    ids=["alone", "narrowing", "unseen", "either", "start", "start among few"],
)
def test_the_index_is_asked_for_what_narrows_more_than_it_costs(needs, tsquery, candidates):
    chosen = plan(needs, SAMPLE)
    assert (chosen.tsquery, chosen.candidates) == (tsquery, candidates)
