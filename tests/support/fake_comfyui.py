"""A stand-in for ComfyUI that really runs a few nodes, and has the traps of the real one's API."""

import asyncio
import glob
import json
import time
import uuid
from contextlib import suppress

from aiohttp import web
from PIL import Image, ImageOps, PngImagePlugin


def whole(default, low=1, high=16384):
    return ["INT", {"default": default, "min": low, "max": high, "step": 1}]


def definitions(images=(), checkpoints=()):
    size, text, image = {"width": whole(512), "height": whole(512)}, ["STRING", {"multiline": True}], ["IMAGE"]
    methods = [["nearest-exact", "bilinear", "area", "bicubic", "lanczos"]]
    inputs = {
        "EmptyImage": {**size, "batch_size": whole(1), "color": whole(0, 0, 0xFFFFFF)},
        "ImageInvert": {"image": image},
        "ImageScale": {"image": image, "upscale_method": methods, **size, "crop": [["disabled", "center"]]},
        "LoadImage": {"image": [sorted(images), {"image_upload": True}]},
        "LoadImageMask": {
            "image": [sorted(images), {"image_upload": True}],
            "channel": [["alpha", "red", "green", "blue"]],
        },
        "ImageCompositeMasked": {
            "destination": image,
            "source": image,
            "x": whole(0, 0),
            "y": whole(0, 0),
            "resize_source": ["BOOLEAN"],
            "mask": ["MASK"],
        },
        "SaveImage": {"images": image, "filename_prefix": ["STRING", {"default": "ComfyUI"}]},
        "StringConcatenate": {"string_a": text, "string_b": text, "delimiter": ["STRING", {"default": ""}]},
        "PreviewAny": {"source": ["*"]},
        "Slow": {"image": image, "steps": whole(1, 0, 10_000), "seed": whole(0, 0, 2**64 - 1), "crash": ["BOOLEAN"]},
        "ModelName": {"ckpt_name": [sorted(checkpoints)]},
        "Account": {"user": ["STRING"], "api_key": ["STRING"]},
        "Words": {"text": ["STRING", {"multiline": True, "dynamicPrompts": True}]},
        "SavedValues": {"node": ["STRING", {"default": "1"}]},
        "OwnId": {},
        "PickStyleSheet": {"sheet": [["default.csv", "wedding.csv", "unannounced/spring.csv"]]},
        "Partner": {"text": ["STRING"]},
        "SaveNote": {"text": ["STRING"], "output_folder": ["STRING"], "file_name": ["STRING"]},
        "Evaluate": {"python_code": text},
        "PrimitiveString": {"value": ["STRING"]},
        "StringReplace": {"string": text, "find": text, "replace": text},
        "VAELoader": {"vae_name": [[]]},
    }
    hidden = {"Partner": {"key": ["API_KEY_COMFY_ORG"], "token": ["AUTH_TOKEN_COMFY_ORG"]}}
    return {
        name: {
            "input": {"required": required, "hidden": hidden.get(name, {})},
            "output_node": name in ("SaveImage", "PreviewAny", "PickStyleSheet", "SaveNote", "Evaluate"),
            "python_module": "nodes",
        }
        for name, required in inputs.items()
    }


class Stopped(Exception):
    pass


