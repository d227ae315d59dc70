"""The release stored half of a surrogate pair as its JSON escape, which strict parsers refuse."""

import msgspec

from tests.release import released
from tests.support.site import sql

STORED, MENDED = r'"\ud800\udbff \\ud800 \\\udc00"', "\ufffd\ufffd \\ud800 \\\ufffd"


def test_migrating_mends_cards_and_details_without_their_bundles(start, new_database):
    released.load_rows(url := new_database(migrated=False))
    sql(url, "UPDATE versions SET pricing = $1 WHERE pricing IS NOT NULL", STORED)
    sql(url, """UPDATE cards SET card = replace(card, '{"credits":2.5}', $1)""", STORED)
    sql(url, """UPDATE versions SET detail = replace(detail, '"a lighthouse"', $1)""", STORED)
    site = start(database_url=url)
    cards = msgspec.json.decode(site.get("/v1/apps").content)["apps"]
    assert [card["pricing"] for card in cards if card["pricing"]] == [MENDED]
    details = [msgspec.json.decode(site.get(f"/v1/apps/{card['id']}").content)["app"] for card in cards]
    assert MENDED in [item.get("default") for detail in details for item in detail["inputs"]]
    assert site.sql("SELECT DISTINCT CAST(pricing AS jsonb) #>> '{}' FROM versions WHERE pricing > ''") == [(MENDED,)]
