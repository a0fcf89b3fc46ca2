"""What both durable stand-ins need: runs on threads, their event logs, and crashes."""

import asyncio
import contextlib
import json
import threading
from dataclasses import dataclass

from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse

from .loopback import serve
from .shop_script import check_alive


class Crashed(BaseException):
    """Ends an attempt, or a response, that belongs to a server process that has died."""


@dataclass
class Seen:
    method: str
    path: str
    params: dict
    headers: dict
    body: object


class StoredRun:
    def __init__(self, id):
        self.id = id
        self.events = []
        self.attempt = 0
        self.is_over = False
        self.thread = None
        self._waiters = set()

    def wake(self):
        for waiter in list(self._waiters):
            loop, changed = waiter
            self._waiters.discard(waiter)
            with contextlib.suppress(RuntimeError):  # Its server has been shut down.
                loop.call_soon_threadsafe(changed.set)

    async def until(self, condition):
        while True:
            changed = asyncio.Event()
            self._waiters.add((asyncio.get_running_loop(), changed))
            if condition():
                return
            await changed.wait()


class RunServer:
    """`with server:` serves it at `server.url`; `server.app` is the ASGI app alone."""

    def __init__(self):
        self.runs = {}
        self.requests = []
        self.url = None
        self.api = FastAPI(openapi_url=None)
        self._life = 0
        self._exits = contextlib.ExitStack()

    def __enter__(self):
        self.url = self._exits.enter_context(serve(self.app))
        return self

    def __exit__(self, *_):
        self.crash()
        self._exits.close()

    @property
    def app(self):
        async def app(scope, receive, send):
            if scope["type"] != "http":
                return await self.api(scope, receive, send)
            request = Request(scope, receive)
            raw = await request.body()
            body = json.loads(raw) if raw else None
            params, headers = dict(request.query_params), dict(request.headers)
            self.requests.append(Seen(request.method, request.url.path, params, headers, body))
            unread = [{"type": "http.request", "body": raw}]

            async def receive_again():
                return unread.pop() if unread else await receive()

            return await self.api(scope, receive_again, send)

        return app

    @property
    def posts(self):
        """The body of each POST."""
        return [seen.body for seen in self.requests if seen.method == "POST"]

    def crash(self):
        """Kill every attempt in progress and break every open response."""
        self._life += 1
        for run in list(self.runs.values()):
            run.wake()

    def restart(self, *, forget=False):
        """Take up the unfinished runs again; with `forget`, lose all runs instead."""
        for run in list(self.runs.values()):
            run.thread.join(10)
        if forget:
            lost, self.runs = self.runs, {}
            self._life += 1
            for run in lost.values():
                run.wake()
        for run in list(self.runs.values()):
            if not run.is_over:
                self.launch(run)

    def launch(self, run):
        life = self._life

        def check():
            if self._life != life:
                raise Crashed

        def work():
            check_alive.set(check)
            with contextlib.suppress(Crashed):
                self.attempt(run)

        run.attempt += 1
        run.thread = threading.Thread(target=work, name="standin-run", daemon=True)
        run.thread.start()

    def attempt(self, run):
        raise NotImplementedError

    async def finished(self, run):
        life = self._life
        await run.until(lambda: run.is_over or self._life != life)
        if not run.is_over:
            raise RuntimeError("the server crashed")

    def stream(self, run, position, render, ending=lambda: ""):
        """The run's events from `position` on, as they happen."""
        life = self._life

        async def frames():
            sent = position
            while True:
                await run.until(
                    lambda sent=sent: len(run.events) > sent or run.is_over or self._life != life
                )
                is_over, fresh = run.is_over, run.events[sent:]
                if self._life != life:
                    raise RuntimeError("the server crashed")
                sent += len(fresh)
                yield "".join(map(render, fresh)) + (ending() if is_over else "")
                if is_over:
                    return

        return StreamingResponse(frames(), media_type="text/event-stream")
