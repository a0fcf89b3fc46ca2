"""The conversations that a widget keeps. A second widget stands for the cell after a restart."""

import contextlib
import shutil
import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentwidget import AgentChat, Session, conversations, errors
from agentwidget.storage import conversation_file
from tests.standins.agents import ScriptedResponsesAgent
from tests.standins.loopback import wait_until
from tests.standins.shop_agent import ShopAgent
from tests.standins.workspace import FakeWorkspace

from .page import Page, Refused, in_notebook


@pytest.fixture
def data(state_folder):
    return state_folder / "data"


@pytest.fixture
def cell(monkeypatch):
    in_notebook(monkeypatch)
    with contextlib.ExitStack() as pages:
        yield lambda *target, **options: pages.enter_context(Page(AgentChat(*target, **options)))


def echo(messages):
    return f"You said: {messages[-1]['content']}"


def titles(page, search=""):
    return [row["title"] for row in page.request("find", search=search)["kept"]]


def row_of(page, title):
    return next(row for row in page.request("find", search="")["kept"] if row["title"] == title)


def test_the_same_cell_offers_the_last_conversation_with_its_waiting_call(cell, data):
    agent = ShopAgent()
    first = cell(agent.events)
    first.widget.ask("hello")
    first.request("new")
    first.widget.ask("refund")

    second = cell(agent.events)
    last = second.wait_until(lambda: second.shell["last"])
    assert (second.turns, last["title"], last["status"]) == ({}, "refund", "interrupted")
    second.request("open", name=last["name"])
    second.decide(second.cards[0], "approve")
    assert second.widget.session.wait().status == "completed"
    assert [(kept.title, kept.status) for kept in conversations()] == [
        ("refund", "completed"),
        ("hello", "completed"),
    ]

    with pytest.raises(errors.DecidedElsewhere):
        first.widget.session.approve()
    assert agent.shop.ran == {"refund_order": 1}
    paths = list((data / "agentwidget/conversations").rglob("*"))
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_a_call_that_the_first_widget_ran_cannot_run_from_the_kept_one(cell):
    agent = ShopAgent()
    (first := cell(agent.events)).widget.ask("refund")
    with conversations()[0].open(agent.events) as copy:
        first.widget.session.approve()
        with pytest.raises(errors.DecidedElsewhere):
            copy.approve()
    assert agent.shop.ran == {"refund_order": 1}


def test_two_widgets_that_go_on_from_one_conversation_both_keep_their_turns(cell):
    (first := cell(echo)).widget.ask("one")
    second = cell(conversations()[0].open(echo))
    second.widget.ask("two")
    first.widget.ask("other")
    kept = [[turn.prompt for turn in each.open().turns] for each in conversations()]
    assert kept == [["one", "other"], ["one", "two"]]


def test_an_answer_is_kept_while_it_streams(cell):
    def stalls(_messages):
        yield "So far"
        done.wait(60)

    done = threading.Event()
    cell(stalls).send("go")
    wait_until(lambda: conversations("so far"))
    done.set()


def test_search_rename_and_delete(cell, data):
    page = cell(echo)
    for prompt in ("Große Bestellung", "100% of_it \ud83d", "third"):
        page.widget.ask(prompt)
        page.request("new")
    assert titles(page, "said GROSSE") == ["Große Bestellung"]
    assert (len(titles(page, "%")), titles(page, "0_"), titles(page, "' OR 1")) == (1, [], [])

    page.request("rename", name=row_of(page, "third")["name"], title="Demo for Ada")
    assert titles(page, "ada") == ["Demo for Ada"]
    next(data.rglob("index.sqlite")).write_bytes(b"damaged" * 1000)
    assert titles(page, "ada") == ["Demo for Ada"]

    row = row_of(page, "Große Bestellung")
    page.request("open", name=row["name"])
    page.request("delete", name=row["name"])
    assert (page.turns, len(conversations())) == ({}, 2)
    assert not any(b"estellung" in path.read_bytes() for path in data.rglob("*.*"))
    with pytest.raises(Refused, match="has been deleted"):
        page.request("open", name=row["name"])
    with pytest.raises(Refused, match="not in the list"):
        page.request("delete", name="../chat.jsonl")


def test_each_journal_is_read_once_however_many_look(cell, monkeypatch):
    (page := cell(echo)).widget.ask("Needle, and a needle again")
    path, read, reads = conversations()[0].path, conversation_file.read, []
    for number in range(250):
        shutil.copy(path, path.with_name(f"{number}.jsonl"))
    monkeypatch.setattr(conversation_file, "read", lambda path: reads.append(path) or read(path))
    with ThreadPoolExecutor() as pool:
        assert list(map(len, pool.map(conversations, ["EEDLE,", "gain", "ea"]))) == [251, 251, 0]
    found = page.request("find", search="said")
    assert (found["moreKept"], len(reads)) == (151, 250)
    assert all("You said: Needle" in row["excerpt"] for row in found["kept"])


def test_search_finds_turns_that_are_not_drawn(cell):
    history = [{"role": "user", "content": f"Question {number}."} for number in range(50)]
    page = cell(echo, history=history, autosave=False)
    found = page.request("find", search="question 7.")["turns"]
    assert ([turn["index"] for turn in found], min(page.turns)) == ([7, 17, 27, 37, 47], 40)
    page.request("earlier", before=40, to=7)
    assert list(page.turns) == list(range(7, 50))


def test_a_damaged_journal_is_listed_and_says_what_is_wrong(cell):
    cell(echo).widget.ask("one")
    path = conversations()[0].path
    path.write_text(path.read_text().replace('"turn":0', '"turn":9', 1))
    with pytest.raises(errors.FileError, match="is damaged"):
        conversations()[0].open()


