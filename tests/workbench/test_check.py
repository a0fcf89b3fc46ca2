"""Saved conversations as tests of an agent."""

import html.parser
import signal
import threading

import pytest
from mlflow.entities import Feedback
from mlflow.genai.scorers import scorer

from agentwidget import AgentError, Approve, Edit, Respond, check, errors, events
from agentwidget.backends.base import Address, Agent
from tests.standins.invocations import InvocationsServer
from tests.standins.loopback import free_port

REFUND = {"order_id": 1042, "amount": 89.0}


class Clerk:
    """Answers "refund" by proposing each of `refunds` in turn, and anything else with `text`."""

    def __init__(self, *refunds, text="Done.", is_gated=True):
        self.refunds, self.text, self.is_gated = refunds or [REFUND], text, is_gated
        self.ran = []

    def run(self, request):
        for call in request.decided:
            if isinstance(call.decision, Approve | Edit):
                self.ran.append(call.arguments)
            yield events.ToolReturned(call.id, getattr(call.decision, "message", "Refunded"))
        done = len(request.turn.calls)
        if request.prompt != "refund" or done == len(self.refunds):
            yield events.TextDelta(self.text)
        elif self.is_gated:
            allowed = ("approve", "edit", "reject", "respond")
            yield events.ApprovalRequested(f"c{done}", "refund", self.refunds[done], allowed)
        else:
            yield events.ToolCalled("c", "refund", self.refunds[done])
            yield events.ToolReturned("c", "Refunded")


@pytest.fixture
def record(connect):
    def record(*prompts, agent=None, **options):
        session = connect(agent or Clerk(), **{"policy": lambda _: Approve()} | options)
        for prompt in prompts:
            session.ask(prompt)
        return session

    return record


def outcomes(report):
    assert report.passed is bool(report)
    return [result.outcome for result in report.results]


@pytest.mark.parametrize("decisions", ["simulated", "recorded"])
@pytest.mark.parametrize(
    ("refund", "reason"),
    [
        (REFUND | {"amount": 890}, "refund: amount was 89.0, and is now 890."),
        (REFUND | {"amount": "89.0"}, 'refund: amount was 89.0, and is now "89.0".'),
        (REFUND | {"twice": True}, "refund: twice was left out, and is now true."),
    ],
)
def test_a_changed_call_fails_and_never_runs(record, decisions, refund, reason):
    report = check(record("hi", "refund", "bye"), agent := Clerk(refund), decisions=decisions)
    assert (outcomes(report), agent.ran) == (["passed", "failed", "unchecked"], [])
    assert reason in repr(report) and reason in str(report)


def test_a_recorded_decision_is_used_once_and_only_in_its_own_turn(record):
    report = check(record("refund", "refund"), agent := Clerk(REFUND, REFUND), decisions="recorded")
    assert (outcomes(report), agent.ran) == (["failed", "unchecked"], [REFUND])
    assert report.results[0].reasons[0] == "Now calls refund(order_id=1042, amount=89.0)."


def test_equal_calls_each_get_their_own_decision(record):
    decisions = iter([Edit({"amount": 5}), Respond("By hand"), Approve()])
    saved = record("refund", agent=Clerk(*3 * [REFUND]), policy=lambda _: next(decisions))
    assert check(saved, agent := Clerk(*3 * [REFUND]), decisions="recorded")
    assert agent.ran == [REFUND | {"amount": 5}, REFUND]


def test_a_call_with_no_recorded_decision_is_never_approved(record):
    ungated = record("refund", agent=Clerk(is_gated=False)).fork()
    with ungated:
        assert check(ungated, agent := Clerk(), decisions="recorded") and agent.ran == []


def test_a_tool_that_no_longer_asks_fails(record):
    assert "ran without asking" in repr(check(record("refund"), Clerk(is_gated=False)))


def test_a_recording_may_end_at_a_pause_and_so_may_its_fork(record):
    paused = record("hi", "refund", policy=None)
    with paused.fork() as fork:
        report = check([paused, fork], agent := Clerk(), decisions="recorded", progress=False)
    assert (outcomes(report), agent.ran, len(paused.pending)) == (4 * ["passed"], [], 1)


