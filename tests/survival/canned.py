"""A server that answers every prompt with bytes of the test's choosing."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def frames(*events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


DONE = b"data: [DONE]\n\n"


class CannedServer(ThreadingHTTPServer):
    """`chunks` answer a POST, and `state` is a Durable run's status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.content_type, self.chunks = 200, "text/event-stream", []
        self.state = {"status": "completed", "output": None}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        is_status = self.path.startswith("/api/invocations/")
        body = json.dumps(self.server.state if is_status else {}).encode()
        self._answer(200 if is_status else 404, "application/json", [body])

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self._answer(self.server.status, self.server.content_type, self.server.chunks)

    def _answer(self, status, content_type, chunks):
        self.send_response_only(status)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
