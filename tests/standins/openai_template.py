"""The dialect of the OpenAI Agents template: calls and results with no ids to pair them by."""

import itertools
import json
from collections import defaultdict

from .content_parts import files_of, text_of
from .invocations import CodedError, template_input
from .memory import prompts_in
from .shop_script import GATED, next_step


def _converted(messages):
    """The SDK's own conversion for its model has the last word on what a message may hold."""
    if not all(isinstance(m.get("content"), str) and len(m) == 2 for m in messages):
        from agents.models.chatcmpl_converter import Converter

        files_of({"messages": Converter.items_to_messages(messages)})
    return messages


class OpenAITemplate:
    store = "In-process session"

    def __init__(self, shop):
        self._shop = shop
        self._history = defaultdict(list)
        self._paused = {}
        self._call_ids = (f"call_{n}" for n in itertools.count())

    def held(self, session_id):
        return self._history[session_id], []

    def __call__(self, run):
        given, history, output = template_input(run), self._history[run.session_id], []

        def say(message):
            output.append(message)
            run.emit({"type": "message", "message": message})

        def answer(call, result):
            item = {"type": "function_call_output", "call_id": call["call_id"], "output": result}
            history.append(item)
            say({"role": "tool", "name": None, "content": result})

        if run.attempt == 1 and "resume" in given:
            for call, decision in self._decided(run.session_id, given):
                run.emit({"type": "checkpoint"})
                if decision["type"] == "approve":
                    answer(call, self._shop.run(call["name"], call["args"]))
                else:
                    answer(call, decision.get("message") or "Tool execution was not approved.")
        elif run.attempt == 1:
            if run.session_id in self._paused:
                raise RuntimeError("an approval is pending")
            history += _converted(given["messages"])
        while calls := self._model_call(run, history, say):
            for call in calls:
                if call["name"] not in GATED:
                    answer(call, self._shop.run(call["name"], call["args"]))
            if gated := [call for call in calls if call["name"] in GATED]:
                self._paused[run.session_id] = (given.get("actor"), gated)
                value = {"action_requests": gated}
                pause = {"type": "interrupt", "id": gated[0]["call_id"], "value": value}
                run.emit({"type": "checkpoint"})
                run.emit(pause)
                return {"output": [*output, pause], "status": "interrupted"}
        return {"output": output, "status": "completed"}

    def _model_call(self, run, history, say):
        asked = max(n for n, item in enumerate(history) if item.get("role") == "user")
        results = [item["output"] for item in history[asked:] if "output" in item]
        step, text = next_step(text_of(history[asked]["content"]), results, prompts_in(history)), ""
        for word in self._shop.speak(step):
            text += word
            run.emit({"type": "delta", "content": word, "id": "__fake_id__"})
        if step.reasoning:
            summary = [{"type": "summary_text", "text": step.reasoning}]
            thought = {"id": "__fake_id__", "type": "reasoning", "summary": summary}
            say({"role": "assistant", "content": [thought]})
        if text:
            content = [{"type": "output_text", "text": text}]
            history.append(
                {"type": "message", "id": "__fake_id__", "role": "assistant", "content": content}
            )
            say({"role": "assistant", "content": text})
        calls = []
        for name, args in step.calls:
            id = next(self._call_ids)
            calls.append({"name": name, "args": args, "call_id": id})
            item = {"type": "function_call", "id": "__fake_id__", "call_id": id, "name": name}
            history.append(item | {"arguments": json.dumps(args)})
            say({"role": "assistant", "content": "", "tool_calls": [{"name": name, "args": args}]})
        return calls

    def _decided(self, session_id, given):
        actor, calls = self._paused[session_id]
        if actor != given.get("actor"):
            raise RuntimeError("the approval belongs to another actor")
        decisions = given["resume"].get("decisions")
        if not isinstance(decisions, list) or len(decisions) != len(calls):
            raise CodedError("INVALID_APPROVAL", "Each waiting call takes one decision.")
        pairs = list(zip(calls, decisions, strict=True))
        for call, made in pairs:
            if made.get("type") not in ("approve", "reject"):
                raise CodedError("INVALID_APPROVAL", "That kind of decision is not allowed.")
            if made.get("call_id") != call["call_id"]:
                raise CodedError("INVALID_APPROVAL", "The decision is for another call.")
        del self._paused[session_id]
        return pairs
