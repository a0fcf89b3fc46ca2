"""`evaluation_rows`: a conversation as data for `mlflow.genai.evaluate`."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..backends.file_parts import chat_part, content_of, prompt_content
from ..conversation.errors import UsageError
from ..conversation.state import ConversationState, TurnState
from ..session.session import controller_of
from ..storage import conversation_file
from .target import session_of


def evaluation_rows(conversation: Any, *, as_frame: bool = False) -> Any:
    """One row for each turn that completed or was corrected.

    >>> session.ask("Where is order 1041?").feedback(False, correction="It arrives on Friday.")
    >>> evaluation_rows(session)[0]["expectations"]["expected_response"]
    'It arrives on Friday.'

    `inputs` holds the messages up to the prompt, and `outputs` the answer. `expectations` holds
    the correction, and the tool calls that ran, with the person's edits.

    Args:
        conversation: A `Session`, a chat, the path of a saved conversation, or a list of them.
        as_frame: Return a pandas DataFrame instead of a list of dicts.
    """
    sources = conversation if isinstance(conversation, list | tuple) else [conversation]
    rows = [row for source in sources for row in _rows_of(source)]
    if not as_frame:
        return rows
    import pandas

    return pandas.DataFrame(rows, columns=["inputs", "outputs", "expectations"])


def _rows_of(source: Any) -> list[dict[str, Any]]:
    if isinstance(source, str | os.PathLike):
        return list(_rows(conversation_file.read(Path(source).expanduser()).conversation.state()))
    if (session := session_of(source)) is None:
        raise UsageError(
            f"A {type(source).__name__} is not a conversation. Pass a Session, a chat, or the "
            "path of a saved one."
        )
    if not session.turns:  # This also waits for the turns that a server holds.
        return []
    return list(_rows(controller_of(session).marked()))


def _rows(conversation: ConversationState) -> Iterator[dict[str, Any]]:
    for turn in conversation.turns:
        correction = turn.rating.correction if turn.rating else None
        answered = turn.status == "completed" and turn.source != "history" and not turn.superseded
        if not turn.content or not (answered or correction):
            continue
        expectations: dict[str, Any] = {"expected_response": correction} if correction else {}
        expectations["expected_tool_calls"] = [
            {"name": call.name, "arguments": copy.deepcopy(call.arguments)}
            for call in turn.tool_calls
            if call.may_have_run
        ]
        inputs = {"messages": _messages(conversation, turn)}
        yield {"inputs": inputs, "outputs": turn.text, "expectations": expectations}


def _messages(conversation: ConversationState, turn: TurnState) -> list[dict[str, Any]]:
    """What the agent had seen: its own earlier answers, not their corrections."""
    said = [(told.role, told.content) for told in conversation.instructions]
    for earlier in conversation.history_before(turn.index):
        said += [("user", prompt_content(earlier, chat_part)), ("assistant", earlier.text)]
    said.append(("user", content_of(turn.prompt, turn.attachments, chat_part)))
    return [{"role": role, "content": content} for role, content in said if content]
