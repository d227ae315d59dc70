"""Nobody fills the home page, and paging from it still reaches every app once."""

from tests.support.crowd import BEHIND_A_PROXY, act, grid, publish, whole_grid


def slugs(apps):
    return [app["slug"] for app in apps]


def test_shares_copies_and_featured_apps(start):
    site = start(**BEHIND_A_PROXY)
    chosen = publish(site, "Chosen", "Ada", "198.51.100.1")
    original = publish(site, "Original", "Bob", "198.51.100.2", text="a lighthouse")
    prolific = [publish(site, f"Prolific {n}", "Cy", f"192.0.2.{n}") for n in range(20)]
    one_network = [publish(site, f"Wave {n}", f"Key {n}", f"2001:db8::{n + 1}") for n in range(10)]
    copies = [publish(site, f"Copy {n}", f"Copier {n}", f"203.0.113.{n}", text=f"A lighthouse {n}") for n in range(5)]
    act(site, "star", copies[0], "a-fan", "198.51.100.3")
    site.sql("UPDATE apps SET featured = true WHERE id = $1", chosen["id"])

    shares = one_network[:-5:-1] + prolific[:-4:-1]
    assert grid(site)[0] == slugs([chosen, original, *shares])
    assert grid(site, "/?sort=new")[0] == slugs([*shares, original, chosen])
    everything = sorted(slugs(site.everything()))
    for path in ("/", "/?sort=new", "/?sort=stars", "/?cursor=nonsense"):
        assert sorted(whole_grid(site, path)) == everything, path
    assert len(grid(site, "/creators/cy")[0]) == 20


def test_the_operators_own_apps_fill_the_places_that_are_left(start):
    site = start(**BEHIND_A_PROXY)
    visitor = publish(site, "By a visitor", "Bob", "198.51.100.2")
    own = [publish(site, f"Template {n}", "Operator", "127.0.0.1") for n in range(25)]
    first_page, more = grid(site)
    assert first_page == slugs([*own[:1:-1], visitor])
    assert grid(site, more) == (slugs([own[1], own[0]]), None)