class FakeComfyUI:
    def __init__(self, base):
        self.base, self.history, self.cache, self.sockets, self.extras = base, {}, {}, {}, {}
        self.pending, self.running, self.interrupted, self.turn, self.tasks = {}, {}, set(), asyncio.Lock(), set()
        self.app = web.Application(client_max_size=100 * 2**20)
        gets = {"/object_info": self.object_info, "/object_info/{name}": self.object_info, "/ws": self.socket}
        gets |= {"/history/{id}": self.get_history, "/queue": self.queue, "/view": self.view, "/models": self.models}
        gets |= {"/models/{folder}": self.models, "/userdata": self.saved, "/userdata/{file}": self.saved}
        gets["/history"] = self.latest_history
        gets |= {"/node_replacements": self.replacements, "/internal/folder_paths": self.folder_paths}
        posts = {
            "/prompt": self.submit,
            "/queue": self.dequeue,
            "/interrupt": self.interrupt,
            "/upload/image": self.upload,
        }
        self.app.add_routes([*(web.get(*route) for route in gets.items()), *(web.post(*r) for r in posts.items())])

    def files(self, folder):
        return [path.relative_to(self.base / folder).as_posix() for path in (self.base / folder).rglob("[!.]*.*")]

    async def object_info(self, request):
        known, name = definitions(self.files("input"), self.files("models/checkpoints")), request.match_info.get("name")
        return web.json_response({key: value for key, value in known.items() if name in (None, key)})

    async def folder_paths(self, _):
        paths = {name: [str(self.base / "models" / name)] for name in ("checkpoints", "embeddings", "configs")}
        return web.json_response(paths | {"custom_nodes": [str(self.base / "custom_nodes")]})

    async def replacements(self, _):
        renames = [{"new_id": "string_a", "old_id": "first"}, {"new_id": "string_b", "old_id": "second"}]
        rule = {"new_node_id": "StringConcatenate", "old_widget_ids": ["second", "first"]}
        rule["input_mapping"] = [*renames, {"new_id": "delimiter", "set_value": "+"}]
        return web.json_response({"OldJoin": [rule | {"output_mapping": [{"new_idx": 0, "old_idx": 1}]}]})

    async def models(self, request):
        folder = request.match_info.get("folder")
        return web.json_response(
            self.files(f"models/{folder}") if folder else ["checkpoints", "custom_nodes", "configs"]
        )

    async def saved(self, request):
        if "file" in request.match_info:
            return web.FileResponse(self.base / "user/default" / request.match_info["file"])
        return web.json_response(found) if (found := self.files("user/default/workflows")) else web.Response(status=404)

    async def view(self, request):
        return web.FileResponse(
            self.base / request.query["type"] / request.query["subfolder"] / request.query["filename"]
        )

    async def upload(self, request):
        form = await request.post()
        data, path = form["image"].file.read(), self.base / "input" / form.get("subfolder", "") / form["image"].filename
        path.parent.mkdir(exist_ok=True)
        while form.get("overwrite") != "true" and path.exists() and path.read_bytes() != data:
            path = path.with_stem(f"{path.stem} (1)")
        path.write_bytes(data)
        return web.json_response({"name": path.name, "subfolder": form.get("subfolder", ""), "type": "input"})

    async def get_history(self, request):
        return web.json_response({key: value for key, value in self.history.items() if key == request.match_info["id"]})

    async def latest_history(self, request):
        count = int(request.query.get("max_items", len(self.history)))
        return web.json_response(dict(list(self.history.items())[-count:]))

    async def queue(self, _):
        places = {"queue_running": self.running, "queue_pending": self.pending}
        return web.json_response({name: [[0, *job] for job in jobs.items()] for name, jobs in places.items()})

    async def dequeue(self, request):
        for prompt_id in (await request.json())["delete"]:
            self.pending.pop(prompt_id, None)
        return web.Response()

    async def interrupt(self, _):
        self.interrupted.update(self.running)  # whichever is running, as older versions do
        return web.Response()

    async def socket(self, request):
        socket = self.sockets[request.query["clientId"]] = web.WebSocketResponse()
        await socket.prepare(request)
        async for _ in socket:
            pass
        return socket

    async def submit(self, request):
        body = await request.json()
        prompt, prompt_id = body["prompt"], body.get("prompt_id") or str(uuid.uuid4())
        problem = {"message": "Custom validation failed for node", "details": "image - Invalid image file"}
        problem["extra_info"] = {"input_name": "image"}
        errors = {
            node_id: {"class_type": "LoadImage", "errors": [problem]}
            for node_id, node in prompt.items()
            if node["class_type"] == "LoadImage" and not (self.base / "input" / node["inputs"]["image"]).exists()
        }
        outputs = [key for key, node in prompt.items() if definitions()[node["class_type"]]["output_node"]]
        valid = [key for key in outputs if not errors.keys() & set(upstream(prompt, key))]
        if not valid:
            return web.json_response(
                {"error": {"message": "Prompt outputs failed validation"}, "node_errors": errors}, status=400
            )
        self.pending[prompt_id], self.extras[prompt_id] = prompt, body.get("extra_data", {})
        self.tasks.add(asyncio.create_task(self.execute(prompt_id, valid, body.get("client_id"))))
        return web.json_response({"prompt_id": prompt_id, "number": len(self.tasks), "node_errors": errors})

    async def execute(self, prompt_id, output_nodes, client_id):
        async with self.turn:
            if prompt_id not in self.pending:
                return
            prompt = self.running[prompt_id] = self.pending.pop(prompt_id)
            outputs, cached, ending = {}, [], ["execution_success", {}]
            try:
                for node_id in output_nodes:
                    key = json.dumps([prompt[earlier] for earlier in upstream(prompt, node_id)])
                    if key in self.cache and prompt[node_id]["class_type"] != "SaveNote":
                        cached.append(node_id)
                    else:
                        self.cache[key] = await self.evaluate(prompt_id, node_id, client_id)
                    outputs[node_id] = self.cache[key]
            except Stopped as stop:
                ending = list(stop.args)
            await self.tell(client_id, *ending)
            status = {"status_str": "success" if ending[0] == "execution_success" else "error"}
            status["messages"] = [["execution_cached", {"nodes": cached, "timestamp": int(time.time() * 1000)}], ending]
            extra = {name: value for name, value in self.extras[prompt_id].items() if "comfy_org" not in name}
            self.history[prompt_id] = {
                "prompt": [0, prompt_id, self.running.pop(prompt_id), extra],
                "outputs": outputs,
                "status": status,
            }

    async def tell(self, client_id, kind, data):
        with suppress(KeyError, ConnectionError, RuntimeError):
            await self.sockets[client_id].send_json({"type": kind, "data": data})

    async def evaluate(self, prompt_id, node_id, client_id, output=0):
        node = self.running[prompt_id][node_id]
        given = {
            name: await self.evaluate(prompt_id, value[0], client_id, value[1]) if isinstance(value, list) else value
            for name, value in node["inputs"].items()
        }
        given = {
            name: value.get("__value__", value) if isinstance(value, dict) else value for name, value in given.items()
        }
        where = {"node_id": node_id, "node_type": node["class_type"]}
        match node["class_type"]:
            case "EmptyImage":
                return Image.new("RGB", (given["width"], given["height"]), f"#{given['color']:06x}")
            case "ImageInvert":
                return ImageOps.invert(given["image"])
            case "ImageScale":
                return given["image"].resize((given["width"], given["height"]))
            case "LoadImage" | "LoadImageMask":
                loaded = ImageOps.exif_transpose(Image.open(self.base / "input" / given["image"])).convert("RGBA")
                channel = given.get("channel", "alpha" if output else None)
                if channel == "alpha":
                    return ImageOps.invert(loaded.getchannel("A"))
                return loaded.getchannel(channel[0].upper()) if channel else loaded.convert("RGB")
            case "ImageCompositeMasked":
                size = given["destination"].size
                return Image.composite(given["source"].resize(size), given["destination"], given["mask"].resize(size))
            case "SaveImage":
                subfolder, _, prefix = given["filename_prefix"].rpartition("/")
                (folder := self.base / "output" / subfolder).mkdir(exist_ok=True)
                info = PngImagePlugin.PngInfo()
                graphs = {"prompt": self.running[prompt_id], **self.extras[prompt_id].get("extra_pnginfo", {})}
                for part, content in graphs.items():
                    info.add_text(part, json.dumps(content))
                # The number follows the highest that is there, so a deleted file's name is used again.
                numbers = [int(file.name[-10:-5]) for file in folder.glob(f"{glob.escape(prefix)}_?????_.png")]
                name = f"{prefix}_{max(numbers, default=0) + 1:05}_.png"
                given["images"].save(folder / name, pnginfo=info)
                return {"images": [{"filename": name, "subfolder": subfolder, "type": "output"}]}
            case "StringConcatenate":
                return given["delimiter"].join([given["string_a"], given["string_b"]])
            case "PrimitiveString":
                return given["value"]
            case "StringReplace":
                return given["string"].replace(given["find"], given["replace"])
            case "SaveNote":
                (self.base / "output" / given["output_folder"] / given["file_name"]).write_text(given["text"])
                return {"text": ["saved"]}
            case "Evaluate":
                return {"text": [given["python_code"]]}
            case "OwnId":
                return node_id
            case "Partner":
                key, token = (self.extras[prompt_id].get(f"{name}_comfy_org") for name in ("api_key", "auth_token"))
                if not (key or token) or given["text"] == "crash":
                    cause = "it broke" if key or token else "Unauthorized: Please login first to use this node."
                    facts = {"exception_message": cause, "current_inputs": {"text": [given["text"]], "key": [key]}}
                    raise Stopped("execution_error", where | facts)
                return f"{given['text']} paid by {(token or key)[:4]}"
            case "Words":
                return given["text"]
            case "SavedValues":
                nodes = self.extras[prompt_id].get("extra_pnginfo", {}).get("workflow", {}).get("nodes", [])
                return json.dumps([node["widgets_values"] for node in nodes if str(node["id"]) == given["node"]])
            case "PreviewAny":
                return {"text": [given["source"]]}
            case "ModelName":
                assert given["ckpt_name"] in self.files("models/checkpoints")
                return given["ckpt_name"]
        if given["crash"]:
            raise Stopped("execution_error", {**where, "exception_message": "it broke on purpose\n"})
        for step in range(given["steps"]):
            await asyncio.sleep(0.1)
            await self.tell(client_id, "progress", {"node": node_id, "value": step + 1, "max": given["steps"]})
            if prompt_id in self.interrupted:
                raise Stopped("execution_interrupted", where)
        return given["image"]


def upstream(prompt, node_id):
    links = (value[0] for value in prompt[node_id]["inputs"].values() if isinstance(value, list))
    return [node_id, *(earlier for link in links for earlier in upstream(prompt, link))]
