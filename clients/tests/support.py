"""A real server, a proxy that loses replies, and ways to wait for an event."""

import os
import re
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
PATIENCE = 120
"""Seconds. It only turns a hang into a failure."""


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def run(*command, **options):
    """Gives what the command printed, on both streams."""
    ran = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=3 * PATIENCE, **options
    )
    assert ran.returncode == 0, ran.stdout
    return ran.stdout


class Server:
    """`jobdeck serve` on a new SQLite file, below a base path."""

    def __init__(self, folder, config):
        self.folder, self.address = folder, "127.0.0.1:0"
        (folder / "jobdeck.toml").write_text(config)
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            [os.environ["JOBDECK_BINARY"], "serve", "--listen", self.address, "--base-path", "/deck"],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "RUST_LOG": "error"},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = re.search(r"127\.0\.0\.1:\d+", self.process.stdout.readline())[0]
        self.url = f"http://{self.address}/deck"

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def command(self, *arguments, **options):
        return run(os.environ["JOBDECK_BINARY"], *arguments, cwd=self.folder, env={}, **options).strip()


class Proxy(ThreadingHTTPServer):
    """Passes requests on. For each ending in `lose`, it hangs up once in place of a reply with content.

    For each in `unrouted`, it answers once as a proxy does whose server is away.
    """

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.upstream = httpx.Client(base_url=f"http://{server.address}", timeout=PATIENCE)
        self.url = f"http://127.0.0.1:{self.server_port}/deck"
        self.lose, self.requests = [], []
        self.unrouted = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def handle_error(self, request, client_address):
        """A test may end with a claim still waiting."""


class Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        if end := next((end for end in self.server.unrouted if self.path.endswith(end)), None):
            self.server.unrouted.remove(end)
            self.send_response_only(404)
            self.end_headers()
            self.wfile.write(b"404 page not found")
            return
        reply = self.server.upstream.request(self.command, self.path, content=body)
        lost = next((end for end in self.server.lose if self.path.endswith(end)), None)
        if lost and reply.content != b"[]":
            self.server.lose.remove(lost)
            return
        self.send_response_only(reply.status_code)
        self.send_header("content-type", reply.headers["content-type"])
        self.end_headers()
        self.wfile.write(reply.content)

    do_GET = do_POST = forward
