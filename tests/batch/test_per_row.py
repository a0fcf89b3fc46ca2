"""Options and files that differ from row to row."""

import base64
import functools
import io
import json
import random
import tracemalloc

import pandas as pd
import pyarrow as pa
import pytest

from agentwidget import ask_many
from agentwidget.errors import UsageError
from tests.standins.agent_server import agent_server
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import serve
from tests.standins.samples import PNG
from tests.standins.workspace import PERSONAL_TOKEN

from .reading import KINDS, column, prompts, records

SUPPORT = "endpoints/support"
KEYS = ["adas-own-secret", "graces-own-secret"]
FILES = {"files": "file"}


def whoami(messages, context):
    return json.dumps([context.actor, context.custom_inputs], sort_keys=True)


@KINDS
def test_cells_are_laid_over_the_shared_options(make):
    columns = {"user": ["ada", None], "inputs": [{"a": 1}, {"b": 2}], "tier": [5, 6]}
    per_row = {"actor": "user", "custom_inputs.tier": "tier", "custom_inputs": "inputs"}
    shared = {"actor": "guest", "custom_inputs": {"a": 0}}
    table = make({"question": ["a", "a"], **columns})
    rows = records(ask_many(whoami, table, per_row=per_row, **shared))
    assert [json.loads(row["answer"]) for row in rows] == [
        ["ada", {"a": 1, "tier": 5}],
        ["guest", {"a": 0, "b": 2, "tier": 6}],
    ]


def test_two_users_have_a_memory_each_and_its_rows_go_in_order(agent):
    said = [("ada", "slow 2"), ("grace", "tea"), ("ada", "recall"), ("grace", "recall")]
    rows = [{"user": user, "question": text} for user, text in said]
    ask = functools.partial(ask_many, SUPPORT, rows, per_row={"custom_inputs.thread_id": "user"})
    assert column(ask(), "answer")[2:] == ["slow 2 / recall", "tea / recall"]
    with pytest.raises(UsageError, match="each repeat would remember"):
        ask(repeat=2)


def test_a_templates_memory_is_the_actors():
    memory = {}

    def handler(run):
        known = memory.setdefault(run.input["actor"], [])
        known.append(run.input["messages"][-1]["content"])
        return " / ".join(known)

    rows = [{"user": user, "question": text} for user, text in ("a1", "b2", "a3")]
    with InvocationsServer(handler) as server:
        rows = ask_many(server.url, rows, 1, per_row={"actor": "user"})
    assert column(rows, "answer") == ["1", "2", "1 / 3"]


def test_an_answer_follows_its_rows_options(agent, journal):
    def ask(*users):
        rows = [{"question": "custom", "user": user} for user in users]
        return column(
            ask_many(SUPPORT, rows, per_row={"actor": "user"}, journal=journal), "trace_id"
        )

    ada, grace = ask("ada", "grace")
    new, *kept = ask("kim", "grace", "ada")
    assert kept == [grace, ada] and new not in kept and len(agent.requests) == 3


@KINDS
@pytest.mark.parametrize("option", ["custom_inputs", "custom_inputs.api_key"])
def test_a_secret_reaches_only_the_agent(make, option, journal):
    seen = []

    def leaky(messages, context):
        seen.append(context.custom_inputs["api_key"])
        return " ".join(seen)

    def table(keys):
        cells = keys if "." in option else [{"api_key": key} for key in keys]
        return make({"question": ["a", "a"], "given": cells})

    ask = functools.partial(ask_many, leaky, per_row={option: "given"}, version="1")
    rows = records(ask(table(KEYS), 1, journal=journal))
    assert column(rows, "answer") == ["[hidden]", "[hidden] [hidden]"]
    assert "own-secret" not in str(rows) + journal.read_text()
    assert records(ask(table(KEYS[::-1]), journal=journal)) == rows[::-1]
    [again] = ask([{"question": "a", "given": rows[0]["given"]}])
    assert "original table" in again["error"] and seen == KEYS


def test_a_secret_in_json_text_a_map_or_a_row_that_is_skipped_is_hidden():
    kind = pa.map_(pa.string(), pa.string())
    for cells in ([json.dumps({"token": KEYS[0]})] * 2, pa.array([[("token", KEYS[0])]] * 2, kind)):
        table = pa.table({"question": ["a", None], "given": cells})
        answered = ask_many(whoami, table, per_row={"custom_inputs": "given"})
        assert '{"token": "[hidden]"}' in answered["answer"][0].as_py()
        assert "own-secret" not in str(answered.to_pylist())
        assert answered["given"].type == table["given"].type


def test_each_row_signs_in_as_its_own_user(journal):
    server, seen = agent_server(), []

    async def guarded(scope, receive, send):
        token = dict(scope.get("headers", ())).get(b"authorization", b"").decode()
        if scope.get("method") == "POST":
            seen.append(token.removeprefix("Bearer "))
        await server(scope, receive, send)

    def ask(keys, **more):
        rows = [{"question": "a", "token": f"Bearer {key}", "user": "ada"} for key in keys]
        per_row = {"headers.Authorization": "token", **more}
        return ask_many(url, rows, 1, per_row=per_row, journal=journal)

    with serve(guarded) as url:
        rows = ask(KEYS)
        assert ask(KEYS[::-1]) == rows[::-1] and seen == KEYS
        assert "own-secret" not in str(rows) + journal.read_text()
        assert ask(KEYS[:1], actor="user") == ask(["a-renewed-secret"], actor="user")
        assert len(seen) == 3


