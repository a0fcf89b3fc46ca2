"""What is posted to Genie, and how it is found again if the receipt is lost."""

from __future__ import annotations

from typing import Any

from ...conversation.decisions import Approve, Reject
from ...conversation.parts import Call
from ...transport.json_access import text_at
from ..base import Request
from ..file_parts import chat_part, prompt_content
from ..formats.file_limits import FileLimits
from ..formats.history import narrated
from .api import GenieApi, MessageId, created_at

_AFTER_QUOTE = "\n\nNow answer this:\n\n"
_LATEST_ARRIVAL_S = 900.0
_LOOKS_AFTER_S = (0.0, 0.2, 0.8)
NO_FILES = FileLimits(
    (),
    "Genie answers from its own tables, and takes no files. Write the data to a table, and add "
    "that to the Genie Agent.",
    takes_text=False,
)


def conversation_of(request: Request) -> str | None:
    """The id of Genie's conversation; None until it has begun one."""
    return request.moved_to or request.options["session_id"]


def _question(request: Request) -> str:
    """The text to post. Genie takes one message, so the first quotes what it has not seen."""
    said = [(message["role"], message["content"]) for message in request.system_messages]
    for turn in NO_FILES.fitted(request).earlier:
        if turn.is_given or turn.text:
            answer = narrated(turn) if turn.source == "history" else turn.text
            said += [("user", prompt_content(turn, chat_part)), ("assistant", answer)]
    if conversation_of(request) or not said:
        return request.prompt
    quoted = "\n\n".join(f"{role}: {text}" for role, text in said if text)
    return f"The conversation so far:\n\n{quoted}{_AFTER_QUOTE}{request.prompt}"


def is_question(posted: str, prompt: str) -> bool:
    """Whether a message that Genie holds asks this prompt."""
    return prompt.strip() in (posted.strip(), posted.partition(_AFTER_QUOTE)[2].strip())


def chat_post(api: GenieApi, request: Request) -> tuple[str, dict[str, Any]]:
    """The path and the body of a question in chat mode."""
    conversation = conversation_of(request)
    below = ("conversations", conversation, "messages") if conversation else ("start-conversation",)
    return api.space_path(*below), {"content": _question(request)}


def agent_post(api: GenieApi, request: Request) -> tuple[str, dict[str, Any]]:
    """The path and the body of a question, or of decisions, in Agent mode."""
    content = [{"type": "input_text", "text": _question(request)}]
    asked = [{"type": "message", "role": "user", "content": content}]
    body: dict[str, Any] = {"input": list(map(_answer, request.decided)) or asked}
    if conversation := conversation_of(request):
        body["conversation_id"] = conversation
    return api.agent_path("responses"), body


def find_posted(api: GenieApi, request: Request) -> MessageId | None:
    """The conversation's one message with this question's text, made since the run began.

    A first question is not looked for. Another session with this sign-in may have begun with the
    same words, and nothing tells its conversation from ours.
    """
    if conversation := conversation_of(request):
        for pause in _LOOKS_AFTER_S:
            request.context.sleep(pause)
            if found := _candidates(api, request, conversation):
                return found[0] if len(found) == 1 else None
    return None


def _candidates(api: GenieApi, request: Request, conversation: str) -> list[MessageId]:
    taken = {run.handle for turn in request.earlier for run in turn.runs}
    return [
        id
        for message in api.messages(conversation, request.context)
        if -0.002 <= created_at(message) - request.run.started_at < _LATEST_ARRIVAL_S
        if is_question(text_at(message, "content") or "", request.prompt)
        if (id := MessageId.within(message, conversation)) and id.handle not in taken
    ]


def _answer(call: Call) -> dict[str, Any]:
    """A call's decision as an item. An approval holds once, or later calls would run unseen."""
    answer = {"type": "elicitation_response", "elicitation_id": call.id}
    if isinstance(call.decision, Approve):
        return answer | {"action": "accept", "scope": "once"}
    reason = call.decision.reason if isinstance(call.decision, Reject) else None
    return answer | {"action": "decline"} | ({"reason": reason} if reason else {})
