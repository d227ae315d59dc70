"""What programs may rely on. A name or parameter may be added here, and never removed, renamed or moved."""

import dataclasses
import inspect

import pytest

from registry import client, local

SIGNATURES = {
    "client.creator_key": "registry=",
    "client.star_key": "",
    "client.Advisory.sentence": "app_name",
    "client.make_bundle": "manifest prompt workflow=",
    "client.RegistryClient": "url= *token=",
    "client.RegistryClient.account": "creator_key",
    "client.RegistryClient.aclose": "",
    "client.RegistryClient.add_key": "new_key creator_key *scope= *apps= *name=",
    "client.RegistryClient.edit": "ref creator_key *name= *description=",
    "client.RegistryClient.set_thumbnail": "ref picture creator_key",
    "client.RegistryClient.public_samples": "ref creator_key",
    "client.RegistryClient.withdraw_samples": "ref creator_key",
    "client.RegistryClient.at": "url",
    "client.RegistryClient.download": "ref *progress=",
    "client.RegistryClient.get": "ref",
    "client.RegistryClient.own_apps": "creator_key",
    "client.RegistryClient.publish": "bundle *creator_key *creator_name= *thumbnail= *tags= *license= *changelog= "
    "*nsfw= *version= *progress= *tasks= *examples= *after_version=",
    "client.RegistryClient.set_examples": "ref examples creator_key",
    "client.RegistryClient.ran": "ref star_key=",
    "client.RegistryClient.report": "ref reason=",
    "client.RegistryClient.restore": "ref creator_key",
    "client.RegistryClient.revoke_key": "key_id creator_key",
    "client.RegistryClient.search": "q= *sort= *creator= *handle= *tag= *model= *node= *output= *nsfw= *limit= "
    "*cursor= *task= *max_gb= *credits= *reach= *featured=",
    "client.RegistryClient.advisories": "pairs",
    "client.RegistryClient.star": "ref star_key",
    "client.RegistryClient.starred": "ref star_key",
    "client.RegistryClient.unpublish": "ref creator_key",
    "client.RegistryClient.unstar": "ref star_key",
    "client.RegistryClient.versions": "ref",
    "client.RegistryClient.yank": "ref version creator_key *undo=",
    "local.find_update": "client app",
    "local.install": "client store ref *allow_reach=",
    "local.missing": "needs object_info",
    "local.pack": "*sources *name= *description= *app_id= *creator_name= *hide_workflow= *thumbnail= *object_info= "
    "*comfyui=",
    "local.publish": "client *sources *name= *description= *app_id= *creator_name= *hide_workflow= *thumbnail= *tags= "
    "*license= *changelog= *nsfw= *reset_form= *object_info= *comfyui= *progress= *models= *with_samples= "
    "*hashing= *tasks= *vram_gb= *examples=",
    "local.plan_setup": "app *comfyui *progress=",
    "local.run_setup": "plan *comfyui *allow= *progress=",
    "local.Plan.as_json": "",
    "local.PlanItem.as_json": "",
    "local.run": "app values= *comfyui *masks= *out= *dry= *report= *progress= *store= *allow_reach=",
    "local.AppStore": "root=",
    "local.AppStore.add": "bundle thumbnail=",
    "local.AppStore.apps": "",
    "local.AppStore.get": "ref",
    "local.AppStore.install": "download *upgrade= *pin= *allow_reach=",
    "local.AppStore.remove": "ref",
    "local.AppStore.set_disabled": "ref disabled",
    "local.ComfyUI": "url=",
    "local.ComfyUI.aclose": "",
    "local.ComfyUI.object_info": "classes=",
    "local.LocalApp.bundle": "",
    "local.LocalApp.thumbnail": "",
    "local.Packed.save": "folder",
}
FIELDS = {
    client.Account: "creator_id handles keys ban_reason stored_bytes quota_bytes",
    client.App: "id slug name description creator version hide_workflow nsfw hosted_only pricing stars runs score "
    "created_at updated_at sha256 has_thumbnail handle tags download_size tasks preview reach license inputs outputs "
    "requirements spends_credits vram_gb examples translations abridged reach_abridged status reason marked_nsfw "
    "verified featured based_on "
    "thumbnail_chosen",
    client.Advisory: "id version kind reason harmful blocked",
    client.Bundle: "manifest prompt workflow warnings",
    client.Download: "registry app version sha256 bundle thumbnail",
    client.Page: "apps next_cursor corrected_query understood",
    client.Published: "id slug version sha256 warnings held",
    client.Version: "version sha256 size changelog created_at yanked withdrawn",
    local.LocalApp: "path manifest registry version sha256 disabled saved_workflow pinned",
    local.Output: "node_id kind text filename subfolder type medium",
    local.Packed: "bundle thumbnail",
    local.Publication: "id slug version sha256 warnings changed gaps new_examples held",
    local.Run: "prompt values prompt_id outputs files notes",
    local.Plan: "app items is_local free_bytes notes script stated_size",
    local.PlanItem: "kind name state note source origin size sha256 folder path asks license gated own_file",
}


def spelled(function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    return " ".join(
        "*" * (p.kind != p.POSITIONAL_OR_KEYWORD) + p.name + "=" * (p.default is not p.empty) for p in parameters
    )


def public_callables():
    for prefix, module in (("client", client), ("local", local)):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member):
                yield f"{prefix}.{name}", member
            elif not issubclass(member, Exception):
                if member not in FIELDS:
                    yield f"{prefix}.{name}", member
                for method, function in vars(member).items():
                    if inspect.isfunction(function) and not method.startswith("_"):
                        yield f"{prefix}.{name}.{method}", function


def test_functions_and_methods():
    assert {name: spelled(function) for name, function in public_callables()} == SIGNATURES


@pytest.mark.parametrize("kind", FIELDS, ids=lambda kind: kind.__name__)
def test_fields(kind):
    if not dataclasses.is_dataclass(kind):  # a model takes only keywords, so its fields have no order to keep
        assert sorted(kind.model_fields) == sorted(FIELDS[kind].split())
        return
    assert [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")] == FIELDS[kind].split()


def test_errors():
    members = [getattr(module, name) for module in (client, local) for name in module.__all__]
    errors = {kind.__name__ for kind in members if inspect.isclass(kind) and issubclass(kind, client.AppError)}
    assert errors == {
        "AppError",
        "ComfyUIError",
        "Conflict",
        "ConsentNeeded",
        "HarmfulApp",
        "InvalidApp",
        "NotAllowed",
        "NotFound",
        "RegistryError",
    }
