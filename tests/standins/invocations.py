"""A stand-in for DurableAgentServer's invocations API, as strict as the real one.

    with InvocationsServer("langgraph") as server:
        Session(server.url).ask("Refund order 1042")
        server.shop.ran, server.posts, server.requests

`shop_script` lists the prompts that the scripted model knows.
"""

import contextlib
import hashlib
import itertools
import json
import time
from typing import Any
from uuid import UUID

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, ConfigDict

from .run_store import QUICK_POLL, RunServer, StoredRun, event_stream
from .shop_script import Shop, check_alive

ROUTE = "/api/invocations"
MODELS = ["shop-small", "shop-large"]
_FAILED = "agent invocation failed"


class CodedError(Exception):
    """A failure that the server lets the client see."""

    def __init__(self, code, message, status=400, **more):
        self.status = status
        self.body = {"code": code, "message": message, **more}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: UUID
    session_id: str | None = None
    input: Any = None
    stream: bool = False
    background: bool = False


def private_name(user, name):
    """What an app that acts as `user` calls an id of theirs. Other apps have no user."""
    if user is None or not name:
        return name
    return hashlib.sha256(json.dumps([user, name]).encode()).hexdigest()


class Invocation(StoredRun):
    """What a handler gets: `id`, `session_id`, `input`, `attempt` and `emit(event)`.

    On an app that acts as the user, `session_id` is not the one that the client sent.
    """

    def __init__(self, body, user, ahead, event_ids):
        super().__init__(str(body.id))
        self.session_id = private_name(user, body.session_id)
        self.input, self.user = body.input, user
        self.ahead = ahead
        self.status, self.output, self.error = "queued", None, None
        self._event_ids = event_ids

    def emit(self, event):
        check_alive.get()()
        self.events.append((next(self._event_ids), _as_stored(event)))
        self.wake()

    def conclude(self):
        self.status = "failed" if self.error else "completed"
        self.end((next(self._event_ids), {"type": f"run.{self.status}"}))

    def state(self):
        state = {"id": self.id, "status": self.status}
        if self.status == "completed":
            state["output"] = _as_stored(self.output)
        elif self.status == "failed":
            state["error"] = self.error.body if isinstance(self.error, CodedError) else _FAILED
        return state


