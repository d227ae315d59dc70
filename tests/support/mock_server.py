"""A loopback HTTP server whose replies a test writes."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = self.server.routes.get(urlsplit(self.path).path)
        with suppress(ConnectionError):
            if callable(reply):
                reply(self)
            elif reply is None:
                self.reply({"error": "not found"}, 404)
            else:
                self.reply(reply)

    do_POST = do_HEAD = do_DELETE = do_GET

    def reply(self, body, status=200, **headers):
        raw = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, **{"content_length": len(raw), **headers})
        self.wfile.write(raw)

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def mock_server(routes=None):
    """`routes` maps a path to JSON, to bytes, or to a function of the handler."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.seen, server.url = routes or {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def add_worker_app(server, app_id, prompt, name="Old App", version=3, slug="ada/old-app", **manifest):
    """An app as the Worker serves it: no digest, no versions, and the bundle as it was sent."""
    card = {"id": app_id, "slug": slug, "name": name, "description": "", "creator": "Ada", "version": version}
    card |= {"hide_workflow": False, "nsfw": False, "hosted_only": False, "pricing": None, "stars": 1, "runs": 2}
    card |= {"score": 0, "created_at": None, "updated_at": 1_750_000_000}
    manifest = {"id": app_id, "name": name, "description": "", "hideWorkflow": False, "appMode": {}, **manifest}
    server.routes[f"/v1/apps/{app_id}"] = server.routes[f"/v1/apps/by-slug/{slug}"] = {"app": card}
    server.routes[f"/v1/apps/{app_id}/bundle"] = {
        "format": 1,
        "manifest": manifest,
        "prompt": prompt,
        "workflow": {"nodes": []},
    }
    return card