def test_only_a_policy_that_is_passed_decides(record):
    saved = record("refund", agent=(agent := Clerk()))
    assert check(saved, saved) and agent.ran == [REFUND]
    assert check(saved, saved, policy=lambda _: Approve()) and agent.ran == 2 * [REFUND]


def test_questions_and_raw_inputs_go_again_in_a_session_of_its_own(connect):
    with InvocationsServer("langgraph") as server:
        saved = connect(server.url)
        saved.ask(input={"messages": [{"role": "user", "content": "order"}]})
        saved.ask("region")
        while saved.pending:
            saved.resume([Respond("EU")])
        saved.ask("recall")
        assert outcomes(check(saved, server.url)) == ["passed", "unchecked", "unchecked"]
        assert check(saved, server.url, decisions="recorded", wording="exact")


def test_history_is_context_and_the_thread_is_its_own(record):
    def agent(messages, context):
        seen.append(([each["content"] for each in messages], context.custom_inputs["thread_id"]))
        return "Yes"

    seen, inputs = [], {"custom_inputs": {"thread_id": "kim"}}
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    saved = record("Well?", agent=agent, history=history, **inputs)
    assert outcomes(check(saved, agent, **inputs)) == ["passed"]
    assert seen[1][0] == ["Hi", "Hello", "Well?"] and seen[1][1] != "kim"


def test_what_could_not_be_checked_is_no_pass(record, tmp_path, connect):
    def broken(messages):
        raise RuntimeError("out of order")

    with pytest.raises(AgentError):
        (failed := connect(broken)).ask("hi")
    (junk := tmp_path / "junk.jsonl").write_text("{}\n")
    (empty := tmp_path / "empty").mkdir()
    down, hung = f"http://127.0.0.1:{free_port()}", threading.Event()
    for report, expected, cause in [
        (check([], "demo"), [], "no conversation"),
        (check(empty, "demo"), ["unchecked"], "no .jsonl file"),
        (check(junk, "demo"), ["unchecked"], "not a saved conversation"),
        (check(record(), "demo"), ["unchecked"], "no prompt"),
        (check(record("a", "b"), down), 2 * ["unchecked"], "Cannot reach"),
        (check(record("a"), lambda _: str(hung.wait()), timeout=0.01), ["unchecked"], "over 0.01"),
        (check(failed, broken), ["failed"], "out of order"),
    ]:
        assert (outcomes(report), report.passed) == (expected, False)
        assert cause in str(report) and cause in report._repr_html_()
    hung.set()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"saved": "nowhere.jsonl"}, errors.FileError, "does not exist"),
        ({"saved": 5}, errors.UsageError, "not a conversation"),
        ({"decisions": "approve"}, errors.UsageError, '"recorded"'),
        ({"wording": True}, errors.UsageError, '"exact"'),
        ({"wording": lambda answer: True}, errors.UsageError, "expected, answer"),
        ({"concurrency": 0}, errors.UsageError, "1 or more"),
        ({"session_id": "kim"}, errors.UsageError, "of its own"),
        ({"decision": "recorded"}, TypeError, "'decisions'"),
    ],
)
def test_a_wrong_argument_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        check(**{"saved": [], "agent": "demo"} | arguments)


@scorer
def same_start(inputs, outputs, expectations):
    is_same = outputs[:4] == expectations["expected_response"][:4]
    prompt = inputs["messages"][-1]["content"]
    return Feedback(value="yes" if is_same else "no", rationale=f"Asked {prompt}")


@pytest.mark.parametrize(
    ("wording", "text", "outcome", "shown"),
    [
        (None, "Other.", "passed", ""),
        ("exact", "Done. ", "failed", "Done.{+ +}"),
        (lambda expected, answer: expected in answer, "All Done.", "passed", ""),
        (lambda expected, answer: "no", "Done.", "failed", "refuses"),
        (lambda expected, answer: 0.1, "Done.", "unchecked", "It gave 0.1"),
        (lambda expected, answer: None, "Done.", "unchecked", "It gave None"),
        (lambda expected, answer: 1 / 0, "Done.", "unchecked", "ZeroDivisionError"),
        (same_start, "Done!", "passed", ""),
        (same_start, "Other.", "failed", "same_start refuses the answer. Asked hi"),
        (scorer(lambda outputs: Feedback(error="No judge")), "Done.", "unchecked", "No judge"),
    ],
)
def test_wording_counts_only_on_request(record, wording, text, outcome, shown):
    report = check(record("hi"), Clerk(text=text), wording=wording)
    assert outcomes(report) == [outcome] and shown in str(report)


