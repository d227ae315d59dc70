"""The tab's route for what the models on the disk are used for."""

from aiohttp import web

from ...bundle.jsonio import Json
from ...local.disk_use import report
from .handlers import PREFIX, comfyui_of, guarded, store_of

routes = web.RouteTableDef()


@routes.get(PREFIX + "/disk")
@guarded
async def get_disk(request: web.Request) -> Json:
    async with comfyui_of(request) as comfyui:
        disk = await report.read(store_of(request), comfyui)
    return disk.as_json()
