"""A team keeps its staging registry private, lets CI publish to it, and promotes a version, on real processes."""

import httpx

from tests.release import released
from tests.support.processes import as_json, comfy_apps, failure, serve
from tests.support.site import wait_until


def test_from_a_private_staging_registry_to_a_public_one(new_database, tmp_path):
    def server(name, **more):
        return {"COMFY_APPS_DATABASE_URL": new_database(False), "COMFY_APPS_DATA_DIR": str(tmp_path / name), **more}

    def user(name, registry, **more):
        home = {"XDG_CONFIG_HOME": str(tmp_path / name), "COMFYUI_MCP_APPS_DIR": str(tmp_path / name / "apps")}
        return {**home, "COMFY_APPS_REGISTRY": registry, **more}

    operator, logs = server("staging", COMFY_APPS_ACCESS="private"), [tmp_path / "a.log", tmp_path / "b.log"]
    source = released.copy_of("sources", tmp_path / "sources") / "card.png"
    with serve(logs[0], "--workers", 2, env=operator) as staging, serve(logs[1], env=server("public")) as public:
        tokens = {
            name: comfy_apps("admin", "token", "add", name, "--scope", scope, env=operator).stdout.strip()
            for name, scope in {"owner": "publish", "ci": "publish", "colleague": "read"}.items()
        }
        comfy_apps("login", input=tokens["owner"], env=(owner := user("owner", staging.url)))
        app = as_json("publish", source, "--creator", "North", "--license", "MIT", env=owner)
        ci_key = as_json("key", "add", "--scope", "publish", "--app", app["slug"], env=owner)["key"]

        ci = user("ci", staging.url, COMFY_APPS_TOKEN=tokens["ci"], COMFY_APPS_CREATOR_KEY=ci_key)
        built = as_json("publish", source, "--id", app["id"], "--tag", "card", "--changelog", "From CI", env=ci)
        colleague = {"env": user("colleague", f"{staging.url}/t/{tokens['colleague']}")}
        assert as_json("install", app["slug"], "--yes", **colleague)["version"] == built["version"] == 2

        promoted = as_json("promote", f"{app['slug']}@2", "--to", public.url, env=owner)
        card = public.app(app["id"])
        assert (promoted["sha256"], card["version"], card["tags"]) == (built["sha256"], 2, ["card"])
        assert (card["license"], card["has_thumbnail"], card["slug"]) == ("MIT", True, app["slug"])
        assert "owns nothing" in failure("key", "list", "--registry", public.url, env=ci)

        comfy_apps("admin", "token", "revoke", "colleague", env=operator)
        listing = f"{colleague['env']['COMFY_APPS_REGISTRY']}/v1/apps"
        wait_until(lambda: {httpx.get(listing, trust_env=False).status_code for _ in range(8)} == {401})
        assert "access token" in failure("search", **colleague)
        assert as_json("search", env=ci)["apps"][0]["id"] == app["id"]
    assert not any(secret in log.read_text() for log in logs for secret in (*tokens.values(), ci_key))
