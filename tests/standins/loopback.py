"""Starts servers on free loopback ports, and waits for things to happen."""

import contextlib
import socket
import subprocess
import tempfile
import threading
import time

import httpx
import psutil
import uvicorn


def wait_until(condition, timeout=10.0):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.01)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serve(app, port=0):
    """The URL of an ASGI app that runs on a thread."""
    listener = socket.create_server(("127.0.0.1", port), backlog=512)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0))
    thread = threading.Thread(target=server.run, args=[[listener]], name="standin", daemon=True)
    thread.start()
    wait_until(lambda: server.started)
    try:
        yield url
    finally:
        server.should_exit = True
        thread.join(5)
        listener.close()


@contextlib.contextmanager
def spawn(command, ready_url, **options):
    """A server process, once `ready_url` answers. It ends with its children."""
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)

        def answers():
            if process.poll() is not None:
                log.seek(0)
                raise RuntimeError(f"{command} ended:\n{log.read().decode()}")
            with contextlib.suppress(httpx.TransportError):
                return httpx.get(ready_url, trust_env=False)
            time.sleep(0.2)
            return None

        try:
            wait_until(answers, timeout=100)
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        member.kill()
            process.wait()
