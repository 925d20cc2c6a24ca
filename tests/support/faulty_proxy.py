"""A proxy on loopback before the real S3 server, which fails in the ways that networks do."""

import threading
from collections import Counter
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from urllib.parse import urlsplit

# `cut` ends an answer halfway through its body. `lose` ends it before it begins, though the
# server has done what was asked. `drop` hangs up without asking the server.
FAULTS = (500, "cut", 503, "lose", "drop")


class FaultyProxy(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, real):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.real = f"http://127.0.0.1:{self.server_address[1]}", urlsplit(real).netloc
        self.faults, self.dealt, self.requests = iter(()), Counter(), []

    def handle_error(self, request, client_address):
        """A client may hang up too."""

    def fail(self, faults):
        """One for each of the next requests. None lets a request through."""
        self.faults = iter(faults)

    @contextmanager
    def outage(self):
        self.fail(cycle(FAULTS))
        try:
            yield
        finally:
            self.fail(())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = next(self.server.faults, None)
        self.server.dealt[fault] += 1
        self.server.requests.append((self.command, self.path, self.headers))
        self.close_connection = bool(fault)
        if isinstance(fault, int):
            self.send_error(fault)
        elif fault != "drop":
            with closing(HTTPConnection(self.server.real)) as real:
                real.request(self.command, self.path, body, dict(self.headers))
                content = (answer := real.getresponse()).read()
            if fault != "lose" and (content or fault != "cut"):
                with suppress(OSError):
                    self._answer(answer, content, len(content) // (2 if fault else 1))

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay  # noqa: N815

    def _answer(self, answer, content, sent):
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if not answer.getheader("Content-Length"):
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:sent])

    def log_message(self, *_):
        pass


@contextmanager
def faulty_proxy(s3):
    with FaultyProxy(s3.environment["AWS_ENDPOINT_URL"]) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
