"""A receiver of alerts on loopback, which also gets whatever Apprise addresses to a real service."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from requests.adapters import HTTPAdapter

TOKEN = "hook0secret0token"


class Webhook(ThreadingHTTPServer):
    """Each request is known by the last part of its path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.received, self.requests = [], []
        self.down, self.silent = set(), set()  # the latter take a message and never answer
        self.closing = threading.Event()

    def url(self, name="hook"):
        return f"json://127.0.0.1:{self.server_port}/{TOKEN}/{name}"

    def take_all(self):
        taken, self.received = self.received, []
        return [message for _, message in taken]

    def take(self):
        """The one message that each path got."""
        taken, self.received = self.received, []
        assert len(dict(taken)) == len(taken)
        return dict(taken)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        name = self.path.rsplit("/", 1)[1]
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if name not in self.server.down:
            message = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
            self.server.received.append((name, message))
        if name in self.server.silent:
            self.server.closing.wait()
        with suppress(OSError):
            self.send_response(503 if name in self.server.down else 200)
            self.end_headers()
            self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@contextmanager
def serve_webhook(monkeypatch):
    real_send = HTTPAdapter.send

    def send_to_loopback(adapter, request, **options):
        server.requests.append((f"{request.url} {request.headers} {request.body}", options["timeout"]))
        request.url = f"http://127.0.0.1:{server.server_port}{urlsplit(request.url).path or '/'}"
        return real_send(adapter, request, **options | {"proxies": {}})

    with Webhook() as server:
        monkeypatch.setattr(HTTPAdapter, "send", send_to_loopback)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
