"""Tool calls, in whatever pieces and item types they come."""

import pytest

from .wire import ARGUMENTS, added, call, calls_of, chunk, completed, done, piece, pieces, result

ONE = [("pay", {"n": 1})]
TWO = [("pay", {"n": 1}), ("pay", {"n": 2})]


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([piece(0, "", "a", "pay"), piece(0, '{"n"', "b"), piece(0, ": 1}", "c")], ONE),
        (
            [piece(0, "", "a", "pay"), piece(0, '{"n"', "b", "pay"), piece(0, ":1}", "c", "pay")],
            ONE,
        ),
        ([piece(0, "", None, "pay"), piece(0, '{"n": 1}', "a")], ONE),
        ([piece(0, "", "a"), piece(0, '{"n": 1}', None, "pay")], ONE),
        ([piece(0, "", "a", "pa"), piece(0, '{"n": 1}', None, "y")], ONE),
        ([piece(0, "", "a", "pay"), piece(1, '{"n"'), piece(2, ": 1}")], ONE),
        ([piece(None, "", "a", "pay"), piece(None, '{"n": 1}', "", "")], ONE),
        ([piece(0, "{}", "a", "pay"), piece(0, '{"n": 1}')], ONE),
        ([piece(0, '{"n": 1}', "a", "pay"), piece(0, "", "a", "pay")], ONE),
        ([piece(0, {"n": 1}, "a", "pay")], ONE),
        ([piece(0, '{"n": 1}', "a", "pay"), piece(0, '{"n": 2}', "b", "pay")], TWO),
        ([piece(None, '{"n": 1}', "", "pay"), piece(None, '{"n": 2}', "", "pay")], TWO),
        ([piece(0, '{"n": 1}', "", "pay"), piece(1, '{"n": 1}', "", "pay")], ONE * 2),
        ([piece(0, "", "a", "now"), piece(0, "", "b", "now")], [("now", {})] * 2),
    ],
)
def test_chat_calls_from_their_pieces(chat, pieces, calls):
    turn = chat(*(chunk(tool_calls=[each]) for each in pieces), chunk("tool_calls"))
    assert calls_of(turn) == calls
    assert len({call.id for call in turn.tool_calls} - {""}) == len(calls)


@pytest.mark.parametrize("arguments", [['{"n": 1}', '{"n": 2}'], [{"n": 1}, {"n": 2}]])
def test_unstreamed_calls_with_empty_ids(chat, arguments):
    made = [{"id": "", "function": {"name": "pay", "arguments": each}} for each in arguments]
    assert calls_of(chat({"choices": [{"message": {"tool_calls": made}}]})) == TWO


def test_the_older_function_call_field(chat):
    pieces = [{"name": "pay", "arguments": '{"n"'}, {"arguments": ": 1}"}]
    assert calls_of(chat(*(chunk(function_call=each) for each in pieces))) == ONE


def test_a_proxy_that_puts_calls_in_a_second_choice(chat):
    second = {"index": 1, "delta": {"tool_calls": [piece(0, '{"n": 1}', "a", "pay")]}}
    assert calls_of(chat(chunk(content="Paying."), {"choices": [second]})) == ONE


def test_equal_responses_calls_with_empty_ids(responses):
    items = [call(""), call(""), result("first", ""), result("second", "")]
    assert [call.output for call in responses(*map(done, items)).tool_calls] == ["first", "second"]


def test_a_call_that_is_never_finished(responses):
    pieces = [
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": text}
        for text in ('{"n"', ": 1}")
    ]
    assert calls_of(responses(added(call("c", "pay", "")), *pieces, completed())) == ONE


LOGS = [{"type": "logs", "logs": "4"}]
LISTING = [{"stdout": "a.txt", "outcome": {"exit_code": 0}}]
PROVIDERS_OWN = {
    "web_search": ([{"action": {"query": "rain"}}], {"query": "rain"}, None),
    "file_search": ([{"queries": ["rain"], "results": LOGS}], {"queries": ["rain"]}, LOGS),
    "code_interpreter": ([{"code": "2 + 2", "outputs": LOGS}], {"code": "2 + 2"}, LOGS),
    "image_generation": ([{"size": "auto", "result": "aW1n"}], {"size": "auto"}, "aW1n"),
    "x_search": ([{"call_id": "", "arguments": '{"q": "rain"}'}], {"q": "rain"}, None),
    "shell": (
        [{"call_id": "c", "action": {"commands": ["ls"]}}, {"call_id": "c", "output": LISTING}],
        {"commands": ["ls"]},
        LISTING,
    ),
    "local_shell": (
        [{"call_id": "c", "action": {"command": ["ls"]}}, {"id": "c", "output": "a.txt"}],
        {"command": ["ls"]},
        "a.txt",
    ),
    "custom_tool": (
        [{"call_id": "c", "input": "SELECT 1"}, {"call_id": "c", "output": "1"}],
        {"input": "SELECT 1"},
        "1",
    ),
}


@pytest.mark.parametrize("name", PROVIDERS_OWN)
def test_other_kinds_of_call_have_their_input_and_result(responses, name):
    items, arguments, output = PROVIDERS_OWN[name]
    kinds = (f"{name}_call", f"{name}_call_output")
    base = {"id": "i", "status": "completed"}
    turn = responses(*(done(base | i | {"type": k}) for i, k in zip(items, kinds, strict=False)))
    [call] = turn.tool_calls
    assert (call.name, call.arguments, call.output, call.returned) == (
        name,
        arguments,
        output,
        True,
    )
    assert (turn.unknown_events, turn.notice) == ([], None)


def test_a_tool_search_and_its_result_have_no_id_in_common(responses):
    search = {"type": "tool_search_call", "id": "a", "call_id": None, "arguments": {"goal": "rain"}}
    found = {"type": "tool_search_output", "id": "b", "call_id": None, "tools": [{"name": "sky"}]}
    [call] = responses(done(search), done(found)).tool_calls
    assert (call.arguments, call.output) == ({"goal": "rain"}, [{"name": "sky"}])


def test_a_failed_search_is_a_failed_call(responses):
    [call] = responses(done({"type": "web_search_call", "id": "w", "status": "failed"})).tool_calls
    assert call.failed


START = piece(0, "", "c", "lookup")
ONE_CALL = {
    "arguments sent again": [pieces(p) for p in (START, piece(0, ARGUMENTS), piece(0, ARGUMENTS))],
    "{} after the arguments": [pieces(p) for p in (START, piece(0, ARGUMENTS), piece(0, "{}"))],
    "same id, next index": [pieces(START), pieces(piece(1, ARGUMENTS, "c", "lookup"))],
    "{} first, then id and name again": [
        pieces(piece(0, text, "c", "lookup")) for text in ("{}", ARGUMENTS)
    ],
    "cumulative": [pieces(piece(0, text, "c", "lookup")) for text in ('{"q"', ARGUMENTS)],
    "finish_reason on each": [
        pieces(p, finish="tool_calls") for p in (START, piece(0, '{"q":'), piece(0, " 1}"))
    ],
    "id again after the finish": [
        pieces(piece(0, ARGUMENTS, "c", "lookup"), finish="tool_calls"),
        pieces(piece(0, "", "c")),
    ],
}


@pytest.mark.parametrize("shape", ONE_CALL)
def test_one_call(chat, shape):
    assert calls_of(chat(*ONE_CALL[shape], chunk("tool_calls"))) == [("lookup", {"q": 1})]
