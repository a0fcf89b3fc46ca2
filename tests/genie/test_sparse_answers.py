"""Genie may leave out any optional field or route, and nothing is lost in silence."""

import json

import pytest
from fastapi import Response

from tests.standins.gateway import api_error

MESSAGE = "/api/2.0/genie/spaces/{s}/conversations/{c}/messages/{m}"


def missing():
    return api_error(404, "NOT_FOUND", "No such route.")


def said(role, text):
    content = [{"type": "input_text" if role == "user" else "output_text", "text": text}]
    return {"type": "message", "id": text, "role": role, "content": content}


def answer_with_result(workspace, result, **query):
    """A message whose query has no attachment id, and a manifest that counts nothing."""
    message = {"status": "COMPLETED", "attachments": [{"query": {"query": "SELECT n"} | query}]}
    manifest = {"schema": {"columns": [{"name": "n", "type_name": "INT"}]}}
    statement = {"statement_id": "s", "manifest": manifest, "result": result}
    workspace.answer_with(MESSAGE, lambda: message)
    workspace.answer_with(f"{MESSAGE}/query-result", lambda: {"statement_response": statement})


def test_typed_cells_of_any_kind_and_a_link_to_the_next_chunk(connect, workspace, genie):
    link = "/api/2.0/sql/statements/s/result/chunks/1"
    rows = [{"values": [cell]} for cell in ({"string_value": "1"}, {"null": "NULL_VALUE"})]
    answer_with_result(workspace, {"data_typed_array": rows, "next_chunk_internal_link": link})
    workspace.answer_with(link, lambda: {"data_array": [["3"]]})
    [call] = connect(genie.target).ask("One").tool_calls
    assert (call.output["rows"], call.output["truncated"]) == ([["1"], [None], ["3"]], False)


def test_the_attachments_count_tells_that_rows_are_missing(connect, workspace, genie):
    answer_with_result(workspace, {"data_array": [["1"]]}, query_result_metadata={"row_count": 9})
    with pytest.warns(UserWarning, match="1 of its 9 rows"):
        connect(genie.target).ask("One").tool_calls[0].to_pandas()


def test_a_stream_that_names_its_conversation_last(connect, workspace, genie):
    frames = [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": said("assistant", "Twelve.")},
        {"type": "response.completed", "response": {"id": "r", "conversation_id": "c"}},
    ]
    stream = "".join(f"data: {json.dumps(frame)}\n\n" for frame in frames)
    path = "/api/2.0/genie/agents/{a}/responses"
    workspace.answer_with(path, lambda: Response(stream, media_type="text/event-stream"), "POST")
    session = connect(genie.target, protocol="responses")
    assert (session.ask("One").text, session.session_id) == ("Twelve.", "c")


def test_questions_that_are_alike_reopen_with_their_own_answers(connect, workspace, genie):
    prompts = ["More", "by region", "More", "Revenue by region"]
    held = [{"id": f"m{n}", "content": p, "status": "COMPLETED"} for n, p in enumerate(prompts)]
    items = [i for n, p in enumerate(prompts) for i in (said("user", p), said("assistant", str(n)))]
    conversations = "/api/2.0/genie/{kind}/{id}/conversations"
    workspace.answer_with(conversations, missing)
    workspace.answer_with(conversations + "/c/messages", lambda: {"messages": held})
    workspace.answer_with(conversations + "/c/items", lambda: {"data": items})
    turns = connect(genie.target, protocol="responses", session_id="c").turns
    assert [turn.text for turn in turns] == ["0", "1", "2", "3"]


def test_either_the_list_or_its_record_finds_the_agent(connect, workspace, genie):
    restore = workspace.answer_with(f"/api/2.0/genie/spaces/{genie.id}", missing)
    assert connect(genie.target).ask("Hello").text
    restore()
    workspace.answer_with("/api/2.0/genie/spaces", missing)
    workspace.answer_with("/api/2.0/genie/spaces/odd-id", lambda: workspace.genies[genie.id])
    assert connect("genie/odd-id").ask("Hello").text


@pytest.mark.parametrize("status", [403, 500, 502])
def test_an_agent_whose_definition_cannot_be_read_still_answers(connect, workspace, genie, status):
    path = f"/api/2.0/genie/agents/{genie.id}"
    workspace.answer_with(path, lambda: api_error(status, "INTERNAL_ERROR", "Not now."))
    assert connect(genie.target).ask("Hello").text