@pytest.mark.parametrize("options", [{"autosave": False}, {"static_copy": False}, {}])
def test_nothing_is_kept_when_it_is_off(cell, data, options):
    page = cell(echo, **options)
    page.widget.autosave = bool(options) and page.widget.autosave
    page.widget.ask("one")
    Session(echo).ask("two")
    assert (data.exists(), page.request("find", search="")["kept"]) == (False, [])


@pytest.mark.parametrize("host", ["voila", "unattended"])
def test_a_kernel_that_may_serve_others_neither_keeps_nor_lists(cell, monkeypatch, host):
    cell(echo).widget.ask("mine")
    in_notebook(monkeypatch, allow_stdin=host == "voila")
    if host == "voila":
        monkeypatch.setenv("VOILA_KERNEL_ID", "1")
    visitor = cell(echo)
    visitor.widget.ask("theirs")
    assert (titles(visitor), visitor.shell["last"]) == ([], None)
    with pytest.raises(Refused):
        visitor.request("open", name=conversations()[0].path.name)
    assert [kept.title for kept in conversations()] == ["mine"]


def test_workspace_users_are_kept_apart(cell, monkeypatch):
    with FakeWorkspace() as workspace:
        workspace.add_endpoint("shop", ScriptedResponsesAgent())
        client = workspace.client("pat")
        for user in ("ada@example.com", "bo@example.com"):
            monkeypatch.setattr("tests.standins.workspace.USER", user)
            page = cell("endpoints/shop", workspace=client)
            page.widget.ask(user)
            assert titles(page) == titles(cell(workspace=client)) == [user]
            assert [kept.title for kept in conversations(workspace=client)] == [user]
        again = cell("endpoints/shop", workspace=client)
        assert again.wait_until(lambda: again.shell["last"])["title"] == "bo@example.com"


def test_a_folder_that_cannot_be_written_is_said_and_the_chat_goes_on(cell, data):
    data.write_text("A file is in the way.")
    page = cell(ShopAgent().events)
    page.widget.ask("refund")
    assert page.widget.session.approve().status == "completed"
    assert "is not being kept. Cannot write" in page.wait_until(lambda: page.shell["unkept"])
    assert titles(page) == []
    data.unlink()
    page.widget.ask("hello")
    page.wait_until(lambda: page.shell["unkept"] is None)
    assert conversations()[0].turns == 2


def test_a_reopened_conversation_has_its_own_thread_and_no_secret_on_disk(cell, data):
    def agent(messages, context):
        return f"{context.custom_inputs['thread_id']} {context.custom_inputs['api_key']}"

    inputs = {"thread_id": "case-7", "api_key": "s3cret-of-the-shop"}
    first = cell(agent, custom_inputs=inputs)
    threads = {"one": first.widget.ask("one").text}
    first.request("new")
    threads["two"] = first.widget.ask("two").text
    second = cell(agent, custom_inputs=inputs)
    for title in ("two", "one"):
        second.request("open", name=row_of(second, title)["name"])
        assert second.widget.ask("again").text == threads[title]
    assert not any(b"s3cret" in path.read_bytes() for path in data.rglob("*.*"))


def test_a_pickers_journals_all_come_back(cell, path):
    with FakeWorkspace() as workspace:
        options = {"workspace": workspace.client("pat"), "journal": path}
        page = cell(**options)
        for name in "abc":
            workspace.add_endpoint(name, ScriptedResponsesAgent())
            page.request("new", target=f"endpoints/{name}")
            page.widget.ask(f"To {name}")
        again = cell(**options)
        assert [other["prompt"] for other in again.shell["others"]] == ["To c", "To b", "To a"]
        again.request("new", target="endpoints/b")
        again.widget.ask("More")
        assert len(Session.load(path.with_name("chat.2.jsonl")).turns) == 2


def test_a_fork_in_the_page_leaves_the_original_in_reach(cell):
    page = cell()
    page.request("new", target="demo")
    for prompt in ("Hello", "Thanks"):
        page.widget.ask(prompt)
    original = page.panes[0].key
    page.request("fork", turn=1)
    assert (len(page.turns), page.shell["origin"]["original"]) == (1, original)
    page.request("fork", turn=1, target="demo")
    assert (len(page.widget.sessions), page.shell["origin"]["original"]) == (2, original)
    page.widget.ask("Otherwise")
    assert titles(page) == ["Otherwise", "Hello"]
    page.request("switch", to=original)
    assert (len(page.turns), page.shell["origin"]) == (2, None)


def test_another_actors_conversation_is_not_offered(cell):
    for actor in ("bob", "ada"):
        cell(echo, actor=actor).widget.ask(f"I am {actor}")
    page = cell(echo, actor="bob")
    assert page.wait_until(lambda: page.shell["last"])["title"] == "I am bob"


def test_a_new_conversation_is_with_the_cells_own_agent(cell):
    cell(echo).widget.ask("Elsewhere")
    page = cell("demo")
    page.request("open", name=row_of(page, "Elsewhere")["name"])
    page.request("new")
    assert page.widget.ask("Where is order 1041?").tool_calls


def test_a_fork_from_a_revised_prompt_leaves_out_what_that_replaced(cell):
    page = cell(echo)
    for prompt in ("Hello", "Tpyo"):
        page.widget.ask(prompt)
    for index, prompt in enumerate(("Typpo", "Typo"), 1):
        page.send(prompt, replaces=index)
        page.widget.session.wait()
    assert [turn.prompt for turn in page.widget.session.fork(2).turns] == ["Hello", "Tpyo"]
    page.request("fork", turn=3)
    assert [turn.prompt for turn in page.widget.session.turns] == ["Hello"]
