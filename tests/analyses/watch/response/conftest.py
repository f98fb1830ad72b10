"""A webhook on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


class Webhook(ThreadingHTTPServer):
    token = "s3cr3t-t0ken"

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebhookHandler)
        self.payloads, self.paths = [], []
        self.get_status = lambda: 200
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/{self.token}"

    @property
    def events(self):
        return [payload["title"].split()[-1] for payload in self.payloads]


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if (status := self.server.get_status()) is None:
            return
        if status == 200:
            self.server.payloads.append(payload)
            self.server.paths.append(self.path)
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.end_headers()
        # Slack expects this word, and Opsgenie and Jira an id.
        request_id = json.dumps({"requestId": f"request-{len(self.server.payloads)}"})
        self.wfile.write(request_id.encode() if "alerts" in self.path else b"ok")

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def webhook(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Webhook() as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
