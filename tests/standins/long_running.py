"""A stand-in for LongRunningAgentServer: Responses runs in the background, with its quirks.

`shop_script` lists the prompts that it knows. Gated calls become MCP approval requests.
"""

import json
import uuid
from typing import Annotated

from fastapi import HTTPException, Query, Request
from fastapi.responses import JSONResponse

from .run_store import RunServer, StoredRun
from .shop_script import GATED, Shop, check_alive, next_step

TRACE_ID = "tr-" + "5e" * 16


class _Response(StoredRun):
    def __init__(self, body, *, in_background, traced):
        super().__init__(f"resp_{uuid.uuid4().hex[:24]}")
        self.body, self.in_background, self.traced = body, in_background, traced
        self.error = None

    def emit(self, event):
        check_alive.get()()
        if self.in_background:
            event = event | {"sequence_number": len(self.events), "response_id": self.id}
        self.events.append(event)
        self.wake()

    @property
    def items(self):
        return [event["item"] for event in self.events if "item" in event]


class LongRunningServer(RunServer):
    """Without a `database` it ignores `background`, as the real one does."""

    def __init__(self, *, database=True):
        super().__init__()
        self.shop = Shop()
        self.database = database
        self.api.get("/agent/info")(lambda: {"use_case": "agent", "agent_api": "responses"})
        self.api.post("/responses")(self._post)
        self.api.post("/invocations")(self._post)
        self.api.get("/responses/{id}")(self._retrieve)
        self.api.post("/responses/{id}/cancel")(lambda id: JSONResponse({"detail": "No."}, 501))

    def attempt(self, run):
        if run.attempt > 1:
            moved_to = f"{run.body['context']['conversation_id']}::attempt-{run.attempt}"
            resumed = {"attempt": run.attempt, "from_seq": len(run.events)}
            run.emit({"type": "response.resumed", "conversation_id": moved_to, **resumed})
        try:
            self._answer(run)
            if run.traced and run.attempt == 1 and run.body.get("stream"):
                run.emit({"trace_id": TRACE_ID})
        except Exception as error:
            run.error = {"message": str(error), "type": "server_error", "code": "task_failed"}
            coded = {"type": "error", "error": run.error}
            run.emit(coded if run.in_background else {"error": str(error)})
        run.is_over = True
        run.wake()

    def _answer(self, run):
        def finish(**item):
            run.emit({"type": "response.output_item.done", "item": item})

        given = run.body["input"]
        asked = max(n for n, item in enumerate(given) if item.get("role") == "user")
        while True:
            since = given[asked:] + run.items
            results = {i["call_id"]: i["output"] for i in since if "output" in i}
            answers = {i["approval_request_id"]: i for i in since if "approve" in i}
            calls = [i for i in since if "arguments" in i and i["id"] not in results]
            for call in calls:
                if call["name"] not in GATED or answers.get(call["id"], {}).get("approve"):
                    output = self.shop.run(call["name"], json.loads(call["arguments"]))
                    finish(type="function_call_output", call_id=call["id"], output=output)
                elif call["id"] in answers:
                    finish(type="function_call_output", call_id=call["id"], output="Declined")
            if any(call["name"] in GATED and call["id"] not in answers for call in calls):
                return
            if not calls and not self._model_call(run, given[asked], results, finish):
                return

    def _model_call(self, run, question, results, finish):
        step = next_step(question["content"], list(results.values()))
        id, text = f"msg_{uuid.uuid4().hex[:8]}", ""
        if step.reasoning:
            summary = [{"type": "summary_text", "text": step.reasoning}]
            finish(type="reasoning", id="rs_1", summary=summary)
        for word in self.shop.speak(step):
            text += word
            if run.body.get("stream"):
                run.emit({"type": "response.output_text.delta", "item_id": id, "delta": word})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            finish(type="message", id=id, role="assistant", content=content)
        for name, arguments in step.calls:
            id = f"call_{uuid.uuid4().hex[:8]}"
            call = {"id": id, "name": name, "arguments": json.dumps(arguments)}
            if name in GATED:
                finish(type="mcp_approval_request", server_label="shop", **call)
            else:
                finish(type="function_call", call_id=id, **call)
        return step.calls

    async def _post(self, request: Request):
        body = await request.json()
        if not isinstance(body.get("input"), list):
            raise HTTPException(400, "input must be a list")
        in_background = bool(self.database and body.get("background"))
        traced = "x-mlflow-return-trace-id" in request.headers
        run = _Response(body, in_background=in_background, traced=traced)
        self.launch(run)
        if in_background:
            self.runs[run.id] = run
        if body.get("stream"):
            return self._frames(run, 0)
        if in_background:
            return {"id": run.id, "status": "in_progress", "error": None, "output": []}
        await self.finished(run)
        if run.error:
            raise HTTPException(500, run.error["message"])
        return {"object": "response", "output": run.items}

    async def _retrieve(
        self, id: str, stream: bool = False, starting_after: Annotated[int, Query(ge=0)] = 0
    ):
        if not self.database:
            raise HTTPException(501, "There is no database.")
        if id not in self.runs:
            raise HTTPException(404, "Response not found")
        run = self.runs[id]
        if stream:
            return self._frames(run, starting_after + 1 if starting_after else 0)
        if starting_after:
            raise HTTPException(400, "starting_after needs stream=true.")
        state = {"id": id, "status": "in_progress", "attempt_number": run.attempt}
        if run.is_over and run.error:
            state |= {"status": "failed", "error": run.error}
        elif run.is_over:
            state |= {"status": "completed", "output": run.items}
            if run.traced and not run.body.get("stream"):
                state["metadata"] = {"trace_id": TRACE_ID}
        return JSONResponse(state)

    def _frames(self, run, position):
        def render(event):
            # The real server sends event 0 on every poll until there is an event 1.
            return f"data: {json.dumps(event)}\n\n" * (
                3 if event.get("sequence_number") == 0 else 1
            )

        def ending():
            return "" if run.error and run.in_background else "data: [DONE]\n\n"

        return self.stream(run, position, render, ending)
