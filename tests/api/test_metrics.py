import pytest

from tests.support.site import ADMIN, bearer, with_token


def behind_proxy(address):
    return {"x-forwarded-for": address}


def test_metrics_are_for_private_addresses_and_moderators(start):
    site = start(trusted_proxies="127.0.0.1")
    for address in ("10.1.2.3", "192.168.0.9", "::1", "fd00::5", "::ffff:172.16.0.1"):
        assert site.get("/metrics", headers=behind_proxy(address)).status_code == 200
    for address in ("203.0.113.9", "2001:db8::1", "10.0.0.1, 203.0.113.9", "nonsense"):
        assert site.get("/metrics", headers=behind_proxy(address)).status_code == 403
    public = behind_proxy("203.0.113.9")
    for token in (ADMIN, with_token(site.token("mod", "moderate"))):
        assert site.get("/metrics", headers=public | token).status_code == 200
    for token in (bearer("a guess"), with_token(site.token("ci", "publish"))):
        assert site.get("/metrics", headers=public | token).status_code == 403


@pytest.mark.parametrize("header", ["x-forwarded-for", "x-real-ip", "forwarded"])
def test_a_proxy_that_is_not_trusted_does_not_pass_for_a_private_address(shared_site, header):
    assert shared_site.get("/metrics").status_code == 200
    assert shared_site.get("/metrics", headers={header: "127.0.0.1"}).status_code == 403


def test_a_private_registry_gives_its_metrics_to_a_moderators_bearer_token(start):
    site = start(access="private")
    assert site.get("/metrics").status_code == 401
    assert site.get("/metrics", headers=ADMIN).status_code == 200
