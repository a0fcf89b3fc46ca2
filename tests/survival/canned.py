"""A server that answers every prompt with bytes of the test's choosing."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def frames(*events):
    return [f"data: {json.dumps(event)}\n\n".encode() for event in events]


DONE = b"data: [DONE]\n\n"


class CannedServer(ThreadingHTTPServer):
    """`chunks` answer a POST, and `state` is a Durable run's status.

    `framing` is "chunked", "length", "close" for a body that ends with its connection, or "raw"
    for chunks that the test has framed itself. With `cut`, the connection breaks after that many
    bytes. `info` answers GET /agent/info.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.framing, self.cut, self.info, self.posts = "chunked", None, None, []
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
        info = self.server.info if self.path == "/agent/info" else None
        body = json.dumps(self.server.state if is_status else info or {}).encode()
        self._answer(200 if is_status or info else 404, "application/json", [body])

    def do_POST(self):
        server = self.server
        server.posts.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self._answer(server.status, server.content_type, server.chunks, server.framing, server.cut)

    def _answer(self, status, content_type, chunks, framing="chunked", cut=None):
        self.send_response_only(status)
        self.send_header("content-type", content_type)
        if framing in ("chunked", "raw"):
            self.send_header("transfer-encoding", "chunked")
        elif framing == "length":
            self.send_header("content-length", sum(map(len, chunks)))
        self.end_headers()
        for chunk in filter(None, chunks if cut is None else [b"".join(chunks)[:cut]]):
            self.wfile.write(
                b"%x\r\n%b\r\n" % (len(chunk), chunk) if framing == "chunked" else chunk
            )
        if framing == "close" or cut is not None:
            self.close_connection = True
        elif framing == "chunked":
            self.wfile.write(b"0\r\n\r\n")
