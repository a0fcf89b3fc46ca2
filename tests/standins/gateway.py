"""Model Serving, in front of real MLflow objects. `FakeWorkspace.add_endpoint` sets it up."""

import itertools
import json
import uuid
from dataclasses import dataclass, field
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool

TASKS = {
    "ResponsesAgent": "agent/v1/responses",
    "ChatAgent": "agent/v2/chat",
    "ChatModel": "agent/v1/chat",
}
OWN_ROUTE_ONLY_SINCE = 1_758_499_200_000
_FOUNDATION_FIELDS = {"messages", "input", "model", "stream", "max_tokens", "temperature"}


def api_error(status, code, message, headers=None):
    return JSONResponse({"error_code": code, "message": message}, status, headers)


def interface_of(model):
    return next((cls.__name__ for cls in type(model).__mro__ if cls.__name__ in TASKS), None)


@dataclass
class Endpoint:
    name: str
    model: Any = None
    task: str | None = None
    ready: bool = True
    stopped: bool = False
    foundation: bool = False
    experiment: str = "7"
    description: str = ""
    can_query: bool = True
    asleep: int = 0
    """How many requests get a 503 while it scales up from zero."""
    limited: int = 0
    """How many requests get a 429."""
    refusal: Any = None
    """What the platform answers in the endpoint's place."""
    data_plane: str | None = None
    """The host of a route-optimized endpoint."""
    created: int = 1_780_000_000_000
    bodies: list = field(default_factory=list)
    trace_ids: list = field(default_factory=list)

    def record(self):
        task = "llm/v1/chat" if self.foundation else TASKS.get(interface_of(self.model))
        entity = {"name": self.name, "environment_vars": {"MLFLOW_EXPERIMENT_ID": self.experiment}}
        entity["state"] = {
            "deployment": "DEPLOYMENT_STOPPED" if self.stopped else "DEPLOYMENT_READY"
        }
        return {
            "name": self.name,
            "task": self.task or task,
            "description": self.description,
            "state": {"ready": "READY" if self.ready and not self.stopped else "NOT_READY"},
            "config": {"served_entities": [] if self.foundation else [entity]},
        } | ({"endpoint_type": "FOUNDATION_MODEL_API"} if self.foundation else {})

    def answer(self, body, history_key=None):
        self.bodies.append(body)
        if refusal := self._refusal(body, history_key):
            return refusal
        given = {
            k: v for k, v in body.items() if k not in ("databricks_options", "model", "stream")
        }
        try:
            if not body.get("stream"):
                return JSONResponse(self._pyfunc().predict(given) | self._extras(body))
            chunks = self._pyfunc().predict_stream(given)
            first = list(itertools.islice(chunks, 1))
        except Exception as error:
            return api_error(400, "BAD_REQUEST", f"Encountered an unexpected error: {error}")
        frames = self._frames(itertools.chain(first, chunks), body)
        return StreamingResponse(frames, media_type="text/event-stream")

    def _refusal(self, body, history_key):
        wanted = "input" if interface_of(self.model) == "ResponsesAgent" else "messages"
        if not self.can_query:
            return api_error(403, "PERMISSION_DENIED", "You cannot query this endpoint.")
        if self.stopped:
            words = "The given endpoint is stopped, please retry after starting the endpoint."
            return api_error(400, "BAD_REQUEST", words)
        if not self.ready:
            return api_error(400, "INVALID_STATE", "The endpoint is not ready.")
        if self.asleep:
            self.asleep -= 1
            return api_error(503, "TEMPORARILY_UNAVAILABLE", "The endpoint is scaling from zero.")
        if self.limited:
            self.limited -= 1
            return api_error(429, "REQUEST_LIMIT_EXCEEDED", "Too many.", {"Retry-After": "0"})
        if len(json.dumps(body, separators=(",", ":"))) > 4 * 2**20:
            return api_error(413, "BAD_REQUEST", "Request size cannot exceed 4194304 bytes.")
        if not isinstance(body.get(wanted), list) or history_key not in (None, wanted):
            return api_error(400, "BAD_REQUEST", f"Model is missing inputs ['{wanted}'].")
        if self.foundation and (unknown := body.keys() - _FOUNDATION_FIELDS):
            return api_error(400, "BAD_REQUEST", f'json: unknown field "{min(unknown)}"')
        return None

    def _pyfunc(self):
        """The wrapper that `mlflow.pyfunc.load_model` gives the model, with its validation."""
        from mlflow.pyfunc.loaders import chat_agent, chat_model, responses_agent

        match interface_of(self.model):
            case "ResponsesAgent":
                return responses_agent._ResponsesAgentPyfuncWrapper(self.model, None)
            case "ChatAgent":
                return chat_agent._ChatAgentPyfuncWrapper(self.model)
        return chat_model._ChatModelPyfuncWrapper(self.model, None, None)

    def _extras(self, body):
        if self.foundation:
            return {}
        output = {"databricks_request_id": str(uuid.uuid4())}
        if body.get("databricks_options", {}).get("return_trace"):
            self.trace_ids.append(f"tr-{uuid.uuid4().hex}")
            location = {"mlflow_experiment": {"experiment_id": self.experiment}}
            info = {"trace_id": self.trace_ids[-1], "trace_location": location}
            output["trace"] = {"info": info, "data": {"spans": []}}
        return {"databricks_output": output}

    def _frames(self, chunks, body):
        """The trace rides on the last finished item, so such an item waits for the next chunk."""
        held, tail = None, None
        try:
            for chunk in chunks:
                if held:
                    yield _frame(held)
                held = chunk if chunk.get("type") == "response.output_item.done" else None
                if not held:
                    yield _frame(chunk)
        except Exception as error:
            failure = {"error_code": "BAD_REQUEST", "message": str(error)}
            tail = {"databricks_output": {"error": failure}}
        if last := (held or {}) | (tail or self._extras(body)):
            yield _frame(last)
        yield "data: [DONE]\n\n"


def _frame(data):
    return f"data: {json.dumps(data, ensure_ascii=False)}\n\n"


def gateway(endpoints):
    """The routes under /serving-endpoints, for a dict of `Endpoint` by name."""
    router = APIRouter(prefix="/serving-endpoints")

    async def query(request, name=None, history_key=None):
        body = await request.json()
        if (endpoint := endpoints.get(name or body.get("model"))) is None:
            return api_error(404, "ENDPOINT_NOT_FOUND", "The given endpoint does not exist.")
        if endpoint.data_plane and endpoint.created >= OWN_ROUTE_ONLY_SINCE:
            words = "This is a route-optimized endpoint, use the route-optimized URL."
            return api_error(400, "BAD_REQUEST", words)
        return endpoint.refusal or await run_in_threadpool(endpoint.answer, body, history_key)

    @router.post("/responses")
    async def responses(request: Request):
        return await query(request, history_key="input")

    @router.post("/chat/completions")
    async def chat_completions(request: Request):
        return await query(request, history_key="messages")

    @router.post("/{name}/invocations")
    async def invocations(name: str, request: Request):
        return await query(request, name)

    @router.post("/{name}/served-models/{served}/invocations")
    async def one_served_model(name: str, served: str, request: Request):
        return await query(request, name if served == name else f"{name}/{served}")

    return router
