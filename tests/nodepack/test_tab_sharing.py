"""The tab's Share view and the desk's list, in a real ComfyUI."""

import pytest
from playwright.sync_api import expect

from tests.support.desk import manage, paired, publish
from tests.support.tab import look, open_tab, press

pytestmark = pytest.mark.parametrize("comfy_server", [pytest.param("real", marks=pytest.mark.comfyui)], indirect=True)


def test_the_tab_shares_pairs_revokes_and_offers_the_phones_list(comfy, page, request):
    request.addfinalizer(lambda: manage(comfy, "stop"))
    painter = comfy.add_painter()
    comfy.add_joiner()
    wanted = publish(comfy.site, "reaching")
    tab = open_tab(page)
    press(tab, "Share")
    tab.get_by_label("Painter").check()
    tab.get_by_text("Network", exact=True).click()
    tab.get_by_label("Listen on").select_option("127.0.0.1")
    tab.get_by_label("Port").fill("0")
    look(page, "share-start")
    press(tab, "Start sharing", "Pair my phone")
    expect(tab.get_by_alt_text("QR code of the link")).to_be_visible()

    with paired(tab.get_by_label("Link", exact=True).input_value(), "<b>Ada's") as phone:
        assert [app["id"] for app in phone.get("/apps").json()["apps"]] == [painter.id]
        phone.post(f"/apps/{painter.id}/run").raise_for_status()
        phone.post("/desk", json={"ref": wanted["id"]}).raise_for_status()
        expect(tab.locator("li", has_text="<b>Ada's")).to_contain_text("My phone")
        look(page, "share")
        tab.get_by_label("Paid runs").fill("4")
        press(tab, "Set the allowance")
        expect(tab.get_by_text("spend your credits: 4")).to_be_visible()
        press(tab, "Revoke “<b>Ada's”")
        expect(tab.get_by_text("is no longer paired")).to_be_visible()
        assert phone.get("/apps").status_code == 401

    press(tab, "Stop sharing")
    expect(tab.get_by_role("button", name="Start sharing")).to_be_visible()
    press(tab, "‹ Back")
    look(page, "desk-list")
    press(tab, "Review and install", "Install", "Allow and install")
    expect(tab.get_by_text(f"“{wanted['name']}” is installed.")).to_be_visible()
    assert comfy.http.get("/comfy_apps/desk").json() == {"apps": []}
