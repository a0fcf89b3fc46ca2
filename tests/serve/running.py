"""Runs `agentwidget serve`, and visits it."""

import contextlib
import os
import subprocess
import sys
import tempfile

import psutil

from tests.browser.notebook import Chat

APP = {"DATABRICKS_APP_NAME": "chat", "DATABRICKS_APP_PORT": "0"}


class Served:
    """The command's process, on a free loopback port."""

    def __init__(self, process, log):
        self.process = process
        self._log = log
        announcement = process.stdout.readline()
        assert announcement.startswith("Serving"), self.log
        self.url = announcement.split()[-1]

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    @property
    def kernels(self):
        return self.process.children()


@contextlib.contextmanager
def served(*arguments, **variables):
    command = [sys.executable, "-m", "agentwidget", "serve", *arguments, "--host=127.0.0.1"]
    command += [] if "DATABRICKS_APP_PORT" in variables else ["--port=0"]
    with tempfile.TemporaryFile("a+") as log:
        streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
        with psutil.Popen(command, env=os.environ | variables, **streams) as process:
            try:
                yield Served(process, log)
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.terminate()


class Visitor(Chat):
    """A browser with cookies of its own, which keeps all that the server sends on its socket."""

    def __init__(self, context, url):
        self.page = context.new_page()
        self.page.set_default_timeout(90_000)
        self.requested, self.frames, self.kernel = [], [], None
        self.page.on("request", lambda request: self.requested.append(request.url))
        self.page.on("websocket", self._listen)
        self.response = self.page.goto(url)
        super().__init__(self.page.locator(".agentwidget"))

    @property
    def received(self):
        frames = (f if isinstance(f, str) else f.decode(errors="replace") for f in self.frames)
        return "".join([self.page.content(), *frames])

    def _listen(self, socket):
        self.kernel = socket.url.split("/")[-2]
        socket.on("framereceived", lambda frame: self.frames.append(frame))


def forwarded(name, token=None):
    """What an app's proxy adds to each request."""
    return {"X-Forwarded-Email": name} | ({"X-Forwarded-Access-Token": token} if token else {})
