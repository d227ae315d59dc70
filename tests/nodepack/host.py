"""`host.py PACK [ABSENT_MODULE...]` loads a pack as ComfyUI does, and prints its replies to the tab and to MCP."""

import asyncio
import importlib.util
import json
import sys
from types import SimpleNamespace as Stub

from aiohttp import test_utils, web


async def main(pack, *absent):
    sys.modules.update(dict.fromkeys(absent))
    app = web.Application()
    sys.modules["server"] = Stub(PromptServer=Stub(instance=Stub(app=app)))
    sys.modules["folder_paths"] = Stub(get_user_directory=lambda: ".")
    # By path, under a name of ComfyUI's choosing.
    spec = importlib.util.spec_from_file_location("any name", f"{pack}/__init__.py")
    sys.modules["any name"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["any name"])
    async with test_utils.TestClient(test_utils.TestServer(app)) as client:
        status = await (await client.get("/api/comfy_apps/status")).json()
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        reply = await client.post("/app-mcp", json=ping, headers={"accept": "application/json, text/event-stream"})
        mcp = json.loads((await reply.text()).rpartition("data: ")[2])
    print(json.dumps({"status": status, "mcp": mcp}))


asyncio.run(main(*sys.argv[1:]))