class InvocationsServer(RunServer):
    """
    handler: "langgraph", "openai", or a function of an `Invocation` that returns any JSON.
    chat_ui: Whether the optional routes of the template's chat page exist.
    tracing: What `/api/ui/config` says under "tracing": enabled, experiment_id and url.
    user_auth: Act as the user. Demands the `x-forwarded-user` and `x-forwarded-access-token` of
        an ingress, and hashes session ids and actors with the user. The chat page's routes are
        not the server's and are assumed not to hash, so they find no history.
    around_run: Gives a context manager for an `Invocation`, entered on the handler's thread.
    poll: Seconds by which a stream's last event, and a blocking answer, trail the run's end.
    """

    def __init__(
        self,
        handler="langgraph",
        *,
        chat_ui=True,
        tracing=None,
        user_auth=False,
        around_run=None,
        poll=QUICK_POLL,
    ):
        super().__init__(poll)
        self.shop = Shop()
        self.tracing = tracing or {"enabled": False, "experiment_id": None, "url": None}
        self.user_auth = user_auth
        self.around_run = around_run or contextlib.nullcontext
        self.handler = self._template(handler) if isinstance(handler, str) else handler
        self._event_ids = itertools.count(7, 3)  # Real ids neither start at 1 nor run on.
        self._latest = {}
        self.api.post(ROUTE)(self._post)
        self.api.get(ROUTE + "/{invocation_id}")(self._status)
        self.api.get(ROUTE + "/{invocation_id}/events")(self._events)
        self.api.exception_handler(CodedError)(lambda _, error: _coded(error))
        if chat_ui and isinstance(handler, str):
            self.api.get("/api/ui/config")(self._config)
            self.api.get("/api/demo/models")(lambda: {"default": MODELS[0], "available": MODELS})
            self.api.get("/api/demo/session/items")(self._items)

    def _template(self, name):
        if name == "openai":
            from .openai_template import OpenAITemplate

            return OpenAITemplate(self.shop)
        from .langgraph_template import LangGraphTemplate

        return LangGraphTemplate(self.shop)

    def restart(self, *, forget=False):
        if forget:
            self._latest.clear()
        super().restart(forget=forget)

    def attempt(self, run):
        while run.ahead and not run.ahead.is_over:
            check_alive.get()()
            time.sleep(0.01)
        run.status = "active"
        run.emit({"type": "run.started"})
        try:
            if self.user_auth and run.attempt > 1:
                raise CodedError("MCP_USER_AUTH_RECOVERY_UNSUPPORTED", "Cannot recover.", 500)
            with self.around_run(run):
                run.output = self.handler(run)
        except Exception as error:
            run.error = error
        check_alive.get()()
        run.conclude()

    async def _post(self, body: _Body, request: Request):
        user, id = self._user(request), str(body.id)
        if _has_nul(body.input):
            return PlainTextResponse("Internal Server Error", 500)
        run = self.runs.get(key := private_name(user, id))
        if run is None:
            ahead = self._latest.get((user, body.session_id)) if body.session_id else None
            run = Invocation(body, user, ahead, self._event_ids)
            self._latest[user, body.session_id] = run
            self.launch(run)
            self.runs[key] = run
        elif (run.input, run.session_id) != (body.input, private_name(user, body.session_id)):
            raise HTTPException(409, "id was already used for another request")
        if body.background:
            receipt = {"id": id, "status": run.status, "status_url": f"{ROUTE}/{id}"}
            more = {"events_url": f"{ROUTE}/{id}/events"} if body.stream else {}
            return JSONResponse(receipt | more, 202)
        if body.stream:
            return self._stream(run, 0)
        await self.finished(run, self.poll)
        if isinstance(run.error, CodedError):
            return _coded(run.error)
        if run.error:
            raise HTTPException(500, _FAILED)
        return JSONResponse(run.state())

    async def _status(self, invocation_id: UUID, request: Request):
        return JSONResponse(self._find(invocation_id, request).state())

    async def _events(self, invocation_id: UUID, request: Request, after: int = 0):
        run = self._find(invocation_id, request)
        return self._stream(run, sum(id <= after for id, _ in list(run.events)))

    def _stream(self, run, position):
        batches = self.as_they_happen(run, position, self.poll)
        return event_stream("".join(map(_frame, batch)) async for batch in batches)

    async def _config(self, session_id: str, request: Request):
        return {
            "session_id": session_id,
            "models": {"default": MODELS[0], "available": MODELS},
            "session": {
                "history": True,
                "mode": getattr(self.handler, "store", None),
                "actor": request.headers.get("x-forwarded-email", "agent"),
            },
            "tracing": self.tracing,
        }

    def _items(self, session_id: str):
        items, interrupts = self.handler.held(session_id)
        listed = [{"item_id": str(n), "data": item} for n, item in enumerate(items)]
        return {"session_id": session_id, "session_items": listed, "interrupts": interrupts}

    def _find(self, id, request):
        run = self.runs.get(private_name(self._user(request), str(id)))
        if run is None:
            raise HTTPException(404, "invocation not found")
        return run

    def _user(self, request):
        if not self.user_auth:
            return None
        user = request.headers.get("x-forwarded-user")
        if not (user and request.headers.get("x-forwarded-access-token")):
            raise CodedError("MCP_USER_AUTH_REQUIRED", "The request has no user token", 401)
        return user


def _coded(error):
    return JSONResponse({"error": error.body}, error.status)


def _as_stored(value):
    """Postgres gives an object back with its keys in an order of its own: the shortest first."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (len(str(key)), str(key)))
        return {key: _as_stored(value[key]) for key in keys}
    return [_as_stored(item) for item in value] if isinstance(value, list) else value


def _has_nul(value):
    """Postgres cannot store this character."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return any(map(_has_nul, value))
    return isinstance(value, str) and "\0" in value


def _frame(entry):
    id, event = entry
    kind = event.get("type", "message") if isinstance(event, dict) else "message"
    return f"id: {id}\nevent: {json.dumps(kind).strip(chr(34))}\ndata: {json.dumps(event)}\n\n"


def template_input(run):
    """Both templates fail opaquely without a session, or with a bare string."""
    if not run.session_id or not isinstance(run.input, list | dict):
        raise ValueError("a template needs a session_id, and a list or an object")
    given = {"messages": run.input} if isinstance(run.input, list) else run.input
    return given | {"actor": private_name(run.user, given.get("actor"))}
