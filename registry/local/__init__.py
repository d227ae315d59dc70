"""Apps on this machine: storing, packing, publishing and running them. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

from ..client.exports import lazy_exports

__all__ = [
    "AppStore",
    "ComfyUI",
    "ComfyUIError",
    "Conflict",
    "ConsentNeeded",
    "HarmfulApp",
    "LocalApp",
    "NotFound",
    "Output",
    "Packed",
    "Plan",
    "PlanItem",
    "Publication",
    "Run",
    "find_update",
    "install",
    "missing",
    "pack",
    "plan_setup",
    "publish",
    "run",
    "run_setup",
]

if TYPE_CHECKING:
    from ..bundle.errors import Conflict, NotFound
    from ..comfyui.connection import ComfyUI, ComfyUIError
    from ..comfyui.outputs import Output
    from .packing.pack import Packed, pack
    from .publishing.publish import Publication, publish
    from .runs.runner import Run, run
    from .setup.installer import run_setup
    from .setup.missing import missing
    from .setup.plan import Plan, PlanItem
    from .setup.planner import plan_setup
    from .store.advisories import HarmfulApp
    from .store.app_store import AppStore
    from .store.consent import ConsentNeeded
    from .store.folder import LocalApp
    from .store.installs import find_update, install
else:
    __getattr__, __dir__ = lazy_exports(
        __name__,
        {
            "AppStore": ".store.app_store",
            "ComfyUI": "..comfyui.connection",
            "ComfyUIError": "..comfyui.connection",
            "Conflict": "..bundle.errors",
            "ConsentNeeded": ".store.consent",
            "HarmfulApp": ".store.advisories",
            "LocalApp": ".store.folder",
            "NotFound": "..bundle.errors",
            "Output": "..comfyui.outputs",
            "Packed": ".packing.pack",
            "Plan": ".setup.plan",
            "PlanItem": ".setup.plan",
            "Publication": ".publishing.publish",
            "Run": ".runs.runner",
            "find_update": ".store.installs",
            "install": ".store.installs",
            "missing": ".setup.missing",
            "pack": ".packing.pack",
            "plan_setup": ".setup.planner",
            "publish": ".publishing.publish",
            "run": ".runs.runner",
            "run_setup": ".setup.installer",
        },
    )
