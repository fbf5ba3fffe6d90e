"""The search engine, web site and stand-in model of ../shared/tools/loopback-web.py."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from tests.machine import SHARED


class Loopback:
    def __init__(self, port):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"

    def settings(self, *, model=True):
        chat = {"OPENAI_BASE_URL": f"{self.url}/v1", "INSIGHTGAP_MODEL": "loopback"}
        return {"SEARXNG_URL": self.url, **(chat if model else {})}

    def stats(self):
        return self._ask("GET", "/stats")

    def reset(self, **modes):
        self._ask("POST", "/reset")
        self._ask("POST", "/mode", json.dumps(modes))

    def completion(self, request):
        """What its model says to this chat request."""
        reply = self._ask("POST", "/v1/chat/completions", json.dumps(request))
        return reply["choices"][0]["message"]["content"]

    def _ask(self, method, path, body=""):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=10)
        try:
            connection.request(method, path, body)
            return json.load(connection.getresponse())
        finally:
            connection.close()


@contextmanager
def loopback(corpus, port=0, **flags):
    """`flags` are the server's own, such as chat_delay=0."""
    with socket.create_server(("127.0.0.1", port)) as free:
        server = Loopback(free.getsockname()[1])
    flags = {"corpus": corpus, "port": server.port, **flags}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
    command = [sys.executable, SHARED / "tools/loopback-web.py", *options]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            while not _answers(server):
                assert process.poll() is None, "loopback-web.py did not start"
                time.sleep(0.05)
            yield server
        finally:
            process.terminate()


def _answers(server):
    try:
        return server.stats()
    except ConnectionError:
        return False
