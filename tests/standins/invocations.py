"""A stand-in for DurableAgentServer's invocations API, as strict as the real one.

    with InvocationsServer("langgraph") as server:
        Session(server.url).ask("Refund order 1042")
        server.shop.ran, server.posts, server.requests

`shop_script` lists the prompts that the scripted model knows.
"""

import contextlib
import itertools
import json
import time
from typing import Any
from uuid import UUID

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict

from .run_store import RunServer, StoredRun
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


class Invocation(StoredRun):
    """What a handler gets: `id`, `session_id`, `input`, `attempt` and `emit(event)`."""

    def __init__(self, body, user, ahead, event_ids):
        super().__init__(str(body.id))
        self.session_id, self.input, self.user = body.session_id, body.input, user
        self.ahead = ahead
        self.status, self.output, self.error = "queued", None, None
        self._event_ids = event_ids

    def emit(self, event):
        check_alive.get()()
        self.events.append((next(self._event_ids), event))
        self.wake()

    def state(self):
        state = {"id": self.id, "status": self.status}
        if self.status == "completed":
            state["output"] = self.output
        elif self.status == "failed":
            state["error"] = self.error.body if isinstance(self.error, CodedError) else _FAILED
        return state


class InvocationsServer(RunServer):
    """
    handler: "langgraph", "openai", or a function of an `Invocation` that returns any JSON.
    chat_ui: Whether the optional routes of the template's chat page exist.
    tracing: What `/api/ui/config` says under "tracing": enabled, experiment_id and url.
    user_auth: Demand the `x-forwarded-user` and `x-forwarded-access-token` of an ingress.
    around_run: Gives a context manager for an `Invocation`, entered on the handler's thread.
    """

    def __init__(
        self, handler="langgraph", *, chat_ui=True, tracing=None, user_auth=False, around_run=None
    ):
        super().__init__()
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
        run.status = "failed" if run.error else "completed"
        run.emit({"type": f"run.{run.status}"})
        run.is_over = True
        run.wake()

    async def _post(self, body: _Body, request: Request):
        user, id = self._user(request), str(body.id)
        run = self.runs.get(id)
        if run is None:
            ahead = self._latest.get((user, body.session_id)) if body.session_id else None
            run = Invocation(body, user, ahead, self._event_ids)
            self._latest[user, body.session_id] = run
            self.launch(run)
            self.runs[id] = run
        elif (run.input, run.session_id, run.user) != (body.input, body.session_id, user):
            raise HTTPException(409, "id was already used for another request")
        if body.background:
            receipt = {"id": id, "status": run.status, "status_url": f"{ROUTE}/{id}"}
            more = {"events_url": f"{ROUTE}/{id}/events"} if body.stream else {}
            return JSONResponse(receipt | more, 202)
        if body.stream:
            return self.stream(run, 0, _frame)
        await self.finished(run)
        if isinstance(run.error, CodedError):
            return _coded(run.error)
        if run.error:
            raise HTTPException(500, _FAILED)
        return JSONResponse(run.state())

    async def _status(self, invocation_id: UUID, request: Request):
        return JSONResponse(self._find(invocation_id, request).state())

    async def _events(self, invocation_id: UUID, request: Request, after: int = 0):
        run = self._find(invocation_id, request)
        return self.stream(run, sum(id <= after for id, _ in list(run.events)), _frame)

    async def _config(self, session_id: str):
        return {
            "session_id": session_id,
            "models": {"default": MODELS[0], "available": MODELS},
            "session": {"history": True, "actor": "agent"},
            "tracing": self.tracing,
        }

    def _items(self, session_id: str):
        items, interrupts = self.handler.held(session_id)
        listed = [{"item_id": str(n), "data": item} for n, item in enumerate(items)]
        return {"session_id": session_id, "session_items": listed, "interrupts": interrupts}

    def _find(self, id, request):
        user, run = self._user(request), self.runs.get(str(id))
        if run is None or run.user != user:
            raise HTTPException(404, "invocation not found")
        return run

    def _user(self, request):
        if not self.user_auth:
            return None
        if "x-forwarded-access-token" not in request.headers:
            raise CodedError("MCP_USER_AUTH_REQUIRED", "The request has no user token", 401)
        return request.headers.get("x-forwarded-user")


def _coded(error):
    return JSONResponse({"error": error.body}, error.status)


def _frame(entry):
    id, event = entry
    kind = event.get("type", "message") if isinstance(event, dict) else "message"
    return f"id: {id}\nevent: {json.dumps(kind).strip(chr(34))}\ndata: {json.dumps(event)}\n\n"


def template_input(run):
    """Both templates fail opaquely without a session, or with a bare string."""
    if not run.session_id or not isinstance(run.input, list | dict):
        raise ValueError("a template needs a session_id, and a list or an object")
    return {"messages": run.input} if isinstance(run.input, list) else run.input
