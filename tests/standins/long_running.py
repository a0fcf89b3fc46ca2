"""A stand-in for LongRunningAgentServer: Responses runs in the background, with its quirks.

`shop_script` lists the prompts that it knows. Gated calls become MCP approval requests.
"""

import json
import uuid
from typing import Annotated

from fastapi import HTTPException, Query, Request
from fastapi.responses import JSONResponse

from .memory import Memory, memory_key, prompts_in
from .run_store import QUICK_POLL, RunServer, StoredRun, event_stream
from .shop_script import GATED, Shop, check_alive, next_step

TRACE_ID = "tr-" + "5e" * 16
_DONE = "data: [DONE]\n\n"
_COPIES_OF_EVENT_0 = 3


class _Response(StoredRun):
    def __init__(self, body, *, in_background, traced):
        super().__init__(f"resp_{uuid.uuid4().hex[:24]}")
        self.body, self.in_background, self.traced = body, in_background, traced
        self.error = None
        self.memory_key = memory_key(body.get("custom_inputs"), body.get("context"))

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
    """
    database: Without one it ignores `background`, as the real one does.
    memory: The agent's `Memory`; by default one that trims history which is sent again.
    poll: Seconds between two batches of a background run's events.
    """

    def __init__(self, *, database=True, memory=None, poll=QUICK_POLL):
        super().__init__(poll)
        self.memory = memory or Memory()
        self.shop = Shop()
        self.database = database
        self.api.get("/agent/info")(lambda: {"use_case": "agent", "agent_api": "responses"})
        self.api.get("/health")(lambda: {"status": "healthy"})
        self.api.post("/responses")(self._post)
        self.api.post("/invocations")(self._post)
        self.api.get("/responses/{id}")(self._retrieve)
        self.api.post("/responses/{id}/cancel")(lambda id: JSONResponse({"detail": "No."}, 501))

    def attempt(self, run):
        if run.attempt > 1:
            old = (run.body.get("context") or {}).get("conversation_id", run.id)
            moved_to = run.memory_key = f"{old}::attempt-{run.attempt}"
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
        run.end()

    def _answer(self, run):
        def finish(**item):
            run.emit({"type": "response.output_item.done", "item": item})
            self.memory.add(run.memory_key, item)

        known = self.memory.take_in(run.memory_key, run.body["input"])
        for item in run.items:  # What an earlier attempt finished.
            self.memory.add(run.memory_key, item)
        # Memory does not make up for a fault in a history that the client chose to send.
        given = run.body["input"] if prompts_in(run.body["input"]) else known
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
            if not calls:
                step = next_step(given[asked]["content"], list(results.values()), prompts_in(known))
                if not self._model_call(run, step, finish):
                    return

    def _model_call(self, run, step, finish):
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
            return event_stream(self._stored(run, 0) if in_background else self._direct(run))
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
            return event_stream(self._stored(run, starting_after + 1 if starting_after else 0))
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

    async def _direct(self, run):
        """A foreground stream. Nothing lags, and hanging up stops the run."""
        try:
            async for batch in self.as_they_happen(run, 0):
                yield _frames(batch)
            yield _DONE
        finally:
            run.is_abandoned = True

    async def _stored(self, run, position):
        """A background stream. A cursor of 0 means everything, so event 0 repeats until 1 exists.

        The scripted model is quicker than any poll. So that every test meets the repeats, the
        missing ones are made up when event 1 comes.
        """
        follow = self.poll_by_poll if self.poll else self.as_they_happen
        copies = 0
        async for batch in follow(run, position):
            if position == 0 and (batch or copies):
                later = batch if copies else batch[1:]
                due = max(1, _COPIES_OF_EVENT_0 - copies) if later else 1
                batch, copies, position = run.events[:1] * due + later, copies + due, len(later)
            yield _frames(batch)
        if not run.error:
            yield _DONE


def _frames(events):
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)