def test_a_correction_is_the_expected_answer(record):
    (saved := record("hi")).turns[0].feedback(False, correction="Hello.")
    assert check(saved, Clerk(text="Hello."), wording="exact")
    assert not check(saved, Clerk(), wording="exact")


def test_agent_text_stays_text_and_secrets_stay_hidden(record):
    hostile, secret = "<img src=x onerror=alert(1)>\x1b[2J", "s3cret-of-the-shop"
    saved = record(hostile, "refund")
    agent = Clerk({hostile: secret}, text=f"{hostile} {secret}")
    report = check(saved, agent, wording="exact", custom_inputs={"api_key": secret})
    tags, parser = [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page := report._repr_html_())
    assert outcomes(report) == 2 * ["failed"] and "ins" in tags and "img" not in tags
    assert not any(bad in page + str(report) + repr(report) for bad in (secret, "\x1b"))


@pytest.fixture
def folder(record, tmp_path):
    for name in ("a", "b", "more/c", ".ipynb_checkpoints/a"):
        (file := tmp_path / f"{name}.jsonl").parent.mkdir(exist_ok=True)
        record("hi", "bye").save(file)
    return tmp_path


def test_a_folder_runs_concurrently_with_progress(folder, capsys):
    together = threading.Barrier(3, timeout=60)
    report = check(folder, lambda messages: str(together.wait()))
    assert outcomes(report) == 6 * ["passed"] and "3/3" in capsys.readouterr().err


def test_an_interrupt_stops_it_and_keeps_the_results_so_far(folder):
    class Interrupting:
        def run(self, request):
            asked.append(request)
            if request.prompt == "bye":
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                request.context.sleep(60)
            yield events.TextDelta("Done.")

    asked = []
    with pytest.raises(errors.BatchInterrupted) as interrupt:
        check(folder, Interrupting(), concurrency=1, progress=False)
    assert outcomes(interrupt.value.rows) == ["passed", *3 * ["unchecked"]]
    assert len(asked) == 2 and asked[1].context.stopped


def test_attachments_go_again(connect, path):
    class Reader:
        def run(self, request):
            yield events.TextDelta(" ".join(file.data.decode() for file in request.files))

    agent = Agent(backend=Reader(), name="Reader", kind="Test", refuses_file=lambda _: None)
    target = Address("Reader", lambda _: agent, in_kernel=True)
    (note := path.with_name("note.txt")).write_text("Order 1042 is late")
    (saved := connect(target)).ask(files=[note])
    saved.save(path)
    note.unlink()
    [result] = check(path, target).results
    assert (result.outcome, result.turn.text) == ("passed", "Order 1042 is late")


def test_a_pause_that_was_left_is_left_again(record, connect):
    with record("refund", policy=None).fork() as saved:
        saved.ask("hello")
        saved.ask("refund")
        report = check(saved, clerk := Clerk(), decisions="recorded")
    assert ([result.outcome for result in report.results], clerk.ran) == (["passed"] * 3, [])


def test_of_a_failed_prompt_that_was_asked_again_the_last_attempt_counts(connect):
    failures = [RuntimeError("Down")]

    class Flaky(Clerk):
        def run(self, request):
            yield from super().run(request)
            if failures:
                raise failures.pop()

    agent = Flaky(is_gated=False)
    with pytest.raises(AgentError):
        (saved := connect(agent)).ask("refund")
    saved.retry()
    assert [result.outcome for result in check(saved, agent).results] == ["passed"]


def test_the_calls_of_a_failed_attempt_are_not_forgotten(connect):
    class Resuming(Clerk):
        def run(self, request):
            if not request.earlier:
                yield from super().run(request)
                raise RuntimeError("Down")
            yield events.TextDelta("Done.")

    with pytest.raises(AgentError):
        (saved := connect(Resuming(is_gated=False))).ask("refund")
    saved.retry()
    assert not check(saved, lambda messages: "Done.")