def test_the_agent_of_a_row_that_signs_in_is_known_by_its_deployment(workspace, agent, journal):
    rows = [{"question": "a", "token": f"Bearer {PERSONAL_TOKEN}"}]
    url = f"{workspace.url}/serving-endpoints/support/invocations"
    ask = functools.partial(ask_many, url, rows, per_row={"headers.Authorization": "token"})
    assert ask(journal=journal) == ask(journal=journal) and prompts(agent) == ["a"]
    workspace.endpoints["support"].config_version += 1
    with pytest.raises(UsageError, match="deployed again"):
        ask(journal=journal)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per_row": ["user"]}, "maps options to the names of columns"),
        ({"per_row": {"user": "actor"}}, "cannot set 'user'. It takes actor"),
        ({"per_row": {"session_id": "user"}}, "put a list in the cell"),
        ({"per_row": {"actor.name": "user"}}, "cannot set"),
        ({"per_row": {"actor": "who"}}, "column 'who', and there are only"),
        ({"files": "user"}, "Name their column"),
        ({"repeat": 0}, "repeat must be a whole number"),
    ],
)
def test_a_wrong_call_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        ask_many(whoami, [{"question": "a", "user": "ada"}], **options)


@pytest.mark.parametrize("has_journal", [False, True])
def test_a_bad_value_or_file_fails_its_own_row(agent, tmp_path, journal, has_journal):
    (fake := tmp_path / "fake.png").write_text("Not a picture")
    rows = [{"user": 7}, {"file": tmp_path / "lost.txt"}, {"file": fake}, {"file": 7}, {}]
    rows = [row | {"question": str(number)} for number, row in enumerate(rows)]
    options = {"per_row": {"actor": "user", **FILES}, "journal": journal if has_journal else None}
    *bad, good = ask_many(SUPPORT, rows, **options)
    causes = ["actor must be text", "lost.txt", "fake.png", "type int"]
    assert all(cause in row["error"] for cause, row in zip(causes, bad, strict=True))
    assert column(bad, "status") == ["failed"] * 4 and good["status"] == "completed"
    assert prompts(agent) == ["4"]


def test_a_cell_holds_a_path_bytes_an_image_or_several(tmp_path, journal):
    from PIL import Image

    def kinds(messages):
        first = json.dumps(messages[0])
        return f"{first.count('data:image/png')} {first.count('Late')} {len(messages)}"

    (path := tmp_path / "notes.txt").write_text("Late")
    cells = [str(path), PNG, Image.new("RGB", (2, 2)), [path, PNG, None], io.BytesIO(PNG), None]
    table = pd.DataFrame({"question": [["a", "b"]] * 6, "file": pd.Series(cells, dtype=object)})
    answered = ask_many(kinds, table, per_row=FILES, journal=journal, version="1")
    assert answered["answer"].tolist() == ["0 1 3", "1 0 3", "1 0 3", "1 1 3", "1 0 3", "0 0 3"]


def test_a_changed_file_is_never_given_the_old_answer(agent, tmp_path, journal):
    paths = [tmp_path / name for name in ("a.txt", "b.txt")]
    rows = [{"question": "Read", "file": path} for path in paths]
    ask = functools.partial(ask_many, SUPPORT, rows, 1, per_row=FILES, journal=journal)
    for path in paths:
        path.write_text("Old")
    begin = agent.begin
    agent.begin = lambda *request: paths[1].write_text("New") and begin(*request)
    assert "changed while the batch ran" in ask()[1]["error"]
    assert ask() == ask() and len(agent.requests) == 2
    paths[0].write_text("New")
    assert all("New" in row["answer"] for row in ask()) and len(agent.requests) == 3


def test_a_journal_holds_a_files_bytes_at_most_once(journal):
    sent, made = (PNG + random.Random(seed).randbytes(3_000) for seed in (1, 2))
    seen = []

    def drawing(messages):
        seen.append(base64.b64encode(sent).decode() in str(messages[0]))
        yield made

    rows = [{"question": ["a", "b"], "file": sent}] * 2
    ask = functools.partial(ask_many, drawing, per_row=FILES, journal=journal, version="1")
    first = ask(rows, 1)
    assert [file.data for file in first[0]["artifacts"]] == [made] * 2
    assert ask(rows) == first
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[: next(n for n, x in enumerate(lines) if '"ended"' in x) + 1]))
    assert column(ask(rows), "artifacts") == column(first, "artifacts")
    assert seen == [True] * 7
    counts = [journal.read_text().count(base64.b64encode(data).decode()) for data in (sent, made)]
    assert counts == [0, 1]


@KINDS
def test_artifacts_are_in_the_results(make):
    def drawing(messages):
        return PNG if messages[-1]["content"] == "Draw" else "No."

    drawn, other = records(ask_many(drawing, make({"question": ["Draw", "Talk"]})))
    [file] = drawn["artifacts"]
    assert (file["mime_type"], file["data"], other["artifacts"]) == ("image/png", PNG, [])


def test_files_are_not_all_in_memory_at_once(tmp_path):
    (path := tmp_path / "large.png").write_bytes(PNG + bytes(4_000_000))
    rows = [{"question": "a", "file": path}] * 24
    ask_many(lambda messages: "ok", rows[:1], per_row=FILES)
    tracemalloc.start()
    try:
        answered = ask_many(lambda messages: "ok", rows, 1, per_row=FILES)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert column(answered, "answer") == ["ok"] * 24 and peak < 80_000_000
