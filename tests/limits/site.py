"""A loopback site that can send without end, or a byte at a time."""

import gzip
import itertools
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Visit(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.visited.add(self.server.url + self.path)
        nothing = (404, {}, list)
        status, headers, chunks = self.server.pages.get(self.path.partition("?")[0], nothing)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines(chunks())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    """No reply states its length, so the program has to count."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Visit)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}
        self.visited = set()
        self._numbers = itertools.count()

    def page(self, body: bytes, media_type="text/plain", encoding="identity"):
        headers = {"Content-Type": media_type, "Content-Encoding": encoding}
        return self._add(200, headers, lambda: [body])

    def endless(self):
        return self._add(200, {}, lambda: itertools.repeat(b"word " * 20_000))

    def dripping(self):
        return self._add(200, {}, lambda: (time.sleep(0.5) or b"a" for _ in itertools.count()))

    def html(self, text):
        return self.page(f"<html><body><article><p>{text}</p></article>".encode(), "text/html")

    def gzip_bomb(self):
        """Two gigabytes."""
        return self.page(gzip.compress(bytes(20_000_000)) * 100, encoding="gzip")

    def finds_nothing(self):
        self.pages["/search"] = (200, {}, lambda: [b'{"results": []}'])

    def redirects(self, times, to):
        for _ in range(times):
            to = self._add(302, {"Location": to}, list)
        return to

    def _add(self, *page):
        path = f"/{next(self._numbers)}"
        self.pages[path] = page
        return self.url + path


@contextmanager
def open_site():
    with Site() as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
